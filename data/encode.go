package data

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

// MaxLevels is how many of a category's most frequent levels get a coordinate.
const MaxLevels = 100

// Feature says how one column becomes numbers for a model.
//
// A cell first becomes a code: its number, or the index of its level, or NaN if it
// is missing or unseen. Codes are then standardised, so that NaN becomes zeros: the mean.
type Feature struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// A number becomes (v − Mean)/Scale, after its logarithm is taken if Log is set.
	Log   bool    `json:"log,omitempty"`
	Mean  float64 `json:"mean"`
	Scale float64 `json:"scale"`
	// A category becomes an indicator for each level, less that level's share.
	Levels []string  `json:"levels,omitempty"`
	Shares []float64 `json:"shares,omitempty"`
	// Flagged adds a coordinate that is 1 where the code is NaN.
	Flagged bool `json:"flagged,omitempty"`
}

// NumberFeature takes the statistics of a number or time column.
func NumberFeature(t *Table, c *Column, log bool) (Feature, error) {
	f := Feature{Name: c.Name, Kind: Number, Log: log}
	if c.Kind == Time {
		f.Kind = Time
	}
	values, err := f.codes(t, c)
	if log {
		values = slices.Clone(values)
		for i, v := range values {
			values[i] = math.Log(v)
		}
	}
	m := momentsOf(values)
	f.Mean = m.mean
	f.Scale = m.deviation
	f.Flagged = m.count < t.Rows
	return f, err
}

// LeastRecurrence is how often an input's label must occur to be stored. A rarer one could name a person.
const LeastRecurrence = 3

// CategoryFeature finds the most frequent levels of a column, up to a limit.
func CategoryFeature(t *Table, c *Column, limit int) Feature {
	return categoryFeature(t, c, c.labelCounts(t.Rows), limit)
}

// InputFeature is [CategoryFeature] for an input, whose rare labels count as missing. It says how many those are.
func InputFeature(t *Table, c *Column) (f Feature, rare int) {
	counts := c.labelCounts(t.Rows)
	for label, count := range counts {
		if label != "" && count < LeastRecurrence {
			delete(counts, label)
			counts[""] += count
			rare++
		}
	}
	return categoryFeature(t, c, counts, MaxLevels), rare
}

func (c *Column) labelCounts(rows int) map[string]int {
	counts := map[string]int{}
	for row := range rows {
		counts[c.Label(row)]++
	}
	return counts
}

func categoryFeature(t *Table, c *Column, counts map[string]int, limit int) Feature {
	f := Feature{Name: c.Name, Kind: Category, Flagged: counts[""] > 0}
	delete(counts, "")
	f.Levels = slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	f.Levels = f.Levels[:min(len(f.Levels), limit)]
	slices.SortFunc(f.Levels, func(a, b string) int {
		x, _, _ := parsePlain(a)
		y, _, _ := parsePlain(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
	})
	for _, level := range f.Levels {
		f.Shares = append(f.Shares, float64(counts[level])/float64(t.Rows))
	}
	return f
}

// Constant reports whether the column told no two rows apart.
func (f Feature) Constant() bool { return f.Scale == 0 && len(f.Levels) < 2 }

// Width is the number of coordinates.
func (f Feature) Width() int {
	width := max(1, len(f.Levels))
	if f.Flagged {
		width++
	}
	return width
}

// loose is a label without what varies between spellings: case, a full stop, or 1 against 1.0.
func loose(label string) string {
	if v, _, ok := parseNumber(label); ok {
		return numberLabel(v)
	}
	return strings.TrimSuffix(fold(label), ".")
}

// matchKey is [loose], with a boolean as its number.
func matchKey(label string) string {
	if v, ok := truthNumbers[loose(label)]; ok {
		return numberLabel(v)
	}
	return loose(label)
}

func (f Feature) codes(t *Table, c *Column) ([]float64, error) {
	if c.unsaved != nil {
		return nil, c.unsaved
	}
	if f.Kind != Category {
		values, err := t.Numbers(c)
		row := slices.IndexFunc(values, func(v float64) bool { return !math.IsNaN(v) })
		if row >= 0 && (f.Kind == Time) != (c.Kind == Time) {
			return nil, t.cellError(row, c, "%q is not a %s, as in training", c.Label(row), f.Kind)
		}
		if row := slices.IndexFunc(values, func(v float64) bool { return f.Log && v <= 0 }); row >= 0 {
			return nil, t.cellError(row, c, "%g is not above 0, as {log} needs", values[row])
		}
		return values, err
	}
	exact := map[string]float64{"": math.NaN()}
	alike := map[string]float64{}
	for code, level := range f.Levels {
		key := matchKey(level)
		_, ambiguous := alike[key]
		exact[level] = float64(code)
		alike[key] = float64(code)
		if ambiguous {
			alike[key] = math.NaN()
		}
	}
	codes := make([]float64, t.Rows)
	for row := range codes {
		label := c.Label(row)
		code, ok := exact[label]
		if !ok {
			if code, ok = alike[matchKey(label)]; !ok {
				code = math.NaN()
			}
			exact[label] = code
		}
		codes[row] = code
	}
	return codes, nil
}

// Unseen finds a table's first label that is none of a category's levels. The row is −1 if there is none.
func (f Feature) Unseen(t *Table) (row int, label string) {
	if f.Kind != Category {
		return -1, ""
	}
	if c, err := t.Column(f.Name); err == nil {
		codes, _ := f.codes(t, c) // predicting names any fault
		for row, code := range codes {
			if math.IsNaN(code) && c.Label(row) != "" {
				return row, c.Label(row)
			}
		}
	}
	return -1, ""
}

// Standardise maps a number to the model's coordinate.
func (f Feature) Standardise(v float64) float64 {
	if f.Log {
		v = math.Log(v)
	}
	return (v - f.Mean) / cmp.Or(f.Scale, 1)
}

// Restore undoes [Feature.Standardise].
func (f Feature) Restore(z float64) float64 {
	if f.Log {
		return math.Exp(f.Mean + f.Scale*z)
	}
	return f.Mean + f.Scale*z
}

// Encoder is the features of a model's inputs, or of its targets.
type Encoder []Feature

// Width is the number of coordinates.
func (e Encoder) Width() (width int) {
	for _, f := range e {
		width += f.Width()
	}
	return width
}

// Names lists the columns.
func (e Encoder) Names() (names []string) {
	for _, f := range e {
		names = append(names, f.Name)
	}
	return names
}

// Logarithmic reports whether any column is modelled on a log scale.
func (e Encoder) Logarithmic() bool {
	return slices.ContainsFunc(e, func(f Feature) bool { return f.Log })
}

// Codes are a table's cells as unscaled numbers, a slice per feature. They may share
// memory with the table.
type Codes [][]float64

// Select copies the given rows.
func (c Codes) Select(rows []int) Codes {
	part := make(Codes, len(c))
	for j, column := range c {
		part[j] = pick(column, rows)
	}
	return part
}

// Complete reports whether a row has no missing cell.
func (c Codes) Complete(row int) bool {
	return !slices.ContainsFunc(c, func(column []float64) bool { return math.IsNaN(column[row]) })
}

// Codes finds the encoder's columns in a table, by name.
func (e Encoder) Codes(t *Table) (Codes, error) {
	codes := make(Codes, len(e))
	for j, f := range e {
		c, err := t.Column(f.Name)
		if err == nil {
			codes[j], err = f.codes(t, c)
		}
		if err != nil {
			return nil, err
		}
	}
	return codes, nil
}

// Append appends the coordinates of one row.
func (e Encoder) Append(out []float32, codes Codes, row int) []float32 {
	for j, f := range e {
		code, at := codes[j][row], len(out)
		out = append(out, make([]float32, f.Width())...)
		switch {
		case math.IsNaN(code):
			if f.Flagged {
				out[len(out)-1] = 1
			}
		case f.Kind == Category:
			for level, share := range f.Shares {
				out[at+level] = float32(-share)
			}
			out[at+int(code)]++
		default:
			out[at] = float32(f.Standardise(code))
		}
	}
	return out
}
