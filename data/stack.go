package data

import (
	"cmp"
	"slices"
	"strings"
)

// headerStack is a header of several rows: those from top up to end, where the data begin.
type headerStack struct {
	top, end int
	// names, if set, replace those of the top row.
	names []string
}

// stackAround widens a header that was found to the rows that belong with it.
func (s *shape) stackAround(opening []record, header, first int) headerStack {
	if stack, ok := s.pandasLevels(opening); ok {
		return stack
	}
	top := header
	for top > 0 && restates(opening[top-1].cells, opening[top].cells) {
		top--
	}
	if header-top < 2 { // one such row is as likely the titles of groups
		top = header
	}
	return headerStack{top: top, end: first}
}

// restates reports whether a row gives the same names as the one below, in other words, as TrackMate's rows do.
func restates(above, below []string) bool {
	if len(above) != len(below) || filled(above) < filled(below) || filled(below) < 3 {
		return false
	}
	alike := 0
	for j := range above {
		words := strings.Fields(fold(above[j]))
		if slices.ContainsFunc(strings.Fields(fold(below[j])), func(word string) bool {
			return slices.Contains(words, word)
		}) {
			alike++
		}
	}
	return 2*alike > len(above)
}

// pandasLevels recognises how pandas writes columns with several levels, as yfinance's are:
// a row for each level, and then one with only the name of the index.
func (s *shape) pandasLevels(opening []record) (stack headerStack, ok bool) {
	const mostLevels = 4
	end := slices.IndexFunc(opening, func(rec record) bool {
		return len(rec.cells) == s.width && s.count(rec.cells)[valueCell] > 0 && s.count(rec.cells)[wordCell] == 0
	})
	if end < 3 || s.width < 2 || !s.holdsValues(0) {
		return stack, false
	}
	index, top := opening[end-1].cells, end-1
	for top > 0 && end-top <= mostLevels && s.isLevel(opening[top-1].cells) {
		top--
	}
	levels := opening[top : end-1]
	if len(levels) < 2 || len(index) != s.width || index[0] == "" || filled(index) > 1 {
		return stack, false
	}
	last := levels[len(levels)-1].cells[1:]
	if len(slices.Compact(slices.Clone(last))) > 1 && countUnits(last) == filled(last) &&
		levels[0].cells[1] != levels[0].cells[2] {
		return stack, false
	}
	var rows [][]string
	for _, level := range levels {
		cells := slices.Clone(level.cells[1:])
		for j := 1; j < len(cells); j++ {
			cells[j] = cmp.Or(cells[j], cells[j-1]) // a sheet merges equal neighbours
		}
		rows = append(rows, cells)
	}
	return headerStack{
		top:   top,
		end:   end,
		names: append([]string{strings.TrimSpace(index[0])}, joinLevels(rows)...),
	}, true
}

func (s *shape) isLevel(cells []string) bool {
	return len(cells) == s.width && cells[1] != "" && filled(cells) >= min(3, s.width)
}

// joinLevels names each column by its first level, and by the later ones that tell columns apart.
func joinLevels(levels [][]string) []string {
	names := make([]string, len(levels[0]))
	for i, level := range levels {
		if i > 0 && all(level, func(cell string) bool { return cell == level[0] }) {
			continue
		}
		for j, cell := range level {
			names[j] = strings.TrimSpace(names[j] + " " + cell)
		}
	}
	return names
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
