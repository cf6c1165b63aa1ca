package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nsde/nsde/setting"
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
	// Skipped counts rows without a time, an id or a whole state, and those in Repeats.
	Skipped int
	// Repeats are the rows that have the time of an earlier one in their series.
	Repeats []int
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

// mostRepeats is the share of repeated times that a change of the clock or a slip can explain.
const mostRepeats = 0.1

// Timeline pairs each row that has a whole state with the next such row of its series.
// Of rows with the same time it takes the first.
func (c Clock) Timeline(t *Table, states Codes) (*Timeline, error) {
	series, err := c.seriesOf(t)
	if err != nil {
		return nil, err
	}
	times, dated, err := c.times(t, series)
	if err != nil {
		return nil, err
	}
	var rows []int
	for row := range t.Rows {
		if series[row] >= 0 && !math.IsNaN(times[row]) && states.Complete(row) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b int) int {
		return cmp.Or(series[a]-series[b], cmp.Compare(times[a], times[b]), a-b)
	})

	line := &Timeline{Dated: dated}
	var firstRepeat error
	from := -1
	for _, to := range rows {
		switch {
		case from < 0 || series[from] != series[to]:
		case times[from] == times[to]:
			if firstRepeat == nil {
				firstRepeat = c.repeatError(t, from, to)
			}
			line.Repeats = append(line.Repeats, to)
			continue
		default:
			line.Transitions = append(line.Transitions, Transition{
				series[from], from, to, times[from], times[to] - times[from],
			})
		}
		from = to
	}
	if float64(len(line.Repeats)) > mostRepeats*float64(len(rows)) {
		return nil, firstRepeat
	}
	line.Skipped = t.Rows - len(rows) + len(line.Repeats)
	return line, nil
}

func (c Clock) repeatError(t *Table, first, second int) error {
	ending := ", and the same id"
	if c.ID == "" {
		ending = "; if they belong to different series, name the column that says so in {id}"
	}
	return setting.Errorf("%s has the same time as line %d"+ending, t.Place(second), t.Line(first))
}

// DescribeRepeats names the first rows of [Timeline.Repeats], or is "" if there is none.
func (c Clock) DescribeRepeats(t *Table, line *Timeline) string {
	if len(line.Repeats) == 0 {
		return ""
	}
	columns, _ := c.timeColumns(t) // the timeline came from them
	var named []string
	for _, row := range line.Repeats[:min(len(line.Repeats), 3)] {
		var parts []string
		for _, column := range columns {
			parts = append(parts, column.Label(row))
		}
		named = append(named, fmt.Sprintf("line %d (%s)", t.Line(row), strings.Join(parts, " ")))
	}
	const format = "%s: %d row(s) repeat the time of an earlier one, and are passed over: %s"
	return fmt.Sprintf(format, t.Source, len(line.Repeats), strings.Join(named, ", "))
}
