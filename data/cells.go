package data

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// cells collects one column while its kind is still unknown. Numbers are parsed
// at once; anything else is kept once per distinct text.
type cells struct {
	name     string
	verbatim bool
	isFirst  bool
	aliases  []string
	missing  missingCodes
	// typed is set if the file stores numbers as such, so that a point in one is a decimal point.
	typed bool
	// What earlier parts of the file have shown.
	marksSeen [marks]int
	order     string

	numbers   []float64
	marks     []mark  // by row, once a spelling was ambiguous
	codes     []int32 // by row, once a cell was not a number; −1 for a number
	texts     []string
	index     map[string]int32
	written   []string
	spellings spellings
	storedAs  []string
	// unsaved has the rows whose formula has no stored value.
	unsaved []int
}

func (c *cells) addNumber(v float64) {
	c.numbers = append(c.numbers, v)
}

func (c *cells) addText(cell string) {
	cell = strings.TrimSpace(cell)
	if c.missing.has(cell) {
		cell = ""
	}
	if c.verbatim {
		c.written = append(c.written, strings.Clone(cell))
	}
	code, known := c.index[cell]
	if !known {
		value, m, ok := parsePlain(cell)
		if !ok {
			if value, m, ok = parseDecorated(cell); ok {
				c.spellings.keep(len(c.numbers), cell)
			}
		}
		if ok || cell == "" {
			if !ok {
				value = math.NaN()
			}
			c.marksSeen[m]++
			if m == maybeComma || m == maybePoint && !c.typed {
				c.marks = append(padded(c.marks, len(c.numbers), noMark), m)
			}
			c.addNumber(value)
			return
		}
		if c.index == nil {
			c.index = map[string]int32{}
		}
		code = int32(len(c.texts))
		cell = strings.Clone(cell)
		c.index[cell], c.texts = code, append(c.texts, cell)
	}
	c.codes = append(padded(c.codes, len(c.numbers), -1), code)
	c.addNumber(math.NaN())
}

func padded[T any](values []T, length int, fill T) []T {
	for len(values) < length {
		values = append(values, fill)
	}
	return values
}

// decimalFrom is the decimal mark that most spellings show, if any does.
func decimalFrom(seen [marks]int) string {
	switch {
	case seen[sureComma] > seen[surePoint]:
		return Comma
	case seen[surePoint] > 0:
		return Point
	}
	return ""
}

// tally counts the cells that are numbers, and those that are neither that nor missing.
func (c *cells) tally() (numbers, words, firstWord int) {
	for _, v := range c.numbers {
		if !math.IsNaN(v) {
			numbers++
		}
	}
	isWord := make([]bool, len(c.texts))
	for code, text := range c.texts {
		isWord[code] = !missingNumber(text)
	}
	for row, code := range slices.Backward(c.codes) {
		if code >= 0 && isWord[code] {
			words, firstWord = words+1, row
		}
	}
	return numbers, words, firstWord
}

// column decides the kind of what was collected, and starts afresh. The file's
// decimal mark settles spellings that the column itself leaves open.
func (c *cells) column(t *Table, o Options, fileDecimal string) *Column {
	col := &Column{Name: c.name, Kind: Number, Numbers: c.numbers, Verbatim: c.written, aliases: c.aliases}
	if c.storedAs != nil {
		col.storedAs = padded(c.storedAs, t.Rows, "")
	}
	if len(c.written) != t.Rows {
		col.Verbatim = nil
	}
	c.codes = padded(c.codes, min(len(c.texts), 1)*t.Rows, -1)
	numbers, words, firstWord := c.tally()
	switch {
	case numbers >= words:
		c.settleDecimals(t, col, o.Decimal, fileDecimal)
		col = c.missing.mask(col)
		if words > 0 {
			col.Problem = t.cellError(firstWord, col, "%q is not a number; "+
				"correct it, or fit with the column in {category} or {ignore}", shorten(c.texts[c.codes[firstWord]]))
		} else if len(c.unsaved) == 0 {
			col.Kind = c.numberKind(col.Numbers)
		}
	case !c.readDates(t, col, o.Dates, words):
		c.readCategories(col, numbers+words)
	}
	if len(c.unsaved) > 0 {
		const advice = "open the workbook in a spreadsheet and save it, which calculates them"
		col.unsaved = t.cellError(c.unsaved[0], col, "the formulas have no stored values; "+advice)
		col.Problem = col.unsaved
	}
	*c = cells{
		name: c.name, isFirst: c.isFirst, verbatim: c.verbatim, aliases: c.aliases, missing: c.missing, typed: c.typed,
		marksSeen: c.marksSeen, order: c.order,
	}
	return col
}

func (c *cells) settleDecimals(t *Table, col *Column, asked, fileDecimal string) {
	decimal := cmp.Or(asked, decimalFrom(c.marksSeen), fileDecimal)
	for row, m := range c.marks {
		switch {
		case m == noMark:
		case decimal == "":
			written := strconv.FormatFloat(c.numbers[row], 'f', 3, 64)
			if m == maybeComma {
				written = strings.Replace(written, ".", ",", 1)
			}
			col.Problem = t.cellError(row, col, "%q could hold a decimal mark or a thousands separator; "+
				"say {decimal point} or {decimal comma}", written)
			return
		case (m == maybePoint) != (decimal == Point):
			c.numbers[row] = math.Round(c.numbers[row] * 1000)
		}
	}
}

var (
	identifierName = regexp.MustCompile(`(?i:^(id|idx|index|no\.?|nr\.?|#|row|row[ _.]?(names?|number|id)|` +
		`.*[ _.-]id)$)|[a-z]I[dD]$`)
	// pandasIndexName is what pandas calls an index without a name, which repeats after a concat.
	pandasIndexName = regexp.MustCompile(`(?i)^(unnamed: \d+|__index_level_\d+__)$`)
)

// numberKind tells an index, and a column without values, from a measurement.
func (c *cells) numberKind(values []float64) Kind {
	name := c.name
	if !slices.ContainsFunc(values, func(v float64) bool { return !math.IsNaN(v) }) {
		return Empty
	}
	if len(values) < 2 || slices.ContainsFunc(values, func(v float64) bool { return v != math.Trunc(v) }) {
		return Number
	}
	distinct := func() bool { return len(slices.Compact(slices.Sorted(slices.Values(values)))) == len(values) }
	switch {
	case name == "" && slices.Min(values) < float64(len(values)) &&
		(c.isFirst && slices.Min(values) == 0 || distinct()):
		return Identifier
	case pandasIndexName.MatchString(name), identifierName.MatchString(name) && distinct():
		return Identifier
	}
	return Number
}

// readDates makes col a time column if most of its words are dates.
func (c *cells) readDates(t *Table, col *Column, asked string, words int) bool {
	if mayBeMonthsAndDays(c.texts) {
		return false
	}
	var parser dateParser
	orders := map[string][]float64{DayFirst: make([]float64, len(c.texts)), MonthFirst: make([]float64, len(c.texts))}
	dayFirst, monthFirst := orders[DayFirst], orders[MonthFirst]
	onlyDay := 0
	onlyMonth := 0
	failed := 0
	differs := -1
	for code, text := range c.texts {
		var ok bool
		dayFirst[code], monthFirst[code], ok = parser.parse(text)
		switch {
		case missingNumber(text):
		case !ok:
			failed++
			if failed > 20 && failed > code/2 {
				return false
			}
		case math.IsNaN(monthFirst[code]):
			onlyDay++
		case math.IsNaN(dayFirst[code]):
			onlyMonth++
		case dayFirst[code] != monthFirst[code] && differs < 0:
			differs = code
		}
	}
	dotted := slices.ContainsFunc(c.texts, dottedDate.MatchString) &&
		!slices.ContainsFunc(c.texts, slashedDate.MatchString)
	c.order = cmp.Or(asked, c.order)
	switch {
	case c.order != "":
	case onlyDay > onlyMonth:
		c.order = DayFirst
	case onlyMonth > 0:
		c.order = MonthFirst
	case dotted:
		differs = -1 // dots have the day first unless something says otherwise
	case differs >= 0 && evenlySpaced(dayFirst) != evenlySpaced(monthFirst):
		c.order = MonthFirst
		if evenlySpaced(dayFirst) {
			c.order = DayFirst
		}
	}

	times := make([]float64, t.Rows)
	readings := orders[cmp.Or(c.order, DayFirst)]
	var problem error
	dates := 0
	for row, code := range c.codes {
		times[row] = math.NaN()
		text := ""
		if code >= 0 {
			times[row], text = readings[code], c.texts[code]
		} else if !math.IsNaN(c.numbers[row]) {
			text = numberLabel(c.numbers[row])
		}
		if code >= 0 && (!math.IsNaN(dayFirst[code]) || !math.IsNaN(monthFirst[code])) {
			dates++
		}
		switch {
		case problem != nil:
		case math.IsNaN(times[row]) && !missingNumber(text):
			problem = t.cellError(row, col, "%q is not a date like the others", shorten(text))
		case c.order == "" && differs >= 0 && int(code) == differs:
			problem = t.cellError(row, col, "%q could have the day or the month first; "+
				"say {dates day-first} or {dates month-first}", text)
		}
	}
	if 2*dates < words {
		return false
	}
	col.Kind = Time
	col.Numbers = times
	col.Problem = problem
	if dotted && c.order == MonthFirst && onlyMonth == 0 { // to a run of format 1, dots always have the day first
		col.storedAs = make([]string, t.Rows)
		for row, code := range c.codes {
			if code >= 0 && !math.IsNaN(dayFirst[code]) {
				col.storedAs[row] = FormatDays(dayFirst[code])
			}
		}
	}
	return true
}
