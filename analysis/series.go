package analysis

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/series"
	"github.com/nsde/nsde/setting"
)

// StableState is a zero of the drift, within the range of the data, that attracts its
// surroundings. For a state on a log scale, it is that of the logarithm's drift.
type StableState struct {
	State []float64 `json:"state"`
	// Relaxation is the time in which a small deviation shrinks by a factor e.
	Relaxation float64 `json:"relaxation"`

	x     []float64
	votes int
}

const (
	mostStableStates = 4
	// settling is the default horizon, in relaxation times.
	settling = 20
)

// timeSeries is the [specialist] for a model of a time series.
type timeSeries struct{ *series.Model }

func (timeSeries) check(r Request) error {
	if r.Tolerance > 0 {
		return setting.Refusef("{tolerance} applies to a model of a table")
	}
	return nil
}

func (m timeSeries) coordinates() coordinates { return coordinates(m.Targets) }

func (m timeSeries) state(a *analyst, name setting.Name, values []float64) ([]float64, error) {
	if len(values) != len(m.Targets) {
		return nil, a.coordinates.wrongLength(name, values)
	}
	columns, err := a.coordinates.standardise(name, values)
	if err != nil {
		return nil, err
	}
	return m.Coordinates(columns), nil
}

func (m timeSeries) covariates(encoded []float32) []float32 { return m.AtRest(encoded) }

func (m timeSeries) analyse(a *analyst, request Request) error {
	a.timeUnit = m.Architecture.Scales.TimeUnit
	a.TimeUnit = m.Unit()
	a.restore = m.Columns
	a.towards = m.Towards
	a.Hidden = a.dim - m.Measured()
	var states []float64
	sample := series.TransitionsOf(m.Sample.Overview.Thin(100))
	for row := range sample.Len() {
		states = append(states, m.Coordinates(m.Standardised(sample.From, row))...)
	}
	if err := a.observeAlong(states, m.Timing.MaxStep/a.timeUnit, 1); err != nil {
		return err
	}
	if err := a.findStableStates(states, m.Spans); err != nil {
		return err
	}
	relaxation := m.Timing.Relaxation
	for _, s := range a.Stable {
		relaxation = max(relaxation, min(s.Relaxation, 10*m.Timing.Relaxation))
	}
	horizon := settling * relaxation / a.timeUnit
	if request.From != nil {
		return a.askedPair(request, horizon)
	}
	if err := a.transitions(cmp.Or(request.Horizon/a.timeUnit, horizon)); err != nil {
		return err
	}
	return m.heldOutTransitions(a, series.TransitionsOf(m.Sample.HeldOut))
}

// transitions finds the action between each pair of stable states.
func (a *analyst) transitions(horizon float64) (err error) {
	n := len(a.Stable)
	a.Pairs, err = a.pairs(n*max(0, n-1), func(i int) (Pair, error) {
		from := i / (n - 1)
		start := a.Stable[from].x
		return a.pair(a.Action(start, a.towards(a.Stable[(from+1+i%(n-1))%n].x, start), horizon))
	})
	return err
}

func (m timeSeries) heldOutTransitions(a *analyst, rows series.Transitions) error {
	moves, err := m.Moves(a.ctx, rows, a.member)
	if err != nil {
		return err
	}
	suspicion := make([]float64, len(moves))
	lines := make([]float64, len(moves))
	for i, move := range moves {
		for j, scale := range m.Architecture.Scales.NoiseScale {
			size := (move.To[j] - move.From[j]) / scale
			suspicion[i] += size * size / move.Time
		}
		lines[i] = float64(move.Line)
	}
	return a.rowPairs(&family.Rows{Line: lines}, suspicion, func(i int) (Pair, error) {
		own, fields := *a.System, a.fields.(learned)
		fields.covariates = moves[i].Covariates
		own.fields = fields
		return a.pair(own.Action(moves[i].From, moves[i].To, moves[i].Time/a.timeUnit))
	})
}

// findStableStates runs Newton's method from each of the states, and keeps the zeros
// that the most of them reach.
func (a *analyst) findStableStates(states []float64, spans func(x []float64) bool) error {
	d := a.dim
	a.Stable = []StableState{}
	states = slices.Clone(states)
	moved := make([]float64, len(states)/d)
	var jacobians []float64
	for range 60 {
		drift, _, err := a.at(states)
		if err != nil {
			return err
		}
		if jacobians, err = a.driftJacobians(states); err != nil {
			return err
		}
		for i := range moved {
			var step mat.VecDense
			moved[i] = math.Inf(1)
			jacobian := mat.NewDense(d, d, jacobians[i*d*d:][:d*d])
			if step.SolveVec(jacobian, mat.NewVecDense(d, drift[i*d:][:d])) == nil {
				moved[i] = step.Norm(2)
				floats.AddScaled(states[i*d:][:d], -min(1, 0.2/moved[i]), step.RawVector().Data)
			}
		}
	}

	for i, x := range slices.Collect(slices.Chunk(states, d)) {
		var eigen mat.Eigen
		if !(moved[i] < 1e-3) || !eigen.Factorize(mat.NewDense(d, d, jacobians[i*d*d:][:d*d]), mat.EigenNone) {
			continue
		}
		slowest := math.Inf(-1)
		inside := spans(x)
		for _, value := range eigen.Values(nil) {
			slowest = max(slowest, real(value))
		}
		known := slices.IndexFunc(a.Stable, func(s StableState) bool { return floats.Distance(s.x, x, 2) < 0.02 })
		if known >= 0 {
			a.Stable[known].votes++
		} else if slowest < 0 && inside {
			a.Stable = append(a.Stable, StableState{a.restore(x), -a.timeUnit / slowest, x, 1})
		}
	}
	slices.SortStableFunc(a.Stable, func(s, t StableState) int { return t.votes - s.votes })
	a.Stable = a.Stable[:min(len(a.Stable), mostStableStates)]
	slices.SortFunc(a.Stable, func(s, t StableState) int { return slices.Compare(s.x, t.x) })
	return nil
}
