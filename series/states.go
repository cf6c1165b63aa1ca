package series

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
)

// Measured counts the coordinates of the equation that are measured. They come first.
func (m *Model) Measured() int { return m.measured }

// Standardised is a row of the states' columns, in the model's units.
func (m *Model) Standardised(states data.Codes, row int) []float64 {
	values := make([]float64, len(m.Targets))
	for k, f := range m.Targets {
		values[k] = f.Standardise(states[k][row])
	}
	return values
}

// Coordinates are those of the equation at which a row of standardised columns is most likely.
func (m *Model) Coordinates(columns []float64) []float64 {
	measured := slices.Clone(m.Measuring.Readout.project(columns)[:m.measured])
	return append(measured, graph.Convert[float64](m.given(measured).Mean[m.measured:m.moving])...)
}

// Columns are the values, in the data's units, that some coordinates of the equation stand for.
func (m *Model) Columns(x []float64) []float64 {
	columns := make([]float64, len(m.Targets))
	for k := range columns {
		columns[k] = m.Restore(k,
			mat.Dot(mat.NewVecDense(m.measured, m.loadings(k)), mat.NewVecDense(m.measured, x[:m.measured])))
	}
	return columns
}

// Spans reports whether the measured coordinates of a state lie within the range of the data. It first
// moves each angle into its range.
func (m *Model) Spans(x []float64) bool {
	inside := true
	for j := range m.measured {
		if m.Measuring.angleAt(j) != nil {
			x[j] = m.Targets[j].Standardise(m.Restore(j, x[j]))
		} else {
			inside = inside && m.Architecture.Scales.Spans(j, x[j])
		}
	}
	return inside
}

// Towards is a state with each angle moved by whole turns, to the side of another state.
func (m *Model) Towards(state, other []float64) []float64 {
	moved := slices.Clone(state)
	for _, a := range m.Measuring.Angles {
		j := a.Coordinate
		moved[j] = other[j] + math.Remainder(state[j]-other[j], a.turn())
	}
	return moved
}

// Move is a transition in the equation's coordinates, as the filter has them.
type Move struct {
	From, To   []float64
	Covariates []float32
	// Time is how long it took, by the model's clock and in the data's unit. Line is where it starts.
	Time float64
	Line int
}

// Moves are those of some transitions that take time, end in a measurement, and have no impulse.
func (m *Model) Moves(ctx context.Context, t Transitions, member int) (moves []Move, err error) {
	c := m.courseOf(recordOf(t))
	f := c.findingFrame(false)
	var last []float32
	visit := func(w window, row int, findings [][]float32) error {
		if row < 0 {
			return nil
		}
		before := last
		last = slices.Clone(f.mean.In(findings[member]))
		isPushed := func(amounts []float64) bool { return math.Abs(amounts[row-1]) > 0 }
		if row == w.first || !c.isSeen(row) || !c.isSeen(row-1) || slices.ContainsFunc(c.impulses, isPushed) {
			return nil
		}
		move := Move{
			From: graph.Convert[float64](before[:m.moving]), To: graph.Convert[float64](last[:m.moving]),
			Covariates: make([]float32, m.Equation.Covariates), Time: m.elapsed(c.times[row-1], c.times[row],
				true), Line: c.line(row - 1),
		}
		move.To = m.Towards(move.To, move.From)
		c.covariatesAt(move.Covariates, row-1, (c.times[row-1]+c.times[row])/2)
		copy(move.Covariates[len(move.Covariates)-m.levels:], last[m.moving:])
		if move.Time > instant*m.Timing.Gap {
			moves = append(moves, move)
		}
		return nil
	}
	for _, w := range c.wholeSeries() { // one at a time, as the visitor remembers a row
		if err := (pass{course: c, start: c.firstBelief(false), visit: visit}).over(ctx, []window{w}); err != nil {
			return nil, err
		}
	}
	return moves, nil
}

// HasLongRun reports whether long simulations should be distributed as the data are.
func (m *Model) HasLongRun() bool {
	driven := len(m.Inputs) > 0 || m.Measuring.Impulses != nil || m.parts.Seasons != nil
	return m.Stochastic && m.isStationary() && !driven && m.Measuring.Readout == nil
}

// LongRun gives what is measured, in the data's units, of one path from each of some rows after a time.
func (m *Model) LongRun(ctx context.Context, t Transitions, paths int, time float64) (data.Codes, error) {
	var starts []gaussian
	for path := range paths {
		starts = append(starts, m.given(m.Standardised(t.From, path*t.Len()/paths)))
	}
	ends, err := m.endsOf(ctx, starts, time)
	if err != nil {
		return nil, err
	}
	columns := make(data.Codes, len(m.Targets))
	rng := rand.New(rand.NewPCG(m.Key, 1))
	for k, variance := range m.errorVariances() {
		for _, end := range ends {
			columns[k] = append(columns[k], m.Restore(k, float64(end[k])+math.Sqrt(variance)*rng.NormFloat64()))
		}
	}
	return columns, nil
}
