package data

import (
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
func (s *shape) stackAround(head []record, header, first int) headerStack {
	if stack, ok := s.pandasLevels(head); ok {
		return stack
	}
	for header > 0 && restates(head[header-1].cells, head[header].cells) {
		header--
	}
	return headerStack{top: header, end: first}
}

// restates reports whether a row gives the same names as the one below, in other words, as TrackMate's rows do.
func restates(above, below []string) bool {
	if len(above) != len(below) || filled(above) < filled(below) || filled(below) < 3 {
		return false
	}
	alike := 0
	for j := range above {
		words := strings.Fields(fold(above[j]))
		if slices.ContainsFunc(strings.Fields(fold(below[j])), func(word string) bool { return slices.Contains(words, word) }) {
			alike++
		}
	}
	return 2*alike > len(above)
}

// pandasLevels recognises how pandas writes columns with several levels, as yfinance's are:
// a row for each level, and then one with only the name of the index.
func (s *shape) pandasLevels(head []record) (stack headerStack, ok bool) {
	const mostLevels = 4
	end := slices.IndexFunc(head, func(rec record) bool { return s.count(rec.cells)[valueCell] > 0 })
	if end < 3 || end > mostLevels+1 || s.width < 2 || !s.holdsValues(0) {
		return stack, false
	}
	levels, index := head[:end-1], head[end-1].cells
	isLevel := func(rec record) bool { return len(rec.cells) == s.width && rec.cells[1] != "" }
	if len(index) != s.width || index[0] == "" || filled(index) > 1 || !all(levels, isLevel) {
		return stack, false
	}
	stack = headerStack{end: end, names: make([]string, s.width)}
	stack.names[0] = strings.TrimSpace(index[0])
	for i, level := range levels {
		cells := slices.Clone(level.cells)
		for j := 2; j < len(cells); j++ {
			if cells[j] == "" { // a sheet merges equal neighbours
				cells[j] = cells[j-1]
			}
		}
		if i > 0 && all(cells[1:], func(cell string) bool { return cell == cells[1] }) {
			continue
		}
		for j := 1; j < len(cells); j++ {
			stack.names[j] = strings.TrimSpace(stack.names[j] + " " + cells[j])
		}
	}
	return stack, true
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
