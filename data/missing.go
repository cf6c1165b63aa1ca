package data

import (
	"math"
	"slices"
	"strings"

	"github.com/nsde/nsde/setting"
)

func missingLabel(cell string) bool {
	if len(cell) > 4 {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat", "?", ".", `\n`:
		return true
	}
	return false
}

// missingNumber also takes spellings that could be a category's name.
func missingNumber(cell string) bool {
	if missingLabel(cell) || strings.Trim(cell, "-.*–—…") == "" {
		return true
	}
	switch strings.ToLower(cell) {
	case "none", "nil", "missing", "unknown", "n.a.", "n.a", "n.d.", "nd", "-nan", "#na", "#nv":
		return true
	case "#value!", "#div/0!", "#null!", "#num!", "#ref!", "#name?", "#spill!", "#calc!":
		return true
	}
	return false
}

// missingCodes are the user's own spellings of a missing cell.
type missingCodes []string

// splitCode parts an entry of [Options.Missing]. Without a column, it holds for all.
func splitCode(entry string) (column, code string) {
	if at := strings.LastIndex(entry, "="); at > 0 {
		return strings.TrimSpace(entry[:at]), strings.TrimSpace(entry[at+1:])
	}
	return "", strings.TrimSpace(entry)
}

// codesByColumn sorts entries of [Options.Missing] to a table's columns. The error names
// an entry whose column is absent; the others are sorted all the same.
func codesByColumn(entries []string, t *Table) (codes []missingCodes, absent error) {
	codes = make([]missingCodes, len(t.Columns))
	for _, entry := range entries {
		name, code := splitCode(entry)
		var named *Column
		if name != "" {
			var err error
			if named, err = t.Column(name); err != nil {
				absent = setting.Errorf("{missing} %s: %v", entry, err)
				continue
			}
		}
		for j, column := range t.Columns {
			if named == nil || column == named {
				codes[j] = append(codes[j], code)
			}
		}
	}
	return codes, absent
}

func (m missingCodes) has(cell string) bool {
	return slices.ContainsFunc(m, func(code string) bool { return strings.EqualFold(code, cell) })
}

// mask returns the column without the numbers that equal a code, however they were written.
func (m missingCodes) mask(c *Column) *Column {
	for _, code := range m {
		value, _, ok := parseNumber(code)
		// A float32 file holds a code such as -999.9 only roughly.
		equal := func(v float64) bool {
			return v == value || v == float64(float32(value)) && value != math.Trunc(value)
		}
		if !ok || c.Kind == Time || !slices.ContainsFunc(c.Numbers, equal) {
			continue
		}
		masked := *c
		masked.Numbers = slices.Clone(c.Numbers)
		masked.Verbatim = slices.Clone(c.Verbatim)
		for row, v := range c.Numbers {
			if !equal(v) {
				continue
			}
			masked.Numbers[row] = math.NaN()
			if c.Verbatim != nil {
				masked.Verbatim[row] = ""
			}
		}
		c = &masked
	}
	return c
}

// WithMissing returns the table without the numbers that entries, as in [Options.Missing], call missing.
func (t *Table) WithMissing(entries []string) *Table {
	if len(entries) == 0 {
		return t
	}
	codes, _ := codesByColumn(entries, t) // a table of inputs lacks the target
	masked := *t
	masked.Columns = make([]*Column, len(t.Columns))
	for j, c := range t.Columns {
		masked.Columns[j] = codes[j].mask(c)
	}
	return &masked
}
