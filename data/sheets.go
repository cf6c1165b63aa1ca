package data

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// sheet is what the first rows of a sheet show.
type sheet struct {
	name    string
	visible bool
	// names is the first of its widest rows.
	names []string
	// values leaves out a first column that counts the rows.
	rows, width, values, words int
}

func (b *workbook) look(name string) (s sheet, err error) {
	s.name = name
	if s.visible, err = b.GetSheetVisible(name); err != nil {
		return s, err
	}
	rows, err := b.Rows(name)
	if err != nil {
		return s, err
	}
	var dates dateParser
	for s.rows < headRows && err == nil && rows.Next() {
		var cells []string
		cells, err = rows.Columns(excelize.Options{RawCellValue: true})
		if filled(cells) > filled(s.names) {
			s.names = cells
		}
		s.width = max(s.width, len(cells))
		s.rows += min(1, filled(cells))
		for j, cell := range cells {
			if j == 0 && cell == strconv.Itoa(s.rows-1) {
				continue
			}
			switch classify(strings.TrimSpace(cell), &dates) {
			case valueCell:
				s.values++
			case wordCell, typoCell:
				s.words++
			}
		}
	}
	return s, cmp.Or(err, rows.Close())
}

// longestNotes is the most rows that a cover, a list of contents or a codebook is taken to have.
const longestNotes = 100

// introduces reports whether a sheet is notes on a later one: short, mostly words,
// much smaller than it, and not more rows of the same table.
func (s sheet) introduces(later sheet) bool {
	shared := 0
	for _, name := range s.names {
		if name != "" && slices.Contains(later.names, name) {
			shared++
		}
	}
	hasColumnOfValues := s.rows >= 10 && 2*s.values >= s.rows
	isProse := s.rows <= longestNotes && s.values <= s.words && !hasColumnOfValues
	isSmaller := later.values > 2*s.values || later.values+later.words > 4*(s.values+s.words)
	return isProse && isSmaller && 2*shared <= filled(s.names)
}

// chooseSheet finds the sheet that the options name, or else the first that holds a table.
func (r *Reader) chooseSheet(book *workbook) (sheet, error) {
	var tables []sheet
	for _, name := range book.GetSheetList() {
		if r.options.Sheet != "" && fold(name) != fold(r.options.Sheet) {
			continue
		}
		s, err := book.look(name)
		if err != nil {
			return sheet{}, err
		}
		if s.rows > 1 {
			tables = append(tables, s)
		}
	}
	if len(tables) == 0 {
		all := strings.Join(book.GetSheetList(), ", ")
		return sheet{}, fmt.Errorf("no sheet %s with a table; the sheets are %s",
			cmp.Or(r.options.Sheet, "at all"), all)
	}
	first := tables[0].name
	if r.options.FirstSheet {
		tables = tables[:1]
	}
	if slices.ContainsFunc(tables, func(s sheet) bool { return s.visible }) {
		tables = slices.DeleteFunc(tables, func(s sheet) bool { return !s.visible })
	}
	for slices.ContainsFunc(tables[1:], tables[0].introduces) {
		tables = tables[1:]
	}
	r.note("sheet %q of a workbook", tables[0].name)
	if tables[0].name != first {
		r.passOver("the sheet %q, as hidden or as notes ({sheet NAME} reads another)", first)
	}
	return tables[0], nil
}
