package series

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/setting"
)

// Transitions are a series model's rows. Each leaves the state From at Time, and reaches its Targets after Gap.
// They share the rows' memory.
type Transitions struct {
	*family.Rows
	From      data.Codes
	Time, Gap []float64
	// Series numbers the series that each belongs to.
	Series []float64
}

// The names of a series' own columns in its rows.
const (
	fromColumns  = "from"
	timeColumn   = "time"
	gapColumn    = "gap"
	seriesColumn = "series"
)

// TransitionsOf takes rows that a series model has found.
func TransitionsOf(rows *family.Rows) Transitions {
	single := func(name string) []float64 {
		if len(rows.Own[name]) == 0 {
			return nil
		}
		return rows.Own[name][0]
	}
	return Transitions{rows, rows.Own[fromColumns], single(timeColumn), single(gapColumn), single(seriesColumn)}
}

// starts finds each row's state and covariates. It also returns the table as the model reads it.
func starts(c *family.Core, t *data.Table) (*family.Rows, *data.Table, error) {
	rows, t, err := c.FindInputs(t)
	if err == nil {
		rows.Own[fromColumns], err = c.Targets.Codes(t)
	}
	return rows, t, err
}

// Queries implements [family.Model]: each row starts a forecast.
func (m *Model) Queries(t *data.Table, r family.Request) (*family.Rows, error) {
	rows, _, err := starts(m.Core, t)
	if err != nil {
		return nil, err
	}
	if r.Horizon == 0 {
		const format = "forecasting %.4g %s ahead, the median gap in training; {horizon} sets another"
		m.TellOnce("horizon", format, m.Timing.Gap, m.Timing.Unit())
	}
	rows.Own[gapColumn] = data.Codes{slices.Repeat([]float64{cmp.Or(r.Horizon, m.Timing.Gap)}, t.Rows)}
	return rows, nil
}

// Labelled implements [family.Model].
func (m *Model) Labelled(t *data.Table) (*family.Rows, error) {
	clock := m.Timing.Clock
	if !m.CellsAsStored { // a run of format 1 may have been fitted on rows that run backwards
		if d := clock.FindDisorder(t, slices.Concat(m.Targets, m.Inputs).Names()); d != nil {
			return nil, fmt.Errorf("%s: the rows run backwards in %s; sort them, oldest first", d.Place, d.Columns)
		}
	}
	rows, dated, err := findTransitions(m.Core, clock, t)
	if err == nil && dated != m.Timing.Dated {
		err = fmt.Errorf("%s: of its column %q and the one in training, only one holds dates", t.Source, clock.Time)
	}
	return rows, err
}

func checkOrder(clock data.Clock, t *data.Table, s family.Settings) error {
	if d := clock.FindDisorder(t, slices.Concat(s.State, s.Covariates)); d != nil {
		const format = "%s: the rows run backwards in %s, and {dt} takes them in the file's order; " +
			"say {time %[2]s} to sort them by it, or {ignore %[2]s} if it is no time"
		return setting.Errorf(format, d.Place, d.Columns)
	}
	return nil
}

func findTransitions(c *family.Core, clock data.Clock, t *data.Table) (_ *family.Rows, dated bool, _ error) {
	all, t, err := starts(c, t)
	if err != nil {
		return nil, false, err
	}
	line, err := clock.Timeline(t, all.Own[fromColumns])
	if err != nil {
		return nil, false, err
	}
	if len(line.Transitions) == 0 {
		return nil, false, fmt.Errorf("%s: no series has a second row with a time and a whole state", t.Source)
	}
	var from, to []int
	var times, gaps, series []float64
	for _, step := range line.Transitions {
		from = append(from, step.From)
		to = append(to, step.To)
		times = append(times, step.Time)
		gaps = append(gaps, step.Gap)
		series = append(series, float64(step.Series))
	}
	rows := all.Select(from)
	rows.Targets = all.Own[fromColumns].Select(to)
	rows.Own[timeColumn] = data.Codes{times}
	rows.Own[gapColumn] = data.Codes{gaps}
	rows.Own[seriesColumn] = data.Codes{series}
	rows.Skipped = line.Skipped
	rows.Remark = clock.DescribeRepeats(t, line)
	return rows, line.Dated, nil
}

// Hash implements [family.Model].
func (m *Model) Hash(rows *family.Rows) family.Hashes {
	t := TransitionsOf(rows)
	var states data.Codes
	for k := range m.Targets {
		states = append(states, slices.Concat(t.Targets[k], t.From[k]))
	}
	hashes := m.HashColumns(t.Len(), t.Inputs, states)
	hashes.Add("the times", t.Gap, nil)
	return hashes
}
