package data

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

func (r *Reader) openWorkbook(in io.Reader) error {
	book, err := excelize.OpenReader(io.LimitReader(in, MaxSheetBytes), excelize.Options{UnzipSizeLimit: MaxSheetBytes})
	if err != nil {
		return fmt.Errorf("not a readable .xlsx workbook: %w", err)
	}
	r.closers = append(r.closers, book)
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return err
	}
	sheet, dated, width, err := r.chooseSheet(book)
	if err != nil {
		return err
	}
	r.note("sheet %q of a workbook", sheet)
	rows, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	r.closers = slices.Insert(r.closers, 0, io.Closer(rows))

	line := 0
	err = r.openGrid(false, func() (record, error) {
		if line++; !rows.Next() {
			return record{}, cmp.Or(rows.Error(), io.EOF)
		}
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		for j, cell := range cells {
			if serial, notNumber := strconv.ParseFloat(cell, 64); dated[j] && notNumber == nil {
				if t, invalid := excelize.ExcelDateToTime(serial, properties.Date1904 != nil && *properties.Date1904); invalid == nil {
					cells[j] = formatDays(days(t))
				}
			}
		}
		return record{line, padded(cells, width, "")}, err
	})
	for _, c := range r.columns {
		c.stored = true
	}
	return err
}

func (r *Reader) chooseSheet(book *excelize.File) (sheet string, dated map[int]bool, width int, err error) {
	for _, sheet := range book.GetSheetList() {
		if r.options.Sheet != "" && fold(sheet) != fold(r.options.Sheet) {
			continue
		}
		stored, err := firstRows(book, sheet, true)
		if err != nil {
			return "", nil, 0, err
		}
		shown, err := firstRows(book, sheet, false)
		if err != nil {
			return "", nil, 0, err
		}
		// A date is stored as a number, and only its format tells it from one.
		var parser dateParser
		dated, rows := map[int]bool{}, 0
		for i, row := range stored {
			width, rows = max(width, len(withoutTrailingBlanks(row))), rows+min(1, filled(row))
			for j, cell := range row[:min(len(row), len(shown[i]))] {
				if isNumber(cell) && !isNumber(shown[i][j]) {
					_, _, isDate := parser.parse(shown[i][j])
					dated[j] = dated[j] || isDate
				}
			}
		}
		if rows > 1 {
			return sheet, dated, width, nil
		}
	}
	return "", nil, 0, fmt.Errorf("no sheet %s with a table; the sheets are %s", cmp.Or(r.options.Sheet, "at all"), strings.Join(book.GetSheetList(), ", "))
}

func firstRows(book *excelize.File, sheet string, raw bool) (head [][]string, err error) {
	rows, err := book.Rows(sheet)
	if err != nil {
		return nil, err
	}
	for len(head) < headRows && err == nil && rows.Next() {
		var cells []string
		cells, err = rows.Columns(excelize.Options{RawCellValue: raw})
		head = append(head, cells)
	}
	return head, cmp.Or(err, rows.Close())
}
