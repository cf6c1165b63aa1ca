package data

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// record is one row of a text file or a sheet.
type record struct {
	line  int
	cells []string
	// In a sheet, stored has the cells as they are stored, where that differs, and unsaved the formulas
	// without a value.
	stored  []string
	unsaved []int
}

func (r record) clone() record {
	r.cells = slices.Clone(r.cells)
	return r
}

// replace changes a cell, and keeps how it is stored.
func (r *record) replace(column int, text string) {
	r.stored = padded(r.stored, column+1, "")
	r.stored[column] = cmp.Or(r.stored[column], r.cells[column], storedBlank)
	r.cells[column] = text
}

type cellClass uint8

const (
	missingCell cellClass = iota
	valueCell             // a number or a date
	typoCell              // starts like a number, but is none
	wordCell
)

func classify(cell string, dates *dateParser) cellClass {
	if missingNumber(cell) {
		return missingCell
	}
	if isNumber(cell) {
		return valueCell
	}
	if _, _, ok := dates.parse(cell); ok {
		return valueCell
	}
	if isDigit(cell[0]) {
		return typoCell
	}
	return wordCell
}

func withoutTrailingBlanks(cells []string) []string {
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}

// shape is what the first rows show of a table: how wide most rows are, and which
// columns hold values.
type shape struct {
	width  int
	valued []bool
	dates  dateParser
}

func shapeOf(opening []record) *shape {
	s := new(shape)
	body := slices.DeleteFunc(slices.Clone(opening), func(r record) bool { return strings.HasPrefix(r.cells[0], "#") })
	body = body[len(body)/2:] // titles and headers come before
	widths := map[int]int{}
	balance := []int{}
	for _, r := range body {
		widths[len(r.cells)]++
		if widths[len(r.cells)] > widths[s.width] || widths[len(r.cells)] == widths[s.width] && len(r.cells) > s.width {
			s.width = len(r.cells)
		}
	}
	for _, r := range body {
		balance = padded(balance, len(r.cells), 0)
		for j, cell := range r.cells {
			if 2*len(r.cells) > s.width && balance[j] > -5 {
				switch classify(strings.TrimSpace(cell), &s.dates) {
				case valueCell:
					balance[j]++
				case wordCell, typoCell:
					balance[j]--
				}
			}
		}
	}
	for _, votes := range balance {
		s.valued = append(s.valued, votes > 0)
	}
	return s
}

func (s *shape) holdsValues(column int) bool { return column < len(s.valued) && s.valued[column] }

// count tallies a row's cells in the columns that hold values.
func (s *shape) count(cells []string) (tally [wordCell + 1]int) {
	for j, cell := range cells {
		if s.holdsValues(j) {
			tally[classify(strings.TrimSpace(cell), &s.dates)]++
		}
	}
	return tally
}

func (s *shape) wide(cells []string) bool { return 2*filled(cells) > s.width || filled(cells) >= 3 }

// findHeader returns the index of the header, or −1, and that of the first row of data.
func (s *shape) findHeader(opening []record, spaced bool) (header, first int) {
	fits := func(i int) bool {
		cells := uncommented(opening[i].cells)
		unnamedIndex := len(cells) >= s.width && s.width == 2 && cells[0] == ""
		return (s.wide(cells) || unnamedIndex) && (!spaced || len(cells) <= s.width)
	}
	isData := func(r record) bool {
		tally := s.count(r.cells)
		return s.wide(r.cells) && tally[valueCell] > 0 && tally[wordCell] == 0 && !strings.HasPrefix(r.cells[0], "#")
	}
	start := slices.IndexFunc(opening, isData)
	if start < 0 { // no numbers to go by: the first of the widest rows
		widest := slices.MaxFunc(opening, func(a, b record) int {
			return min(filled(a.cells), s.width) - min(filled(b.cells), s.width)
		})
		header = slices.IndexFunc(opening, func(r record) bool { return r.line == widest.line })
		return header, header + 1
	}

	// The nearest row of names above the data; failing that, one with some names.
	header = -1
	for _, mostly := range []bool{true, false} {
		for i := start - 1; i >= 0 && header < 0; i-- {
			tally := s.count(uncommented(opening[i].cells))
			comment := strings.HasPrefix(opening[i].cells[0], "#")
			names := tally[wordCell] > 0 && (!mostly || tally[wordCell]+tally[typoCell] > tally[valueCell])
			if fits(i) && names && (!comment || !mostly && len(uncommented(opening[i].cells)) == s.width) {
				header = i
			}
		}
	}
	goesOn := func(cells []string) bool {
		return s.count(cells)[valueCell] > 0 && len(cells) == s.width && !strings.HasPrefix(cells[0], "#")
	}
	switch {
	case header < 0 && countsUp(opening[start].cells) && (start+1 == len(opening) || !countsUp(opening[start+1].cells)):
		return start, start + 1
	case header < 0:
		for start > 0 && goesOn(opening[start-1].cells) {
			start--
		}
		return -1, start
	case header > 0 && fits(header-1) && isUnitsUnderNames(opening[header].cells, opening[header-1].cells):
		return header - 1, header + 1
	case header+1 < start && s.isUnitsOverData(opening[header+1].cells, opening[header].cells):
		return header, header + 2
	}
	return header, header + 1
}

func isUnitsUnderNames(cells, above []string) bool {
	return filled(above) >= filled(cells) && looksLikeUnits(cells, above)
}

func (s *shape) isUnitsOverData(cells, names []string) bool {
	tally := s.count(cells)
	return tally[valueCell] == 0 && looksLikeUnits(cells, names) && (tally[wordCell] > 0 || filled(cells) < s.width)
}

// uncommented removes the mark from a header that NumPy or gnuplot wrote as a comment.
func uncommented(cells []string) []string {
	first, commented := strings.CutPrefix(cells[0], "#")
	if !commented || first == "" && len(cells) == 1 {
		return cells
	}
	return append([]string{strings.TrimSpace(first)}, cells[1:]...)
}

// countsUp recognises column names such as 0, 1, 2, or a name and then 400, 410, 420.
func countsUp(cells []string) bool {
	var values []float64
	for _, cell := range cells[1:] {
		value, _, ok := parsePlain(cell)
		if n := len(values); !ok || n > 0 && value <= values[n-1] || n > 1 && value-values[n-1] != values[1]-values[0] {
			return false
		}
		values = append(values, value)
	}
	fromZero := len(values) >= 2 && cells[0] == "0" && cells[1] == "1" && cells[2] == "2"
	return fromZero || len(values) >= 3 && !isNumber(cells[0])
}

var unit = regexp.MustCompile(`^[(\[].*[)\]]$|[%°/²³^µ$€£]|^(?i:-|units?|deg ?[cf]?|` +
	`[kcmnd]?(m|g|s|l|pa|w|wh|v|a|j|n|hz|mol|bar)|[kcfh]|hpa|sec|min|hours?|hrs?|` +
	`days?|years?|yrs?|pp[mb]|rpm|mph|psi|lbs?|ft|in|usd|eur|gbp|percent|count|text|number)$`)

func countUnits(cells []string) (count int) {
	for _, cell := range cells {
		if unit.MatchString(strings.TrimSpace(cell)) {
			count++
		}
	}
	return count
}

// looksLikeUnits tells a row of units under a header from a header under a title.
func looksLikeUnits(cells, above []string) bool {
	units := countUnits(cells)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(cells))))
	bothComments := strings.HasPrefix(cells[0], "#") && len(cells) == len(above)
	if strings.HasPrefix(above[0], "#") && !bothComments {
		return false
	}
	return 2*units > filled(cells) || filled(cells) < filled(above) && units > 0 || 2*distinct <= filled(cells)
}
