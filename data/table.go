// Package data reads files into typed columns, and encodes those for a model.
package data

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/setting"
)

// Kind is what a column holds.
type Kind string

// The kinds of column. The last three are not used as inputs unless asked for.
const (
	Number     Kind = "number"
	Category   Kind = "category"
	Time       Kind = "time"
	Identifier Kind = "identifier"
	Text       Kind = "text"
	Empty      Kind = "empty"
)

// Column is one column of a table. It has either Numbers or Codes.
type Column struct {
	Name string
	Kind Kind
	// Numbers has NaN for a missing cell. Times are days since 1970.
	Numbers []float64
	// Codes index Levels, with −1 for a missing cell.
	Codes  []int32
	Levels []string
	// Verbatim has the cells as written, for a column named in [Options.Verbatim].
	Verbatim []string
	// Problem says why the column cannot be used as numbers, such as a typo in it.
	Problem error

	// aliases are the names that other rows of the header give it.
	aliases []string
	// unsaved names a formula without a value, which makes the column of no use as labels either.
	unsaved error
	// storedAs has the cells that a run of format 1 reads otherwise: see [Table.AsStored].
	storedAs []string
}

// Table is a set of columns of equal length.
type Table struct {
	// Source names the table in messages.
	Source  string
	Columns []*Column
	Rows    int
	// Notes say how the file was read, and what was passed over.
	Notes []string
	// Path is that of the file, if the table is the whole of one. Options are those that read it.
	Path    string
	Options Options

	lines      []int32
	storedTime func(serial float64) string
}

// FromMatrix makes a table from a matrix with a name for each column. NaN is missing.
func FromMatrix(m mat.Matrix, names ...string) (*Table, error) {
	rows, columns := m.Dims()
	if len(names) != columns {
		return nil, fmt.Errorf("%d names for %d columns", len(names), columns)
	}
	t := &Table{Source: "the table", Rows: rows}
	for j, name := range names {
		t.Columns = append(t.Columns, &Column{Name: name, Kind: Number, Numbers: mat.Col(nil, j, m)})
	}
	return t, nil
}

// FromTensor is [FromMatrix] for a float32 or float64 tensor with two axes.
func FromTensor(t *tensor.Dense, names ...string) (*Table, error) {
	if t.Dims() != 2 || t.Size() == 0 || t.Dtype() != tensor.Float32 && t.Dtype() != tensor.Float64 {
		return nil, fmt.Errorf("a table needs a matrix of floats, not %v of shape %v", t.Dtype(), t.Shape())
	}
	return FromMatrix(mat.NewDense(t.Shape()[0], t.Shape()[1], graph.Numbers(t)), names...)
}

// Place names a row for a message: by its line in the file, if it came from one.
func (t *Table) Place(row int) string {
	if t.lines == nil {
		return fmt.Sprintf("%s, row %d", t.Source, row+1)
	}
	return fmt.Sprintf("%s, line %d", t.Source, t.lines[row])
}

// Line is the line of the file that a row came from, or else its number from 1.
func (t *Table) Line(row int) int {
	if t.lines == nil {
		return row + 1
	}
	return int(t.lines[row])
}

func (t *Table) cellError(row int, c *Column, format string, args ...any) error {
	return setting.Errorf("%s, column %q: "+format, append([]any{t.Place(row), c.Name}, args...)...)
}

func fold(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(norm.NFKC.String(name), "_", " ")), " "))
}

// Column finds a column by name, regardless of case, outer spaces, and underscores for spaces.
func (t *Table) Column(name string) (*Column, error) {
	if exact := slices.IndexFunc(t.Columns, func(c *Column) bool { return c.Name == name }); exact >= 0 {
		return t.Columns[exact], nil
	}
	wanted := fold(name)
	alike := slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool { return fold(c.Name) != wanted })
	if len(alike) == 0 {
		alike = slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool {
			return !slices.Contains(c.aliases, wanted)
		})
	}
	switch len(alike) {
	case 1:
		return alike[0], nil
	case 0:
		return nil, fmt.Errorf("%s has no column %q%s", t.Source, name, t.suggest(name))
	}
	return nil, fmt.Errorf("%s: %q could be %q or %q; spell it exactly", t.Source, name, alike[0].Name, alike[1].Name)
}

func (t *Table) suggest(name string) string {
	var names []string
	best, least := "", len(name)/3+2
	for _, c := range t.Columns {
		names = append(names, shorten(c.Name))
		if d := levenshtein.ComputeDistance(fold(shorten(c.Name)), fold(shorten(name))); d < min(least, len(name)) {
			best, least = c.Name, d
		}
	}
	if best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	if len(names) > 12 {
		names = append(names[:12], "…")
	}
	return "; its columns are " + strings.Join(names, ", ")
}

func shorten(cell string) string {
	if runes := []rune(cell); len(runes) > 60 {
		return string(runes[:60]) + "…"
	}
	return cell
}

// Numbers returns a column's numbers, or an error that names a cell that is not one.
func (t *Table) Numbers(c *Column) ([]float64, error) {
	if c.Problem != nil {
		return nil, c.Problem
	}
	if c.Numbers == nil {
		if truths, ok := c.truths(); ok {
			return truths, nil
		}
		row := slices.IndexFunc(c.Codes, func(code int32) bool {
			return code >= 0 && !isNumber(c.Levels[code]) && !missingNumber(c.Levels[code])
		})
		if row < 0 {
			return slices.Repeat([]float64{math.NaN()}, t.Rows), nil
		}
		return nil, t.cellError(row, c, "%q is not a number or a date", shorten(c.Label(row)))
	}
	if row := slices.IndexFunc(c.Numbers, func(v float64) bool { return math.Abs(v) > largestNumber }); row >= 0 {
		return nil, t.cellError(row, c, "%g is beyond the limit of %g", c.Numbers[row], largestNumber)
	}
	return c.Numbers, nil
}

// truthNumbers are the numbers that other programs write for a boolean.
var truthNumbers = map[string]float64{"false": 0, "true": 1}

// truths reads a column of booleans as numbers.
func (c *Column) truths() ([]float64, bool) {
	values := make([]float64, len(c.Codes))
	for row := range values {
		v, ok := truthNumbers[strings.ToLower(c.Label(row))]
		if !ok && c.Codes[row] >= 0 {
			return nil, false
		}
		values[row] = v
		if !ok {
			values[row] = math.NaN()
		}
	}
	return values, true
}

// Label is a cell as text, or "" if it is missing.
func (c *Column) Label(row int) string {
	switch {
	case c.Codes != nil:
		if c.Codes[row] >= 0 {
			return c.Levels[c.Codes[row]]
		}
	case c.Verbatim != nil:
		if !missingLabel(c.Verbatim[row]) {
			return c.Verbatim[row]
		}
	case math.IsNaN(c.Numbers[row]):
	case c.Kind == Time:
		return FormatDays(c.Numbers[row])
	default:
		return numberLabel(c.Numbers[row])
	}
	return ""
}

func numberLabel(v float64) string {
	if math.Abs(v) < 1e21 {
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}

func pick[T any](values []T, rows []int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

// Select copies the given rows.
func (t *Table) Select(rows []int) *Table {
	part := &Table{
		Source:     t.Source,
		Rows:       len(rows),
		Options:    t.Options,
		lines:      pick(t.lines, rows),
		storedTime: t.storedTime,
	}
	for _, c := range t.Columns {
		copied := *c
		copied.Numbers = pick(c.Numbers, rows)
		copied.Codes = pick(c.Codes, rows)
		copied.Verbatim = pick(c.Verbatim, rows)
		copied.storedAs = pick(c.storedAs, rows)
		part.Columns = append(part.Columns, &copied)
	}
	return part
}

// Written is a cell as the file has it, if the column was read verbatim, and else its label.
func (c *Column) Written(row int) string {
	if c.Verbatim != nil {
		return c.Verbatim[row]
	}
	return c.Label(row)
}
