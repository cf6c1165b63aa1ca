package data

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// workbook is an open .xlsx file.
type workbook struct {
	*excelize.File
	archive  *zip.Reader
	from1904 bool
}

func openBook(in io.Reader) (*workbook, error) {
	content, err := readBounded(in)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, fmt.Errorf("not a readable .xlsx workbook: %w", err)
	}
	if err := checkIsWorkbook(archive); err != nil {
		return nil, err
	}
	file, err := excelize.OpenReader(bytes.NewReader(content), excelize.Options{UnzipSizeLimit: MaxSheetBytes})
	if err != nil {
		return nil, fmt.Errorf("not a readable .xlsx workbook: %w", err)
	}
	properties, _ := file.GetWorkbookProps() // reading a sheet names the fault
	return &workbook{file, archive, properties.Date1904 != nil && *properties.Date1904}, nil
}

// checkIsWorkbook names the other formats that are zip archives.
func checkIsWorkbook(archive *zip.Reader) error {
	holds := func(suffix string) bool {
		return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, suffix) })
	}
	switch {
	case holds("workbook.bin") || holds("content.xml"):
		return errors.New("this is an .xlsb or OpenDocument workbook; save it as .xlsx or CSV")
	case holds("[Content_Types].xml"):
		return nil
	case holds(".npy"):
		return errors.New("this is a NumPy .npz archive of several arrays; save one table with numpy.save, as .npy")
	case len(archive.File) > 0:
		return fmt.Errorf("this is a zip archive, with %.60q in it; unpack it first", path.Base(archive.File[0].Name))
	}
	return nil
}

func (r *Reader) openWorkbook(in io.Reader) error {
	book, err := openBook(in)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, book)
	chosen, err := r.chooseSheet(book)
	if err != nil {
		return err
	}
	layout, err := book.scan(chosen.name)
	if err != nil {
		return fmt.Errorf("sheet %q is damaged: %w", chosen.name, err)
	}
	rows, err := book.Rows(chosen.name)
	if err != nil {
		return err
	}
	r.closers = slices.Insert(r.closers, 0, io.Closer(rows))
	r.storedTime = book.storedTime

	line := 0
	err = r.openGrid(false, func() (record, error) {
		line++
		if line > layout.lastLine || !rows.Next() {
			return record{}, cmp.Or(rows.Error(), io.EOF)
		}
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		rec := record{line: line, cells: padded(cells, chosen.width, "")}
		book.show(&rec, layout)
		layout.fillMerged(&rec)
		return rec, err
	})
	for _, c := range r.columns {
		c.typed = true
	}
	return err
}

// show turns a row's stored values into the text that a CSV file would have.
func (b *workbook) show(rec *record, layout *sheetLayout) {
	for j, stored := range rec.cells {
		kind := layout.kindAt(rec.line, j)
		switch {
		case kind == unsavedFormula || kind == zeroFormula && layout.zerosAreUnsaved:
			rec.unsaved = append(rec.unsaved, j)
			rec.replace(j, "")
		case kind != plainCell && kind != zeroFormula:
			if value, err := strconv.ParseFloat(stored, 64); err == nil {
				rec.replace(j, kind.text(value, b.from1904))
			}
		case layout.percents[j] != nil && layout.percents[j].lead > 0 && !strings.ContainsAny(stored, "%％"):
			if value, _, ok := parseNumber(stored); ok && layout.showsPercent(rec.line, j, value) {
				rec.replace(j, percentCell.text(value, b.from1904))
			}
		}
	}
}

// storedTime is a date as a run of format 1 reads it: to the second, and from 1899 if it has no day.
func (b *workbook) storedTime(serial float64) string {
	t, err := excelize.ExcelDateToTime(serial, b.from1904)
	if err != nil {
		return numberLabel(serial)
	}
	return FormatDays(days(t))
}
