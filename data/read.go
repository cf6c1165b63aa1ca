package data

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nsde/nsde/setting"
)

// Limits on what is read.
const (
	MaxColumns    = 20_000
	MaxCells      = 1_000_000_000
	MaxCellBytes  = 1 << 20
	MaxLineBytes  = 16 << 20
	MaxTextBytes  = 16 << 30 // after unpacking
	MaxSheetBytes = 2 << 30  // of a workbook after unpacking, or of another binary file on a pipe
)

// Values of [Options].
const (
	Point      = "point"
	Comma      = "comma"
	DayFirst   = "day-first"
	MonthFirst = "month-first"
)

// Options settle what a file leaves open. The zero value suits most files.
type Options struct {
	// Encoding is that of text, such as windows-1252. It defaults to UTF-8, or to what a byte-order mark says.
	Encoding string `toml:"encoding,omitempty" json:"encoding,omitempty"`
	// Delimiter is comma, semicolon, tab, bar or space.
	Delimiter string `toml:"delimiter,omitempty" json:"delimiter,omitempty"`
	// Decimal is [Point] or [Comma], and Dates is [DayFirst] or [MonthFirst].
	Decimal string `toml:"decimal,omitempty" json:"decimal,omitempty"`
	Dates   string `toml:"dates,omitempty" json:"dates,omitempty"`
	// Sheet is that of a workbook.
	Sheet string `toml:"sheet,omitempty" json:"sheet,omitempty"`
	// Header is the line of the column names, or 0 if there are none.
	Header *int `toml:"header,omitempty" json:"header,omitempty"`
	// Missing has further spellings of a missing cell: TEXT, or COL=TEXT for one column.
	Missing []string `toml:"missing,omitempty" json:"missing,omitempty"`

	// Spelling is how notes name these options.
	Spelling setting.Spelling `toml:"-" json:"-" kong:"-"`
	// Verbatim names columns whose cells are also kept as written, such as identifiers.
	Verbatim []string `toml:"-" json:"-" kong:"-"`
	// FittedMissing is [Options.Missing] of a model's training, whose columns this file need not have.
	FittedMissing []string `toml:"-" json:"-" kong:"-"`
	// FirstSheet takes a workbook's first sheet with two rows, as a run of format 1 does, even if it is hidden.
	FirstSheet bool `toml:"-" json:"-" kong:"-"`
	// EmptyRows makes a row of a line that has only empty cells, such as ",,". A blank line is never one.
	EmptyRows bool `toml:"-" json:"-" kong:"-"`
}

// Validate refuses values that the options do not take.
func (o Options) Validate() error {
	if !slices.Contains([]string{"", Point, Comma}, o.Decimal) {
		return setting.Refusef("{decimal} is point or comma, not %q", o.Decimal)
	}
	if !slices.Contains([]string{"", DayFirst, MonthFirst}, o.Dates) {
		return setting.Refusef("{dates} is day-first or month-first, not %q", o.Dates)
	}
	if o.Delimiter != "" && !slices.ContainsFunc(delimiters, o.asksFor) {
		return setting.Refusef("{delimiter} is comma, semicolon, tab, bar or space, not %q", o.Delimiter)
	}
	return nil
}

// Reader reads a table in parts, so that a long file need not fit in memory.
type Reader struct {
	// Progress, if set, is told now and then how many rows have been read. Its error ends the reading.
	Progress func(rows int) error

	source, path string
	options      Options
	closers      []io.Closer
	// next adds one row to columns and returns its line, or io.EOF.
	next    func() (line int, err error)
	columns []*cells
	// decimal is the mark to assume if no number in the file shows one.
	decimal       func(seen [marks]int) string
	notes, passed []string
	rows          int
	storedTime    func(serial float64) string
}

// Read reads a whole file, or standard input if the path is "-".
func Read(path string, o Options) (*Table, error) {
	r, err := Open(path, o)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Next(math.MaxInt)
}

// Open starts to read a file, or standard input if the path is "-".
func Open(path string, o Options) (*Reader, error) {
	if path == "-" {
		return NewReader(os.Stdin, "standard input", o)
	}
	file, err := os.Open(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, cause.Err)
	}
	r, err := NewReader(file, path, o)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	r.closers = append(r.closers, file)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		r.path, _ = filepath.Abs(path) // without it, the file cannot be found again
	}
	return r, nil
}

// NewReader starts to read a table in any of the formats, which it tells by their
// first bytes. The name appears in messages.
func NewReader(in io.Reader, name string, o Options) (*Reader, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	r := &Reader{source: name, options: o, decimal: func([marks]int) string { return Point }}
	if err := r.guard(func() error { return r.open(in, false) }); err != nil {
		r.Close()
		return nil, err
	}
	if err := r.assignMissing(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// assignMissing gives each column the user's codes for a missing cell.
func (r *Reader) assignMissing() error {
	names := &Table{Source: r.source}
	for j, c := range r.columns {
		names.Columns = append(names.Columns, &Column{Name: cmp.Or(c.name, strconv.Itoa(j+1)), aliases: c.aliases})
	}
	asked, err := codesByColumn(r.options.Missing, names)
	fitted, _ := codesByColumn(r.options.FittedMissing, names)
	for j, c := range r.columns {
		c.missing = slices.Concat(asked[j], fitted[j])
	}
	return err
}

// lineError is an error at a line of the file.
type lineError struct {
	line  int
	cause error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

func (e lineError) Unwrap() error { return e.cause }

// guard names the file in an error. The libraries for binary formats can panic on
// a damaged file, which becomes an error too.
func (r *Reader) guard(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: the file is damaged (%v)", r.source, cause)
		}
	}()
	err = read()
	if _, located := errors.AsType[lineError](err); located {
		return fmt.Errorf("%s, %w", r.source, err)
	} else if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", r.source, cause.Err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", r.source, err)
	}
	return nil
}

func (r *Reader) open(in io.Reader, unpacked bool) error {
	buffered := bufio.NewReader(in)
	magic, err := buffered.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch starts := func(prefix string) bool { return bytes.HasPrefix(magic, []byte(prefix)) }; {
	case starts("\x1f\x8b") && !unpacked:
		inner, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		return r.open(inner, true)
	case starts("PK\x03\x04"):
		return r.openWorkbook(buffered)
	case starts("PAR1"):
		return r.openParquet(in, buffered)
	case starts("\x93NUMPY"):
		return r.openNPY(buffered)
	case starts("\xd0\xcf\x11\xe0"):
		return errors.New("this is an old .xls or an encrypted workbook; save it as .xlsx or CSV")
	}
	return r.openText(buffered)
}

func checkWidth(columns int) error {
	if columns > MaxColumns {
		return fmt.Errorf("%d columns are more than the limit of %d", columns, MaxColumns)
	}
	return nil
}

// setColumns names the columns. An empty name is replaced when the kind is known.
func (r *Reader) setColumns(names []string) error {
	if err := checkWidth(len(names)); err != nil {
		return err
	}
	uses := map[string]int{}
	verbatim := map[string]bool{}
	for _, name := range r.options.Verbatim {
		verbatim[fold(name)] = true
	}
	for _, name := range names {
		uses[name]++
		if uses[name] > 1 && name != "" {
			r.note("a second column %q is called \"%[1]s (%d)\"", name, uses[name])
			name = fmt.Sprintf("%s (%d)", name, uses[name])
		}
		r.columns = append(r.columns, &cells{name: name, verbatim: verbatim[fold(name)], isFirst: len(r.columns) == 0})
	}
	return nil
}

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i + 1)
	}
	return names
}

func (r *Reader) note(format string, args ...any) {
	if note := r.options.Spelling.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

// passOver notes lines that a user may have meant as rows.
func (r *Reader) passOver(format string, args ...any) {
	before := len(r.notes)
	r.note(format, args...)
	r.passed = append(r.passed, r.notes[before:]...)
}

// PassedOver describes the lines within or below the table that were not read as rows, so far.
func (r *Reader) PassedOver() []string { return r.passed }

const progressRows = 1 << 10

// Next returns up to limit further rows, and io.EOF after the last.
func (r *Reader) Next(limit int) (*Table, error) {
	t := &Table{Source: r.source, Options: r.options, storedTime: r.storedTime}
	err := r.guard(func() error {
		for ; t.Rows < limit; t.Rows++ {
			if r.Progress != nil && t.Rows%progressRows == 0 {
				if err := r.Progress(r.rows + t.Rows); err != nil {
					return err
				}
			}
			line, err := r.next()
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
				return nil
			} else if err != nil {
				return err
			}
			t.lines = append(t.lines, int32(line))
			if t.Rows*len(r.columns) > MaxCells {
				return fmt.Errorf("it has more than the limit of %d cells", MaxCells)
			}
		}
		return nil
	})
	r.rows += t.Rows
	switch {
	case err != nil:
		return nil, err
	case r.rows == 0:
		return nil, fmt.Errorf("%s has no rows of data", r.source)
	case t.Rows == 0:
		return nil, io.EOF
	}

	var seen [marks]int
	for _, c := range r.columns {
		if numbers, words, _ := c.tally(); numbers >= words { // a label such as 1,2 has no say
			for m, count := range c.marksSeen {
				seen[m] += count
			}
		}
	}
	if decimalFrom(seen) == Comma {
		r.note("decimal commas")
	}
	for i, c := range r.columns {
		column := c.column(t, r.options, cmp.Or(decimalFrom(seen), r.decimal(seen)))
		column.Name = cmp.Or(column.Name, strconv.Itoa(i+1))
		if c.order != "" && column.Kind == Time {
			r.note("%s dates in %q", c.order, column.Name)
		}
		t.Columns = append(t.Columns, column)
	}
	t.Notes = r.notes
	if t.Rows == r.rows && t.Rows < limit {
		t.Path = r.path
	}
	return t, nil
}

// Close releases the file.
func (r *Reader) Close() {
	for _, closer := range r.closers {
		_ = closer.Close() // nothing was written
	}
}
