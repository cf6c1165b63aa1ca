package data

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// sheetLayout is what excelize's stream of rows leaves out: each cell's kind, and the merged
// ranges. Its other calls give those only by holding the whole sheet in memory.
type sheetLayout struct {
	// kinds has, for each column, the lines at which the kind changes.
	kinds [][]kindRun
	// percents has, by column, how its numbers are shown.
	percents map[int]*percentCount
	// merged has the ranges that no row has reached yet, from the top, and open those that it has.
	merged, open []mergedRange
	// lastLine is the last with a value or a formula.
	lastLine int
	// zerosAreUnsaved is set if every formula stores 0 and the workbook asks to be calculated, as XlsxWriter has it.
	zerosAreUnsaved bool
}

// percentCount lets most cells of a column decide, as a mix would put it on two scales.
type percentCount struct {
	// lead is by how many percents outnumber other numbers, and firstLine is that of the first percent.
	lead, firstLine int
}

// showsPercent reports whether a number is to be read as a percent. A whole number above the first may be a name.
func (l *sheetLayout) showsPercent(line, column int, value float64) bool {
	count := l.percents[column]
	return count != nil && count.lead > 0 &&
		(line >= count.firstLine || value != math.Trunc(value) || math.Abs(value) <= 1)
}

type kindRun struct {
	line int32
	kind cellKind
}

// mergedRange is the first column of a range that spans several lines.
type mergedRange struct {
	column, first, last int
	text                string
}

func (l *sheetLayout) kindAt(line, column int) cellKind {
	if column >= len(l.kinds) {
		return plainCell
	}
	runs := l.kinds[column]
	for len(runs) > 1 && int(runs[1].line) <= line {
		runs = runs[1:]
	}
	l.kinds[column] = runs
	if len(runs) == 0 || int(runs[0].line) > line {
		return plainCell
	}
	return runs[0].kind
}

func (l *sheetLayout) setKind(line, column int, kind cellKind) {
	l.kinds = padded(l.kinds, column+1, nil)
	runs := l.kinds[column]
	if len(runs) == 0 || runs[len(runs)-1].kind != kind {
		l.kinds[column] = append(runs, kindRun{int32(line), kind})
	}
}

// fillMerged gives each line of a merged range the value at its top.
func (l *sheetLayout) fillMerged(rec *record) {
	l.open = slices.DeleteFunc(l.open, func(m mergedRange) bool { return m.last < rec.line })
	for _, m := range l.open {
		rec.cells = padded(rec.cells, m.column+1, "")
		rec.replace(m.column, m.text)
	}
	for ; len(l.merged) > 0 && l.merged[0].first <= rec.line; l.merged = l.merged[1:] {
		m := l.merged[0]
		isOpen := slices.ContainsFunc(l.open, func(other mergedRange) bool { return other.column == m.column })
		if m.column < len(rec.cells) && rec.cells[m.column] != "" && !isOpen {
			m.text = rec.cells[m.column]
			l.open = append(l.open, m)
		}
	}
}

// sheetPath finds a sheet's part of the archive, by the workbook's relationships.
func (b *workbook) sheetPath(name string) (string, error) {
	var id string
	for _, s := range b.WorkBook.Sheets.Sheet {
		if s.Name == name {
			id = s.ID
		}
	}
	for _, part := range b.archive.File {
		folder, isList := strings.CutSuffix(strings.ReplaceAll(part.Name, `\`, "/"), "_rels/workbook.xml.rels")
		if !isList {
			continue
		}
		var list struct {
			Relationship []struct {
				ID     string `xml:"Id,attr"`
				Target string `xml:"Target,attr"`
			}
		}
		content, err := part.Open()
		if err != nil {
			return "", err
		}
		if err := cmp.Or(xml.NewDecoder(content).Decode(&list), content.Close()); err != nil {
			return "", err
		}
		for _, link := range list.Relationship {
			if link.ID == id && path.IsAbs(link.Target) {
				return link.Target[1:], nil
			} else if link.ID == id {
				return path.Join(folder, link.Target), nil
			}
		}
	}
	return "", errors.New("the workbook does not say where it is")
}

// sheetScan is the state of one pass over a sheet's XML.
type sheetScan struct {
	*sheetLayout
	book         *workbook
	styles       map[string]cellKind
	line, column int
	// The cell in hand.
	style, storedType             string
	hasFormula, hasValue, inValue bool
	isEmpty, isZero               bool
}

func (b *workbook) scan(name string) (*sheetLayout, error) {
	location, err := b.sheetPath(name)
	if err != nil {
		return nil, err
	}
	part, err := b.archive.Open(location)
	if err != nil {
		return nil, err
	}
	defer part.Close()
	calculation, _ := b.GetCalcProps() // the workbook has been read
	layout := &sheetLayout{percents: map[int]*percentCount{}}
	layout.zerosAreUnsaved = calculation.FullCalcOnLoad != nil && *calculation.FullCalcOnLoad
	s := sheetScan{sheetLayout: layout, book: b, styles: map[string]cellKind{}}
	decoder := xml.NewDecoder(bufio.NewReaderSize(part, 1<<16))
	decoder.CharsetReader = b.CharsetReader
	for err == nil {
		var token xml.Token
		token, err = decoder.RawToken()
		switch token := token.(type) {
		case xml.StartElement:
			err = s.start(token)
		case xml.CharData:
			if s.inValue {
				s.isEmpty = false
				s.isZero = string(token) == "0"
			}
		case xml.EndElement:
			s.inValue = false
			if token.Name.Local == "c" {
				s.endCell()
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.SortFunc(layout.merged, func(a, b mergedRange) int { return a.first - b.first })
	return layout, nil
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (s *sheetScan) start(element xml.StartElement) (err error) {
	switch element.Name.Local {
	case "row":
		number, _ := strconv.Atoi(attribute(element, "r")) // rows and cells need not be numbered
		s.line = cmp.Or(number, s.line+1)
		s.column = 0
	case "c":
		s.column++
		if name := attribute(element, "r"); name != "" {
			s.column, _, err = excelize.CellNameToCoordinates(name)
		}
		s.style = attribute(element, "s")
		s.storedType = attribute(element, "t")
		s.hasFormula = false
		s.hasValue = false
		s.isEmpty = true
		s.isZero = false
		return cmp.Or(err, checkWidth(s.column))
	case "f":
		s.hasFormula = true
	case "v", "t":
		s.hasValue, s.inValue = true, true
	case "mergeCell":
		from, to, _ := strings.Cut(attribute(element, "ref"), ":")
		column, first, errFrom := excelize.CellNameToCoordinates(from)
		_, last, errTo := excelize.CellNameToCoordinates(to)
		if errFrom == nil && errTo == nil && last > first {
			s.merged = append(s.merged, mergedRange{column: column - 1, first: first, last: last})
		}
	}
	return nil
}

func (s *sheetScan) endCell() {
	if s.hasFormula || !s.isEmpty || s.storedType == "inlineStr" { // pandas writes a missing cell as empty text
		s.lastLine = s.line
	}
	if s.hasFormula && !s.isZero {
		s.zerosAreUnsaved = false
	}
	isNumber := s.storedType == "" || s.storedType == "n"
	kind := plainCell
	switch {
	case s.hasFormula && (!s.hasValue || s.isEmpty && s.storedType != "str"):
		kind = unsavedFormula
	case s.storedType == "b":
		kind = truthCell
	case isNumber:
		kind = s.styleKind()
	}
	if !s.isEmpty && (isNumber || s.styleKind() == percentCell) {
		s.countPercent(s.styleKind() == percentCell)
	}
	if kind == percentCell {
		kind = plainCell // its column decides
	}
	if s.hasFormula && s.isZero && kind == plainCell {
		kind = zeroFormula
	}
	if s.column > 0 {
		s.setKind(s.line, s.column-1, kind)
	}
}

func (s *sheetScan) countPercent(isPercent bool) {
	count := s.percents[s.column-1]
	if count == nil {
		count = new(percentCount)
		s.percents[s.column-1] = count
	}
	if isPercent {
		count.lead++
		count.firstLine = cmp.Or(count.firstLine, s.line)
	} else {
		count.lead--
	}
}

func (s *sheetScan) styleKind() cellKind {
	kind, known := s.styles[s.style]
	if !known {
		index, _ := strconv.Atoi(s.style)
		if style, err := s.book.GetStyle(index); err == nil {
			kind = formatKind(style)
		}
		s.styles[s.style] = kind
	}
	return kind
}
