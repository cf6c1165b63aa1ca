package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// records streams rows as CSV, or under --json as one array of objects.
type records struct {
	out   *console
	names []string
	csv   *csv.Writer
	cells []string
	rows  int
}

func (c *console) records(names ...string) *records {
	r := &records{out: c, csv: csv.NewWriter(c)}
	for _, name := range names {
		r.names = append(r.names, r.quoted(name))
	}
	return r
}

// quoted keeps text from becoming a spreadsheet's formula, by the apostrophe that marks text there.
func (r *records) quoted(text string) string {
	if r.out.json {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	}
	if _, err := strconv.ParseFloat(text, 64); err != nil && len(text) > 1 && strings.ContainsAny(text[:1], "=+-@\t\r") {
		return "'" + text
	}
	return text
}

func (r *records) text(text string) { r.cells = append(r.cells, r.quoted(text)) }

// numbers adds cells. A number that is not finite is missing.
func (r *records) numbers(values ...float64) {
	for _, v := range values {
		cell := ""
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			// Twelve digits keep a small spread about a large mean, and drop the dust of rounding.
			cell = strconv.FormatFloat(v, 'g', 12, 64)
		} else if r.out.json {
			cell = "null"
		}
		r.cells = append(r.cells, cell)
	}
}

// endRow fills the row up with missing cells, and writes it.
func (r *records) endRow() (err error) {
	for len(r.cells) < len(r.names) {
		r.numbers(math.NaN())
	}
	defer func() { r.cells, r.rows = r.cells[:0], r.rows+1 }()
	if !r.out.json {
		if r.rows == 0 {
			err = r.csv.Write(r.names)
		}
		return cmp.Or(err, r.csv.Write(r.cells))
	}
	for i, cell := range r.cells {
		r.cells[i] = r.names[i] + ":" + cell
	}
	_, err = r.out.WriteString(map[bool]string{true: "[{", false: ",\n{"}[r.rows == 0] + strings.Join(r.cells, ",") + "}")
	return err
}

func (r *records) finish() error {
	if r.out.json {
		_, err := r.out.WriteString("]\n")
		return err
	}
	r.csv.Flush()
	return r.csv.Error()
}
