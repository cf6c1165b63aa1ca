package analysis

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/predict"
)

// StableState is a zero of the drift, within the range of the data, that attracts its
// surroundings. For a state under --log, it is that of the logarithm's drift.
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

func (a *analyst) standardised(codes data.Codes) (states []float64) {
	for row := range codes[0] {
		states = append(states, graph.Convert[float64](a.model.Targets.Append(nil, codes, row))...)
	}
	return states
}

func (a *analyst) series(request Request) (err error) {
	m := a.model
	a.timeUnit, a.TimeUnit = m.Spec.Series.TimeUnit, m.Series.Unit()
	states := a.standardised(m.Sample.Spread.Thin(100).From)
	if err := a.observeAlong(states, m.Series.MaxStep/a.timeUnit, 1); err != nil {
		return err
	}
	if err := a.findStableStates(states); err != nil {
		return err
	}
	relaxation := m.Series.Relaxation
	for _, s := range a.Stable {
		relaxation = max(relaxation, min(s.Relaxation, 10*m.Series.Relaxation))
	}
	horizon := settling * relaxation / a.timeUnit
	if request.From != nil {
		err = a.askedPair(request, horizon)
	} else if err = a.transitions(cmp.Or(request.Horizon/a.timeUnit, horizon)); err == nil {
		err = a.heldOutTransitions(m.Sample.HeldOut)
	}
	if err == nil {
		a.Check, err = CheckSeries(m)
	}
	return err
}

// transitions finds the action between each pair of stable states.
func (a *analyst) transitions(horizon float64) (err error) {
	n := len(a.Stable)
	a.Pairs, err = a.pairs(n*max(0, n-1), func(i int) (Pair, error) {
		from := i / (n - 1)
		return a.pair(a.Action(a.Stable[from].x, a.Stable[(from+1+i%(n-1))%n].x, horizon))
	})
	return err
}

func (a *analyst) heldOutTransitions(rows *predict.Rows) error {
	d, from, to := a.dim, a.standardised(rows.From), a.standardised(rows.Targets)
	suspicion := make([]float64, rows.Len())
	for row := range suspicion {
		for j, scale := range a.model.Spec.Series.NoiseScale {
			move := (to[row*d+j] - from[row*d+j]) / scale
			suspicion[row] += move * move / rows.Gap[row]
		}
	}
	return a.rowPairs(rows, suspicion, func(row int) (Pair, error) {
		own, fields := *a.System, a.fields.(learned)
		fields.covariates = a.model.Inputs.Append(nil, rows.Inputs, row)
		own.fields = fields
		return a.pair(own.Action(from[row*d:][:d], to[row*d:][:d], rows.Gap[row]/a.timeUnit))
	})
}

// findStableStates runs Newton's method from each of the states, and keeps the zeros
// that the most of them reach.
func (a *analyst) findStableStates(states []float64) error {
	d, scales := a.dim, a.model.Spec.Series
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
			if moved[i] = math.Inf(1); step.SolveVec(mat.NewDense(d, d, jacobians[i*d*d:][:d*d]), mat.NewVecDense(d, drift[i*d:][:d])) == nil {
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
		slowest, inside := math.Inf(-1), true
		for j, value := range eigen.Values(nil) {
			slowest, inside = max(slowest, real(value)), inside && scales.Spans(j, x[j])
		}
		if known := slices.IndexFunc(a.Stable, func(s StableState) bool { return floats.Distance(s.x, x, 2) < 0.02 }); known >= 0 {
			a.Stable[known].votes++
		} else if slowest < 0 && inside {
			a.Stable = append(a.Stable, StableState{a.coordinates.restore(x), -a.timeUnit / slowest, x, 1})
		}
	}
	slices.SortStableFunc(a.Stable, func(s, t StableState) int { return t.votes - s.votes })
	a.Stable = a.Stable[:min(len(a.Stable), mostStableStates)]
	slices.SortFunc(a.Stable, func(s, t StableState) int { return slices.Compare(s.x, t.x) })
	return nil
}
