package data

import (
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/nsde/nsde/setting"
)

// The header is looked for in this many rows, or cells if that comes first.
const (
	headRows  = 400
	headCells = 200_000
)

// grid finds the table in the rows of a text file or a sheet: below the titles,
// the header and the units, and above the footer.
type grid struct {
	*Reader
	*shape
	read   func() (record, error)
	spaced bool
	header []string
	// queued rows were read ahead. held rows are the footer, unless data follows them.
	queued, held       []record
	accepted           int
	lastLine, firstGap int
	// empties has the lines of empty cells that are still to become rows, and ahead the row after them.
	empties []int
	ahead   record
	isAhead bool
}

// isRule reports whether a row is empty, or a line drawn across the page.
func isRule(cells []string) bool {
	for _, cell := range cells {
		if cell != "" && (isDigit(cell[0]) || strings.TrimSpace(strings.Trim(cell, "-=_+ \t")) != "" || cell == "-") {
			return false
		}
	}
	return true
}

func (r *Reader) openGrid(spaced bool, read func() (record, error)) error {
	g := &grid{Reader: r, spaced: spaced}
	g.read = func() (record, error) {
		for {
			rec, err := read()
			if spaced {
				rec.cells = withoutTrailingBlanks(rec.cells)
			}
			if err != nil || !isRule(rec.cells) || rec.unsaved != nil {
				return rec, err
			}
			if r.options.EmptyRows && len(rec.cells) > 0 && filled(rec.cells) == 0 {
				g.empties = append(g.empties, rec.line)
			}
		}
	}
	var opening []record
	for cells := 0; len(opening) < headRows && (cells < headCells || len(opening) < 10); {
		rec, err := g.read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := checkWidth(len(rec.cells)); err != nil {
			return lineError{rec.line, err}
		}
		opening = append(opening, rec.clone())
		cells += len(rec.cells)
	}
	if len(opening) == 0 {
		return errors.New("the file is empty")
	}

	if spaced {
		opening = withoutDirectives(opening)
	}
	return g.start(opening)
}

// start finds the header among the first rows, and names the columns.
func (g *grid) start(opening []record) error {
	seen := g.withoutCodes(opening)
	g.shape = shapeOf(seen)
	header, first := g.findHeader(seen, g.spaced)
	var stack headerStack
	if asked := g.options.Header; asked != nil {
		header = slices.IndexFunc(opening, func(rec record) bool { return rec.line == *asked })
		first = header + 1
		if header < 0 && *asked != 0 {
			return setting.Errorf("{header} %d is not one of the first lines with text", *asked)
		}
	} else if header >= 0 {
		stack = g.stackAround(opening, header, first)
		header, first = stack.top, stack.end
	}
	g.queued = opening[first:]
	names := numbered(g.width)
	titles := first
	if header >= 0 {
		g.header, titles = opening[header].cells, header
		names = g.names()
		copy(names, stack.names)
	} else {
		g.note("no header ({header LINE} names one): the columns are called 1, 2, …")
	}
	if titles > 0 {
		g.note("%d line(s) of titles or comments above the table", titles)
	}
	if header >= 0 && first == header+2 {
		g.passOver("a row of units on line %d", opening[header+1].line)
	} else if header >= 0 && first > header+2 {
		g.passOver("further rows of the header on lines %d to %d", opening[header+1].line, opening[first-1].line)
	}
	if first > 0 {
		g.empties = slices.DeleteFunc(g.empties, func(line int) bool { return line < opening[first-1].line })
	}
	g.next = g.nextRow
	if err := g.setColumns(names); err != nil {
		return err
	}
	for row := header; row >= 0 && row < first && first > header+1; row++ {
		for j, name := range uncommented(opening[row].cells)[:min(len(names), len(opening[row].cells))] {
			g.columns[j].aliases = append(g.columns[j].aliases, fold(name))
		}
	}
	return nil
}

// withoutCodes copies rows with the user's codes for missing spelled NA, so that they do not pass for names.
func (g *grid) withoutCodes(opening []record) []record {
	var words missingCodes
	for _, entry := range slices.Concat(g.options.Missing, g.options.FittedMissing) {
		if _, code := splitCode(entry); code != "" && !isNumber(code) {
			words = append(words, code)
		}
	}
	seen := make([]record, len(opening))
	for i, rec := range opening {
		seen[i] = rec.clone()
		for j, cell := range rec.cells {
			if words.has(strings.TrimSpace(cell)) {
				seen[i].cells[j] = "NA"
			}
		}
	}
	return seen
}

func (g *grid) names() []string {
	names := slices.Clone(withoutTrailingBlanks(g.header))
	if len(names[0]) > 1 {
		names = uncommented(names)
	}
	for i := range names {
		names[i] = strings.Join(strings.Fields(names[i]), " ")
	}
	// R leaves out the name of the column that numbers the rows.
	indexed := len(g.header) == g.width-1 && len(g.queued) > 1
	labels := map[string]bool{}
	for _, r := range g.queued {
		value, _, numeric := parsePlain(r.cells[0])
		inOrder := !numeric || value == float64(len(labels)+1)
		indexed = indexed && len(withoutTrailingBlanks(r.cells)) == g.width && !labels[r.cells[0]] && inOrder
		labels[r.cells[0]] = true
	}
	if indexed {
		return append([]string{""}, names...)
	}
	for _, r := range g.queued { // unnamed columns at the end count if they hold anything
		names = padded(names, min(len(g.header), len(withoutTrailingBlanks(r.cells))), "")
	}
	return names
}

var totalLabel = regexp.MustCompile(`^(?i)(?:(?:grand )?(totals?|sum|summe|gesamt)|average|mean):?$`)

// isComment keeps rows whose first cell is text such as #1 or #N/A.
func (g *grid) isComment(cells []string) bool {
	return strings.HasPrefix(cells[0], "#") && !missingNumber(cells[0]) &&
		(g.holdsValues(0) || len(cells) != len(g.columns) || strings.HasPrefix(cells[0], "# "))
}

// mayBeFooter reports whether a row is a note or a total, should no data follow it.
func (g *grid) mayBeFooter(cells []string) bool {
	first := strings.TrimSpace(cells[0])
	if len(g.columns) == 1 || first == "" {
		return false
	}
	if isDigit(first[0]) && (len(cells) >= len(g.columns) || !strings.Contains(first, " ")) {
		return false
	}
	if len(first) <= 12 && strings.ContainsRune("tTsSgGaAmM", rune(first[0])) && totalLabel.MatchString(first) {
		_, recurs := g.columns[0].index[first]
		// Among labels, Average is as likely a level, and so is a word that comes twice.
		isSum := totalLabel.FindStringSubmatch(first)[1] != ""
		recurs = recurs || len(g.held) > 0 && g.held[0].cells[0] == cells[0]
		return g.holdsValues(0) || isSum && !recurs && len(g.columns[0].numbers) > 1
	}
	wholeRow := len(cells) == len(g.columns) && filled(cells) > 1 && !g.spaced
	if wholeRow || g.holdsValues(0) && classify(first, &g.dates) <= valueCell {
		return false
	}
	if g.holdsValues(0) {
		return g.count(cells)[valueCell] == 0 || g.spaced && len(cells) != len(g.columns)
	}
	isNote := filled(cells) == 1 && strings.ContainsAny(first, ":©")
	return g.count(cells)[valueCell] == 0 && (len(cells) != len(g.columns) || isNote)
}

// nextRow adds the next row to the columns, and returns its line.
func (g *grid) nextRow() (int, error) {
	if !g.isAhead {
		rec, err := g.nextFilled()
		if errors.Is(err, io.EOF) && len(g.empties) > 0 {
			rec = record{line: math.MaxInt}
		} else if err != nil {
			return 0, err
		}
		g.ahead, g.isAhead = rec, true
	}
	rec := g.ahead
	switch {
	case len(g.empties) > 0 && g.empties[0] < rec.line:
		rec = record{line: g.empties[0]}
		g.empties = g.empties[1:]
	case rec.line == math.MaxInt:
		return 0, io.EOF
	default:
		g.isAhead = false
	}
	return rec.line, g.add(rec)
}

// nextFilled returns the next row of data that is not empty.
func (g *grid) nextFilled() (record, error) {
	for {
		var rec record
		if len(g.queued) > 0 {
			rec, g.queued = g.queued[0], g.queued[1:]
		} else {
			var err error
			if rec, err = g.read(); err != nil {
				if len(g.held) > 0 {
					g.passOver("%d line(s) of footer from line %d on", len(g.held), g.held[0].line)
					g.empties = slices.DeleteFunc(g.empties, func(line int) bool { return line > g.held[0].line })
				}
				return record{}, err
			}
		}
		switch {
		case g.accepted > 0:
			g.accepted--
			return rec, nil
		case g.isComment(rec.cells):
			g.passOver("comment lines within the table")
		case slices.Equal(rec.cells, g.header) && slices.Contains(g.valued, true) && !countsUp(g.header):
			g.note("the header is repeated within the table")
		case len(g.held) < headRows && g.mayBeFooter(rec.cells):
			g.held = append(g.held, rec.clone())
		case len(g.held) > 0:
			g.queued = slices.Concat(g.held, []record{rec.clone()}, g.queued)
			g.accepted = len(g.held) + 1
			g.held = nil
		default:
			return rec, nil
		}
	}
}

func (g *grid) add(rec record) error {
	if g.lastLine > 0 && rec.line > g.lastLine+1 {
		g.passOver("empty or other lines that are not rows, the first above line %d", cmp.Or(g.firstGap, rec.line))
		g.firstGap = cmp.Or(g.firstGap, rec.line)
	}
	g.lastLine = rec.line
	for _, cell := range rec.cells {
		if len(cell) > 2 && !isDigit(cell[0]) {
			g.lastLine += strings.Count(cell, "\n")
		}
	}
	cells, width := rec.cells, len(g.columns)
	if len(cells) > width {
		cells = withoutTrailingBlanks(cells)
	}
	if len(cells) > width && g.spaced && !slices.ContainsFunc(cells[width:], isNumber) {
		if !g.holdsValues(width - 1) {
			cells[width-1] = strings.Join(cells[width-1:], " ")
		} else {
			g.note("remarks after the last column")
		}
		cells = cells[:width]
	}
	if len(cells) > width || len(cells) < width && g.spaced {
		return lineError{
			rec.line, setting.Errorf("%d cells in a table of %d columns; a cell may hold an unquoted separator, "+
				"or {delimiter} may be needed", len(cells), width),
		}
	}
	for j, c := range g.columns {
		if j < len(cells) {
			c.addText(cells[j])
		} else {
			c.addText("")
		}
		if j < len(rec.stored) && rec.stored[j] != "" {
			c.setStored(rec.stored[j])
		}
		if len(c.unsaved) == 0 && slices.Contains(rec.unsaved, j) {
			c.unsaved = append(c.unsaved, len(c.numbers)-1)
		}
	}
	return nil
}
