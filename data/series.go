package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Clock says when, and in which series, each row was observed.
type Clock struct {
	// Time names the time column, or several with commas between them, such as year,month,day.
	// Without one, a series' rows are Step apart.
	Time string  `json:"time,omitempty"`
	Step float64 `json:"step,omitempty"`
	// ID names the column that tells series apart, if there are several.
	ID string `json:"id,omitempty"`
	// Ignore names columns that are no times, whatever they look like.
	Ignore []string `json:"ignore,omitempty"`
}

// Timeline orders a table's rows.
type Timeline struct {
	// Rows are those with a time and an id, in order of series, then of time, then of the file.
	Rows []int
	// Series and Times have an entry for each of the table's rows.
	Series []int
	Times  []float64
	// Dated is set if times are dates, and so counted in days.
	Dated bool
}

// seriesOf numbers each row's series by its id, so that the order of the rows does not matter. Without an id it is −1.
func (c Clock) seriesOf(t *Table) ([]int, error) {
	series := make([]int, t.Rows)
	if c.ID == "" {
		return series, nil
	}
	ids, err := t.Column(c.ID)
	if err != nil {
		return nil, err
	}
	if ids.Verbatim != nil { // ids that differ only in spelling are still two series
		ids = &Column{Verbatim: ids.Verbatim, unsaved: ids.unsaved}
	}
	codes, err := CategoryFeature(t, ids, t.Rows).codes(t, ids)
	for row, code := range codes {
		series[row] = int(code)
		if math.IsNaN(code) {
			series[row] = -1
		}
	}
	return series, err
}

func (c Clock) times(t *Table, series []int) (times []float64, dated bool, err error) {
	if c.Time == "" {
		counts := map[int]int{}
		for _, s := range series {
			times = append(times, float64(counts[s])*c.Step)
			counts[s]++
		}
		return times, false, nil
	}
	columns, err := c.timeColumns(t)
	if err != nil {
		return nil, false, err
	}
	if times, dated, err = t.timesOf(columns); err == nil && dated {
		err = t.checkMidnight(times, series)
	}
	return times, dated, err
}

func (t *Table) checkMidnight(times []float64, series []int) error {
	if slices.ContainsFunc(times, func(v float64) bool { return v < 0 || v > 1 }) {
		return nil // they have dates, or are durations
	}
	latest := map[int]float64{}
	for row, now := range times {
		if latest[series[row]]-now > 0.5 {
			return fmt.Errorf("%s: the clock times seem to pass midnight, so they need their dates", t.Place(row))
		}
		if !math.IsNaN(now) {
			latest[series[row]] = now
		}
	}
	return nil
}

// Timeline finds the series and the time of each row.
func (c Clock) Timeline(t *Table) (*Timeline, error) {
	series, err := c.seriesOf(t)
	if err != nil {
		return nil, err
	}
	line := &Timeline{Series: series}
	if line.Times, line.Dated, err = c.times(t, series); err != nil {
		return nil, err
	}
	for row := range t.Rows {
		if series[row] >= 0 && !math.IsNaN(line.Times[row]) {
			line.Rows = append(line.Rows, row)
		}
	}
	slices.SortFunc(line.Rows, func(a, b int) int {
		return cmp.Or(series[a]-series[b], cmp.Compare(line.Times[a], line.Times[b]), a-b)
	})
	return line, nil
}

// Tells reports whether a table has the clock's columns of times and ids.
func (c Clock) Tells(t *Table) bool {
	if c.Time == "" {
		return false
	}
	if _, err := t.Column(c.ID); c.ID != "" && err != nil {
		return false
	}
	_, err := c.timeColumns(t)
	return err == nil
}

// ParseTime reads a number, or a date as days since 1970.
func ParseTime(text string) (time float64, dated bool, err error) {
	t := &Table{Source: "the time", Rows: 1}
	c := &cells{name: "time"}
	c.addText(text)
	t.Columns = []*Column{c.column(t, Options{}, Point)}
	times, dated, err := t.timesOf(t.Columns)
	if err != nil || math.IsNaN(times[0]) {
		return 0, false, fmt.Errorf("%q is neither a number nor a date such as 2024-01-31", text)
	}
	return times[0], dated, nil
}
