package series

import (
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
)

// record is rows in order of series, then of time, in the data's units. Any cell may be missing.
type record struct {
	rows                         *family.Rows
	states, covariates, impulses data.Codes
	times, series                []float64
	// timed is set if the times are those of the data, rather than counted from each row.
	timed bool
}

// The names of a series' own columns in its rows.
const (
	fromColumns    = "from"
	timeColumn     = "time"
	gapColumn      = "gap"
	seriesColumn   = "series"
	impulseColumns = "impulses"
	// These belong to the row at which a transition arrives.
	nextInputColumns = "next_inputs"
	nextLineColumn   = "next_line"
)

func single(rows *family.Rows, name string) []float64 {
	if len(rows.Own[name]) == 0 {
		return nil
	}
	return rows.Own[name][0]
}

// newRecord takes rows that are in order, with their states in the columns "from".
func newRecord(rows *family.Rows, timed bool) *record {
	r := &record{
		rows: rows, states: rows.Own[fromColumns], impulses: rows.Own[impulseColumns],
		times: single(rows, timeColumn), series: single(rows, seriesColumn), timed: timed,
	}
	for _, column := range rows.Inputs {
		r.covariates = append(r.covariates, r.carriedForward(column))
	}
	return r
}

// carriedForward gives each missing cell the last value of its series.
func (r *record) carriedForward(column []float64) []float64 {
	if !slices.ContainsFunc(column, math.IsNaN) {
		return column
	}
	filled := slices.Clone(column)
	for row, v := range filled {
		if math.IsNaN(v) && !r.begins(row) {
			filled[row] = filled[row-1]
		}
	}
	return filled
}

// Len is the number of rows.
func (r *record) Len() int { return r.rows.Len() }

// Place names a row for a message.
func (r *record) Place(row int) string { return r.rows.Place(row) }

func (r *record) line(row int) int { return int(r.rows.Line[row]) }

func (r *record) begins(row int) bool { return row == 0 || r.series[row] != r.series[row-1] }
func (r *record) ends(row int) bool   { return row == r.Len()-1 || r.begins(row+1) }

// isSeen reports whether a row has a value of any state.
func (r *record) isSeen(row int) bool {
	return slices.ContainsFunc(r.states, func(column []float64) bool { return !math.IsNaN(column[row]) })
}

// window is the rows from first up to end, of one series. Those before scored only inform the filter.
type window struct{ first, scored, end int }

// runs are the longest windows in which each row is joined to the one before it.
func (r *record) runs(joined func(row int) bool) (all []window) {
	for row := range r.Len() {
		if r.begins(row) || !joined(row) {
			all = append(all, window{row, row + 1, row})
		}
		all[len(all)-1].end++
	}
	return all
}

// wholeSeries has a window for each series.
func (r *record) wholeSeries() []window { return r.runs(func(int) bool { return true }) }

// withStates is the record with other values of its states.
func (r *record) withStates(states data.Codes) *record {
	other := *r
	other.states = states
	return &other
}

// transitions pairs each row that keep accepts with the one before it in its series.
func (r *record) transitions(keep func(row int) bool) Transitions {
	var from, to []int
	for row := range r.Len() {
		if !r.begins(row) && keep(row) {
			from = append(from, row-1)
			to = append(to, row)
		}
	}
	rows := r.rows.Select(from)
	rows.Own[fromColumns] = r.states.Select(from)
	rows.Targets = r.states.Select(to)
	rows.Own[nextInputColumns] = r.rows.Inputs.Select(to)
	rows.Own[nextLineColumn] = data.Codes{r.rows.Line}.Select(to)
	gaps := make([]float64, len(to))
	for i, row := range to {
		gaps[i] = r.times[row] - r.times[row-1]
	}
	rows.Own[gapColumn] = data.Codes{gaps}
	return TransitionsOf(rows)
}

func everyRow(int) bool { return true }

// recordOf chains transitions. One that does not start where the last ended begins a series of its own.
func recordOf(t Transitions) *record {
	var picks, ends []int
	for i := range t.Len() {
		picks = append(picks, i)
		if i == t.Len()-1 || !t.leadsOn(i) {
			ends = append(ends, len(picks))
			picks = append(picks, i)
		}
	}
	rows := t.Select(picks)
	series := single(rows, seriesColumn)
	first := 0
	for number, end := range ends {
		arrive := func(columns, next data.Codes) {
			for k := range next {
				columns[k][end] = next[k][end]
			}
		}
		arrive(rows.Own[fromColumns], rows.Targets)
		arrive(rows.Inputs, rows.Own[nextInputColumns])
		arrive(data.Codes{rows.Line}, rows.Own[nextLineColumn])
		single(rows, timeColumn)[end] += single(rows, gapColumn)[end]
		for ; first <= end; first++ {
			series[first] = float64(number)
		}
	}
	rows.Targets = nil
	return newRecord(rows, true)
}
