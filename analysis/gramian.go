package analysis

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// linearised is a system linearised along its flow φ from one start.
type linearised struct {
	dim int
	// flow has the state at each of the times of a grid, and gramians Q there.
	flow     []float64
	gramians []*mat.Dense
	// transitions[k] carries a small deviation from time k to the next.
	transitions []*mat.Dense
	// rate bounds how fast deviations change.
	rate  float64
	guide *curve
}

// gridBudget bounds the matrix entries on a grid of times.
const gridBudget = 1 << 22

func (s *System) mostSegments() int { return min(1<<14, max(64, gridBudget/s.dim/s.dim)) }

// integrate follows ẋ = f(x) by the classical Runge–Kutta method.
func (s *System) integrate(x []float64, horizon float64, steps int) ([]float64, error) {
	flow := slices.Clone(x)
	for range steps {
		next, err := s.flowed(flow[len(flow)-len(x):], horizon/float64(steps))
		if err != nil {
			return nil, err
		}
		flow = append(flow, next...)
	}
	return flow, nil
}

// linearise solves Q̇ = JQ + QJᵀ + a along the flow, on a grid fine enough for J.
func (s *System) linearise(x []float64, horizon float64) (*linearised, error) {
	d := s.dim
	l := &linearised{dim: s.dim}
	var jacobians, middles []float64
	steps := 32
	for ; ; steps *= 2 {
		var err error
		if l.flow, err = s.integrate(x, horizon, steps); err != nil {
			return nil, err
		}
		middles = floats.AddTo(make([]float64, steps*d), l.flow[d:], l.flow[:steps*d])
		floats.Scale(0.5, middles)
		if jacobians, err = s.driftJacobians(middles); err != nil {
			return nil, err
		}
		l.rate = s.steepest(jacobians)
		if l.rate*horizon <= float64(steps) {
			break
		}
		if 2*steps > s.mostSegments() {
			return nil, errors.New("the drift blows up from this start, or the horizon is too long for how " +
				"fast it changes")
		}
	}
	_, roots, errRoots := s.at(middles)
	velocities, _, errVelocities := s.at(l.flow)
	if err := cmp.Or(errRoots, errVelocities); err != nil {
		return nil, err
	}
	floats.Scale(horizon, velocities)
	l.guide = &curve{l.flow, velocities}

	h := horizon / float64(steps)
	l.gramians = []*mat.Dense{mat.NewDense(d, d, nil)}
	var half, scratch mat.Dense
	// carry replaces q with H·q·Hᵀ, for the transition H over half a step.
	carry := func(q *mat.Dense) {
		scratch.Mul(&half, q)
		q.Mul(&scratch, half.T())
	}
	for k := range steps {
		j := mat.NewDense(d, d, jacobians[k*d*d:][:d*d])
		a := roots.covariance(k)
		j.Scale(h/2, j)
		half.Exp(j)
		q := mat.DenseCopyOf(l.gramians[k])
		whole := new(mat.Dense)
		for i, simpson := range []float64{1, 4, 1} {
			floats.AddScaled(q.RawMatrix().Data, h*simpson/6, a.RawMatrix().Data)
			if i < 2 {
				carry(q)
			}
		}
		whole.Mul(&half, &half)
		l.gramians = append(l.gramians, q)
		l.transitions = append(l.transitions, whole)
	}
	return l, nil
}

func (l *linearised) end() []float64 { return l.flow[len(l.flow)-l.dim:] }

func (l *linearised) gramian() *mat.SymDense {
	return mat.NewSymDense(l.dim, l.gramians[len(l.gramians)-1].RawMatrix().Data)
}

// costate is Q⁻¹(y − φ) at the end, or nil if Q is singular. It is zero for the coordinates that y lacks.
func (l *linearised) costate(y []float64) []float64 {
	var factor mat.Cholesky
	costate := make([]float64, l.dim)
	p := mat.NewVecDense(len(y), floats.SubTo(costate[:len(y)], y, l.end()[:len(y)]))
	if !factor.Factorize(l.gramian().SliceSym(0, len(y))) || factor.SolveVecTo(p, p) != nil || math.IsNaN(mat.Sum(p)) {
		return nil
	}
	return costate
}

// optimalPath is the cheapest path of the linearised system to y, which has this
// costate. Without a costate, the deviation from the flow grows evenly.
func (l *linearised) optimalPath(costate, y []float64) path {
	d := l.dim
	offsets := slices.Concat(make([]float64, d), floats.SubTo(make([]float64, d), y, l.end()))
	optimal := path{d, offsets, l.guide}.resampled(len(l.transitions))
	if costate == nil {
		return optimal
	}
	p := mat.NewVecDense(d, slices.Clone(costate))
	for k := len(l.transitions) - 1; k > 0; k-- {
		p.MulVec(l.transitions[k].T(), p)
		mat.NewVecDense(d, optimal.state(k)).MulVec(l.gramians[k], p)
	}
	return optimal
}
