package main

import (
	"bytes"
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
	// line has the row in hand. In JSON it waits for the next, which decides how it ends.
	line  bytes.Buffer
	csv   *csv.Writer
	cells []string
	rows  int
}

func (c *console) records(names ...string) *records {
	r := &records{out: c}
	r.csv = csv.NewWriter(&r.line)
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
	_, err := strconv.ParseFloat(text, 64)
	if err != nil && len(text) > 1 && strings.ContainsAny(text[:1], "=+-@\t\r") {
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
	if r.out.json {
		err = r.endObject()
	} else {
		err = r.endLine()
	}
	r.cells = r.cells[:0]
	r.rows++
	r.out.rowsWritten.Add(1)
	return err
}

func (r *records) endLine() error {
	if r.rows == 0 {
		_ = r.csv.Write(r.names) // a buffer takes everything
	}
	_ = r.csv.Write(r.cells)
	r.csv.Flush()
	return r.send("")
}

func (r *records) endObject() (err error) {
	if r.rows == 0 {
		r.line.WriteString("[")
	} else {
		err = r.send(",\n")
	}
	for i, cell := range r.cells {
		r.cells[i] = r.names[i] + ":" + cell
	}
	r.line.WriteString("{" + strings.Join(r.cells, ",") + "}")
	return err
}

func (r *records) send(ending string) error {
	r.line.WriteString(ending)
	_, err := r.line.WriteTo(r.out.lines)
	return err
}

func (r *records) finish() error {
	if r.out.json {
		return r.send("]\n")
	}
	return nil
}
