package analysis

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/model"
)

// shooting minimises the action where a path cannot be chosen at will, because some direction has no noise of its
// own, or where only the first coordinates of the end are given. It joins states at evenly spaced times, each
// pair by the cheapest control of the system linearised between them, and moves the states by Gauss–Newton.
type shooting struct {
	*System
	horizon float64
	// given counts the coordinates of the end that are fixed.
	given int
}

// shot is the controls that join a path's states.
type shot struct {
	// middles and controls are those at the middle of each segment.
	middles, controls []float64
	// A segment's miss is how far apart the flows from its two ends come there, times its whitening.
	misses     []float64
	whitenings []*mat.Dense
	// unreached is the part of the action that no control explains.
	action, unreached float64
}

// A direction counts as without noise below this share of the largest, and every direction is given at
// least leak of it.
const (
	singularShare = 0.03
	leak          = 1e-5
)

// isSingular reports whether the noise at any of some states leaves a direction all but out.
func (s *System) isSingular(states []float64) (bool, error) {
	_, roots, err := s.at(states)
	for state := 0; state < len(states)/s.dim && err == nil; state++ {
		pivots := make([]float64, s.dim)
		for i := range pivots {
			_, pivots[i] = roots.row(state, i)
		}
		if !(slices.Min(pivots) > singularShare*slices.Max(pivots)) {
			return true, nil
		}
	}
	return false, err
}

// flowed takes some states along the drift for a time, by one Runge–Kutta step.
func (s *System) flowed(states []float64, time float64) ([]float64, error) {
	next := slices.Clone(states)
	probe := slices.Clone(states)
	for stage, weight := range []float64{1, 2, 2, 1} {
		f, _, err := s.at(probe)
		if err != nil {
			return nil, err
		}
		floats.AddScaled(next, time*weight/6, f)
		floats.AddScaledTo(probe, states, time*[]float64{0.5, 0.5, 1, 0}[stage], f)
	}
	return next, nil
}

// carrier is e^(J·time) for a short time.
func carrier(jacobian *mat.Dense, time float64) *mat.Dense {
	d, _ := jacobian.Dims()
	identity := model.Identity(d, 1)
	sum := model.Identity(d, 1)
	var product mat.Dense
	for order := 3.0; order > 0; order-- {
		product.Mul(jacobian, sum)
		sum.Scale(time/order, &product)
		sum.Add(sum, identity)
	}
	return sum
}

func (g shooting) jacobian(all []float64, k int) *mat.Dense {
	return mat.NewDense(g.dim, g.dim, all[k*g.dim*g.dim:][:g.dim*g.dim])
}

func (g shooting) shoot(p path) (e shot, err error) {
	d := g.dim
	h := g.horizon / float64(p.segments())
	ahead, errAhead := g.flowed(p.states[:len(p.states)-d], h/2)
	behind, errBehind := g.flowed(p.states[d:], -h/2)
	if err := cmp.Or(errAhead, errBehind); err != nil {
		return e, err
	}
	e.middles = floats.AddTo(make([]float64, len(ahead)), ahead, behind)
	floats.Scale(0.5, e.middles)
	_, roots, errRoots := g.at(e.middles)
	jacobians, errJacobians := g.driftJacobians(e.middles)
	if err := cmp.Or(errRoots, errJacobians); err != nil {
		return e, err
	}
	nodes := gauss(3)
	for k := range p.segments() {
		root := roots.matrix(k)
		gramian := mat.NewSymDense(d, nil)
		var reached mat.Dense
		for q, share := range nodes.nodes {
			reached.Mul(carrier(g.jacobian(jacobians, k), (share-0.5)*h), root)
			gramian.SymRankK(gramian, h*nodes.weights[q], &reached)
		}
		floor := leak * leak * mat.Trace(gramian)
		for j := range d {
			gramian.SetSym(j, j, gramian.At(j, j)+floor)
		}
		var factor mat.Cholesky
		var inverse mat.TriDense
		if !factor.Factorize(gramian) {
			return shot{action: math.Inf(1)}, nil
		}
		_ = inverse.InverseTri(factor.RawU()) // it only warns of the condition
		var miss, costate, control mat.VecDense
		miss.MulVec(inverse.T(), mat.NewVecDense(d, floats.SubTo(behind[k*d:][:d], behind[k*d:][:d], ahead[k*d:][:d])))
		costate.MulVec(&inverse, &miss)
		control.MulVec(root.T(), &costate)
		e.whitenings = append(e.whitenings, mat.DenseCopyOf(inverse.T()))
		e.misses = append(e.misses, miss.RawVector().Data...)
		e.controls = append(e.controls, control.RawVector().Data...)
		e.action += mat.Dot(&miss, &miss) / 2
		e.unreached += floor * mat.Dot(&costate, &costate) / 2
	}
	if math.IsNaN(e.action) {
		e.action = math.Inf(1)
	}
	return e, nil
}

// normalEquations returns the Gauss–Newton matrix and the gradient, for all states but the first.
func (g shooting) normalEquations(p path, e shot) (normal blas64.SymmetricBand, gradient []float64, err error) {
	d := g.dim
	h := g.horizon / float64(p.segments())
	jacobians, err := g.jacobians(e.middles, e.controls)
	if err != nil {
		return normal, nil, err
	}
	sums := newNormalSums(p)
	slopes := mat.NewDense(d, 2*d, nil)
	for k, whitening := range e.whitenings {
		before := slopes.Slice(0, d, 0, d).(*mat.Dense)
		before.Mul(whitening, carrier(g.jacobian(jacobians, k), h/2))
		before.Scale(-1, before)
		slopes.Slice(0, d, d, 2*d).(*mat.Dense).Mul(whitening, carrier(g.jacobian(jacobians, k), -h/2))
		sums.add(k, slopes.RawMatrix(), e.misses[k*d:][:d])
	}
	const stiff = 1e12
	for i := len(p.states) - d; i < len(p.states)-d+g.given; i++ {
		sums.row(i)[0] *= stiff
		sums.gradient[i] = 0
	}
	normal, gradient = sums.equations(len(p.states) - d)
	return normal, gradient, nil
}

// minimise improves p until steps gain less than a share of the action.
func (g shooting) minimise(p path, tolerance float64, iterations int) (_ path, e shot, err error) {
	e, err = g.shoot(p)
	// The damping is a pull on each state, per unit of time, so that it does not grow with what holds a noiseless one.
	damping := 0.0
	for slow := 0; iterations > 0 && slow < 2 && err == nil && !math.IsInf(e.action, 0); iterations-- {
		normal, gradient, err := g.normalEquations(p, e)
		if err != nil {
			return p, e, err
		}
		before := e.action
		for tries := 0; tries < 8 && e.action == before; tries++ {
			trial, outcome, err := g.try(p, normal, gradient, damping)
			switch {
			case err != nil:
				return p, e, err
			case outcome.action < e.action:
				p, e = trial, outcome
				damping /= 4
			default:
				damping = max(8*damping, 0.01*min(e.action, 1e3))
			}
		}
		slow++
		if before-e.action > tolerance*e.action {
			slow = 0
		}
	}
	return p, e, err
}

// try takes a damped step. A direction without noise makes the valley narrow and bent, so
// a second step with the same matrix follows, back to its floor.
func (g shooting) try(p path, normal blas64.SymmetricBand, gradient []float64, damping float64) (path, shot, error) {
	normal.Data = slices.Clone(normal.Data)
	for i := range normal.N {
		normal.Data[i*normal.Stride] += damping / float64(p.segments())
	}
	factor, ok := lapack64.Pbtrf(normal)
	if !ok {
		return p, shot{action: math.Inf(1)}, nil
	}
	stepped := func(from path, gradient []float64) (path, shot, error) {
		step := slices.Clone(gradient)
		lapack64.Pbtrs(factor, general(step, len(step), 1))
		clear(step[len(step)-g.dim:][:g.given])
		to := from.clone()
		floats.Sub(to.states[g.dim:], step)
		e, err := g.shoot(to)
		return to, e, err
	}
	first, e, err := stepped(p, gradient)
	if err != nil || math.IsInf(e.action, 0) {
		return first, e, err
	}
	if _, gradient, err = g.normalEquations(first, e); err != nil {
		return first, e, err
	}
	second, corrected, err := stepped(first, gradient)
	if corrected.action < e.action {
		return second, corrected, err
	}
	return first, e, err
}

// solve searches from several starts, and then halves the segments until the action settles.
func (g shooting) solve(l *linearised, y []float64) (*Action, error) {
	const leastSegments, mostSegments, settled = 8, 1024, 5 * refinement
	line := straight(l.flow[:g.dim], y)
	jacobians, err := g.driftJacobians(line.resampled(leastSegments).states)
	if err != nil {
		return nil, err
	}
	rate := max(l.rate, g.steepest(jacobians))
	segments := leastSegments
	for float64(segments) < g.horizon*rate && 4*segments <= mostSegments {
		segments *= 2
	}
	a := &Action{
		Lower:   g.lowerBound(floats.Distance(y[:g.given], l.end()[:g.given], 2), g.horizon),
		Gramian: unknown,
		Upper:   unknown,
	}
	starts := descent{System: g.System}.starts(line.resampled(segments))
	if costate := l.costate(y[:g.given]); costate != nil {
		a.Gramian = Figure((floats.Dot(costate, y) - floats.Dot(costate, l.end())) / 2)
		optimal := l.optimalPath(costate, y).resampled(segments).guidedBy(nil)
		copy(optimal.state(segments), y)
		starts = append(starts, optimal)
	}
	var best path
	e := shot{action: math.Inf(1)}
	for _, start := range starts {
		p, own, err := g.minimise(start, 50*descentTolerance, 30)
		if err != nil {
			return nil, err
		}
		if own.action < e.action {
			best, e = p, own
		}
	}
	for !a.Converged && !math.IsInf(e.action, 0) && 2*best.segments() <= mostSegments {
		coarser := e.action
		if best, e, err = g.minimise(best.resampled(2*best.segments()), 5*descentTolerance, 40); err != nil {
			return nil, err
		}
		a.Converged = math.Abs(coarser-e.action) <= settled*e.action+1e-5
	}
	if math.IsInf(e.action, 0) || e.unreached > e.action/2+1 {
		return nil, errSingular
	}
	upper, err := g.steer(line.resampled(max(64, best.segments())), g.horizon, reportRule)
	a.Action = min(e.action, upper.action)
	// A line that costs this much more leans on a noise that is not really there.
	const infeasible = 100
	if upper.action <= infeasible*max(e.action, 1) {
		a.Upper = Figure(upper.action)
	}
	a.Times = floats.Span(make([]float64, best.segments()+1), 0, g.horizon)
	a.Path = slices.Collect(slices.Chunk(best.states, g.dim))
	a.Control = slices.Collect(slices.Chunk(e.controls, g.dim))
	return a, err
}
