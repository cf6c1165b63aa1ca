package data

import (
	"cmp"
	"slices"
	"strconv"
)

// A run of format 1 takes the cells of a workbook or a Parquet file as they are stored:
// 0.138 for 13.8%, 1 for TRUE, ticks for a time of day. Readers keep that text beside
// the cell wherever it differs, so that such a run gets the numbers that it was fitted on.

// storedBlank stands for a cell that is stored empty, since "" stands for no difference.
const storedBlank = " "

// setStored records how the cell that was added last is stored.
func (c *cells) setStored(text string) {
	c.storedAs = append(padded(c.storedAs, len(c.numbers)-1, ""), text)
}

// AsStored returns the table as a run of format 1 reads it, given the columns that the run
// takes as times. It also lists the other columns whose cells then differ.
func (t *Table) AsStored(times []string) (stored *Table, differing []string) {
	copied := *t
	copied.Columns = slices.Clone(t.Columns)
	for j, c := range t.Columns {
		isTime := slices.ContainsFunc(times, func(name string) bool { return fold(name) == fold(c.Name) })
		isTicks := t.storedTime == nil && slices.ContainsFunc(c.storedAs, isNumber)
		if c.storedAs == nil || isTime && isTicks { // ticks never passed for a time
			continue
		}
		copied.Columns[j] = t.storedColumn(c, isTime)
		if !isTime {
			differing = append(differing, c.Name)
		}
	}
	return &copied, differing
}

func (t *Table) storedColumn(c *Column, isTime bool) *Column {
	collected := &cells{name: c.Name, verbatim: c.Verbatim != nil, typed: true}
	for row, text := range c.storedAs {
		if serial, err := strconv.ParseFloat(text, 64); err == nil && isTime && t.storedTime != nil {
			text = t.storedTime(serial)
		}
		collected.addText(cmp.Or(text, c.Written(row)))
	}
	column := collected.column(t, Options{}, Point)
	column.aliases = c.aliases
	column.Problem = cmp.Or(c.Problem, column.Problem)
	return column
}
