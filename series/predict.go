package series

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/setting"
)

// UsesHistory reports whether the predictions for a table's rows depend on each other, as it has times.
func (m *Model) UsesHistory(t *data.Table) bool { return m.Timing.Clock.Tells(t) }

// Queries implements [family.Model]: each row starts a forecast. A row without a time has no series.
func (m *Model) Queries(t *data.Table, r family.Request) (rows *family.Rows, err error) {
	if m.UsesHistory(t) {
		rows, _, err = m.timedRows(t)
	} else if rows, t, err = starts(m.Core, t); err == nil {
		rows.Own[impulseColumns], err = m.Measuring.Impulses.Codes(t)
		if m.parts.remembers() || m.parts.Seasons != nil || m.parts.Trend {
			const format = "%s lacks the times or the ids of training, so each row is forecast without its past " +
				"or its season"
			m.TellOnce("alone", format, t.Source)
		}
	}
	if err != nil {
		return nil, err
	}
	m.noteShort(r.Horizon)
	if r.Horizon == 0 {
		const format = "forecasting %.4g %s ahead, the median gap in training; {horizon} sets another"
		m.TellOnce("horizon", format, m.Timing.Gap, m.Unit())
	}
	rows.Own[gapColumn] = data.Codes{slices.Repeat([]float64{cmp.Or(r.Horizon, m.Timing.Gap)}, rows.Len())}
	return rows, nil
}

func (m *Model) checkRequest(r family.Request) error {
	switch {
	case !(r.Horizon >= 0) || math.IsInf(r.Horizon, 0):
		return setting.Refusef("{horizon} must be above 0")
	case r.Given < 0:
		return setting.Refusef("{given} must be above 0")
	case r.Given > 0 && r.Horizon > 0:
		return setting.Refusef("say either {given} or {horizon}")
	}
	return m.CheckSteps(r.Steps)
}

// Predict implements [family.Model]. Each row is forecast its gap ahead, from the rows of its series up to it.
func (m *Model) Predict(
	ctx context.Context, rows *family.Rows, r family.Request, visit func(row int, p family.Prediction),
) error {
	if err := m.checkRequest(r); err != nil {
		return err
	}
	t := TransitionsOf(rows)
	var timed, alone []int
	for row := range rows.Len() {
		if t.Time != nil && !math.IsNaN(t.Time[row]) && t.Series[row] >= 0 {
			timed = append(timed, row)
		} else if t.From.Complete(row) {
			alone = append(alone, row)
		}
	}
	slices.SortStableFunc(timed, func(a, b int) int {
		return cmp.Or(cmp.Compare(t.Series[a], t.Series[b]), cmp.Compare(t.Time[a], t.Time[b]))
	})
	for i, order := range [][]int{timed, alone} {
		if order == nil {
			continue
		}
		own := m.queried(rows.Select(order), i == 0)
		err := m.predictEach(ctx, own, r, func(row int, p family.Prediction) { visit(order[row], p) })
		if err != nil {
			return err
		}
	}
	return nil
}

// queried is the record of some rows to predict. Without times each is a series of its own, and
// so a repeated time begins one, unless the model takes it as a second measurement.
func (m *Model) queried(rows *family.Rows, timed bool) *record {
	t := TransitionsOf(rows)
	series := make([]float64, rows.Len())
	for row := 1; row < len(series); row++ {
		series[row] = series[row-1]
		if !timed || t.Series[row] != t.Series[row-1] {
			series[row]++
			continue
		}
		again := func(column []float64) bool { return !math.IsNaN(column[row] + column[row-1]) }
		if t.Time[row]-t.Time[row-1] <= instant*m.Timing.Gap && !m.Measuring.Replicated &&
			slices.ContainsFunc(t.From, again) {
			series[row]++
		}
	}
	rows.Own[seriesColumn] = data.Codes{series}
	if !timed {
		rows.Own[timeColumn] = data.Codes{make([]float64, rows.Len())}
	}
	return newRecord(rows, timed)
}

func (m *Model) predictEach(
	ctx context.Context, r *record, request family.Request, visit func(int, family.Prediction),
) error {
	c := m.courseOf(r)
	c.steps = request.Steps
	c.holds = request.Hold
	gaps := single(r.rows, gapColumn)
	known := c.future(request.Hold)
	informed := make([]bool, r.Len())
	for row := range informed {
		informed[row] = r.isSeen(row) || !r.begins(row) && informed[row-1]
		if err := known.check(row, r.times[row]+gaps[row]); err != nil && informed[row] {
			return err
		}
	}
	return c.look(ctx, r.wholeSeries(), usualPaths, func(row int) []outlook {
		if !informed[row] {
			return nil
		}
		done := func(_ int, laws []law.Law) { visit(row, family.Prediction{Laws: laws}) }
		return []outlook{{origin: row, times: []float64{r.times[row] + gaps[row]}, done: done}}
	}, nil)
}
