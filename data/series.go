package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// Clock says when, and in which series, each row was observed.
type Clock struct {
	// Time names the time column. Without one, a series' rows are Step apart.
	Time string  `json:"time,omitempty"`
	Step float64 `json:"step,omitempty"`
	// ID names the column that tells series apart, if there are several.
	ID string `json:"id,omitempty"`
}

// Transition is a pair of consecutive observations of one series.
type Transition struct {
	Series   int
	From, To int // rows
	// Time is that of the first row, and Gap the time until the second.
	Time, Gap float64
}

// Timeline orders a table's rows.
type Timeline struct {
	// Transitions are in order of series, then of time.
	Transitions []Transition
	// Dated is set if times are dates, and so counted in days.
	Dated bool
	// Skipped counts rows without a time, an id or a whole state.
	Skipped int
}

// compactDates reads a column of numbers such as 20240131.
func compactDates(values []float64) ([]float64, bool) {
	times := slices.Clone(values)
	for row, v := range values {
		if math.IsNaN(v) {
			continue
		}
		t, err := time.Parse("20060102", numberLabel(v))
		if err != nil || t.Year() < 1600 || t.Year() > 2300 {
			return values, false
		}
		times[row] = days(t)
	}
	return times, true
}

// Timeline pairs each row that has a whole state with the next such row of its series.
func (c Clock) Timeline(t *Table, states Codes) (*Timeline, error) {
	line, series := new(Timeline), make([]int, t.Rows)
	if c.ID != "" {
		ids, err := t.Column(c.ID)
		if err != nil {
			return nil, err
		}
		if ids.Verbatim != nil { // ids that differ only in spelling are still two series
			ids = &Column{Verbatim: ids.Verbatim}
		}
		// Series are numbered by their ids, so that the order of the rows does not matter.
		codes, _ := CategoryFeature(t, ids, t.Rows).codes(t, ids)
		for row, code := range codes {
			if series[row] = int(code); math.IsNaN(code) {
				series[row] = -1
			}
		}
	}

	times := make([]float64, t.Rows)
	if c.Time == "" {
		counts := map[int]int{}
		for row, s := range series {
			times[row] = float64(counts[s]) * c.Step
			counts[s]++
		}
	} else {
		column, err := t.Column(c.Time)
		if err != nil {
			return nil, err
		}
		if times, err = t.Numbers(column); err != nil {
			return nil, err
		}
		if line.Dated = column.Kind == Time; !line.Dated {
			times, line.Dated = compactDates(times)
		}
	}

	latest := map[int]float64{}
	for row := 0; row < t.Rows && line.Dated; row++ {
		if before, now := latest[series[row]], times[row]; now >= 0 && before < 1 && before-now > 0.5 {
			return nil, fmt.Errorf("%s: the clock times seem to pass midnight, so they need their dates", t.Place(row))
		} else if !math.IsNaN(now) {
			latest[series[row]] = now
		}
	}

	var rows []int
	for row := range t.Rows {
		if series[row] >= 0 && !math.IsNaN(times[row]) && states.Complete(row) {
			rows = append(rows, row)
		}
	}
	line.Skipped = t.Rows - len(rows)
	slices.SortFunc(rows, func(a, b int) int { return cmp.Or(series[a]-series[b], cmp.Compare(times[a], times[b]), a-b) })
	for i := 1; i < len(rows); i++ {
		from, to := rows[i-1], rows[i]
		if series[from] != series[to] {
			continue
		}
		if times[from] == times[to] {
			return nil, fmt.Errorf("%s has the same time as line %d%s", t.Place(to), t.Line(from),
				map[bool]string{true: "; if they belong to different series, name the column that says so in --id", false: ", and the same id"}[c.ID == ""])
		}
		line.Transitions = append(line.Transitions, Transition{series[from], from, to, times[from], times[to] - times[from]})
	}
	return line, nil
}
