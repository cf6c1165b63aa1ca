package series

import (
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/setting"
)

// Transitions are a series model's rows. Each leaves the state From at Time, and reaches its Targets after Gap.
// Cells of either may be missing. They share the rows' memory.
type Transitions struct {
	*family.Rows
	From      data.Codes
	Time, Gap []float64
	// Series numbers the series that each belongs to.
	Series []float64
}

// TransitionsOf takes rows that a series model has found.
func TransitionsOf(rows *family.Rows) Transitions {
	return Transitions{
		rows, rows.Own[fromColumns], single(rows, timeColumn), single(rows, gapColumn), single(rows, seriesColumn),
	}
}

// leadsOn reports whether the next transition starts where this one ends.
func (t Transitions) leadsOn(i int) bool {
	next := t.Time[i+1]
	return t.Series[i] == t.Series[i+1] && math.Abs(t.Time[i]+t.Gap[i]-next) <= 1e-12*(math.Abs(next)+t.Gap[i])
}

// Whole copies the transitions that take time and miss no state.
func (t Transitions) Whole() Transitions {
	return TransitionsOf(t.Where(func(i int) bool {
		return t.Gap[i] > 0 && t.From.Complete(i) && t.Targets.Complete(i)
	}))
}

// starts finds each row's state and covariates. It also returns the table as the model reads it.
func starts(c *family.Core, t *data.Table) (*family.Rows, *data.Table, error) {
	rows, t, err := c.FindInputs(t)
	if err == nil {
		rows.Own[fromColumns], err = c.Targets.Codes(t)
	}
	return rows, t, err
}

// timedRows adds each row's impulses, time and series to its [starts]. It also returns the rows' order.
func timedRows(c *family.Core, s *stored, t *data.Table) (*family.Rows, *data.Timeline, error) {
	rows, t, err := starts(c, t)
	if err != nil {
		return nil, nil, err
	}
	if rows.Own[impulseColumns], err = s.Measuring.Impulses.Codes(t); err != nil {
		return nil, nil, err
	}
	line, err := s.Timing.Clock.Timeline(t)
	if err != nil {
		return nil, nil, err
	}
	series := make([]float64, t.Rows)
	for row, number := range line.Series {
		series[row] = float64(number)
	}
	rows.Own[timeColumn] = data.Codes{line.Times}
	rows.Own[seriesColumn] = data.Codes{series}
	return rows, line, nil
}

// timedRows also refuses times that the model cannot take.
func (m *Model) timedRows(t *data.Table) (*family.Rows, *data.Timeline, error) {
	clock := m.Timing.Clock
	if !m.CellsAsStored { // a run of format 1 may have been fitted on rows that run backwards
		if d := clock.FindDisorder(t, slices.Concat(m.Targets, m.Inputs, m.Measuring.Impulses).Names()); d != nil {
			return nil, nil, fmt.Errorf("%s: the rows run backwards in %s; sort them, oldest first", d.Place, d.Columns)
		}
	}
	rows, line, err := timedRows(m.Core, &m.stored, t)
	if err == nil && line.Dated != m.Timing.Dated && len(line.Rows) > 0 {
		err = fmt.Errorf("%s: of its column %q and the one in training, only one holds dates", t.Source, clock.Time)
	}
	return rows, line, err
}

// Labelled implements [family.Model].
func (m *Model) Labelled(t *data.Table) (*family.Rows, error) {
	rows, line, err := m.timedRows(t)
	if err != nil {
		return nil, err
	}
	order := telling(rows, line.Rows)
	if m.Architecture.Parts == nil {
		order = wholeAndDistinct(rows.Own[fromColumns], line)
	}
	return transitionsIn(rows, order)
}

// telling drops from an order the rows that have no state, covariate or impulse.
func telling(rows *family.Rows, order []int) []int {
	columns := slices.Concat(rows.Own[fromColumns], rows.Inputs, rows.Own[impulseColumns])
	return slices.DeleteFunc(slices.Clone(order), func(row int) bool {
		return !slices.ContainsFunc(columns, func(column []float64) bool { return !math.IsNaN(column[row]) })
	})
}

// wholeAndDistinct lists the rows that a run of format 1 takes: the first with a whole state at each time.
func wholeAndDistinct(states data.Codes, line *data.Timeline) []int {
	whole := slices.DeleteFunc(slices.Clone(line.Rows), func(row int) bool { return !states.Complete(row) })
	return slices.CompactFunc(whole, func(a, b int) bool {
		return line.Series[a] == line.Series[b] && line.Times[a] == line.Times[b]
	})
}

func transitionsIn(rows *family.Rows, order []int) (*family.Rows, error) {
	t := newRecord(rows.Select(order), true).transitions(everyRow)
	if t.Len() == 0 {
		return nil, fmt.Errorf("%s: no series has a second row with a time and a value", rows.Source())
	}
	t.Skipped = rows.Len() - len(order)
	return t.Rows, nil
}

func checkOrder(clock data.Clock, t *data.Table, s family.Settings) error {
	if d := clock.FindDisorder(t, slices.Concat(s.State, s.Covariates, s.Impulse)); d != nil {
		const format = "%s: the rows run backwards in %s, and {dt} takes them in the file's order; " +
			"say {time %[2]s} to sort them by it, or {ignore %[2]s} if it is no time"
		return setting.Errorf(format, d.Place, d.Columns)
	}
	return nil
}

// Hash implements [family.Model].
func (m *Model) Hash(rows *family.Rows) family.Hashes {
	t := TransitionsOf(rows)
	var states data.Codes
	for k := range m.Targets {
		states = append(states, slices.Concat(t.Targets[k], t.From[k]))
	}
	hashes := m.HashColumns(t.Len(), t.Inputs, states)
	times := t.Gap
	if m.Architecture.Parts != nil { // format 1 hashes only the gaps
		times = slices.Concat(t.Gap, t.Time)
	}
	hashes.Add("the times", times, nil)
	for j, f := range m.Measuring.Impulses {
		hashes.Add(fmt.Sprintf("column %q", f.Name), t.Own[impulseColumns][j], nil)
	}
	return hashes
}
