package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Action is the minimum action I_T(x, y) = min ½∫|u|² dt over the controls that steer
// ẋ = f(x) + L(x)·u from x to y, where L is the lower-triangular root of g·gᵀ.
type Action struct {
	// Lower ≤ I_T ≤ Action ≤ Upper. Action is that of the best path found, and Upper
	// that of the straight line, if the noise can follow it. Gramian is an estimate, exact for a linear system.
	Lower   float64 `json:"lower"`
	Gramian Figure  `json:"gramian"`
	Action  float64 `json:"action"`
	Upper   Figure  `json:"upper"`
	// Converged says that the search ended, and that a finer path changed the action by under 0.1%,
	// or by under 0.5% where the noise is singular or the end is not all given.
	Converged bool `json:"converged"`

	// Path has the state at each of Times, and Control has u midway between them.
	Times   []float64   `json:"times,omitempty"`
	Path    [][]float64 `json:"path,omitempty"`
	Control [][]float64 `json:"control,omitempty"`
}

const (
	refinement       = 1e-3
	descentTolerance = 2e-5
)

func (s *System) check(horizon float64, states ...[]float64) error {
	if !(horizon > 0) || math.IsInf(horizon, 0) {
		return errors.New("the horizon must be above 0")
	}
	if s.dim < 1 || s.dim > MaxDim {
		return fmt.Errorf("the dimension must be from 1 to %d", MaxDim)
	}
	for _, x := range states {
		if len(x) != s.dim || !Figure(floats.Sum(x)).Known() {
			return fmt.Errorf("a state needs %d finite value(s), not %v", s.dim, x)
		}
	}
	return nil
}

// reach is S_T = (e^{2MT} − 1)/(2M).
func reach(growth, horizon float64) float64 {
	if growth == 0 {
		return horizon
	}
	return math.Expm1(2*growth*horizon) / (2 * growth)
}

func (s *System) lowerBound(distance, horizon float64) float64 {
	if s.Lambda1 == 0 {
		return 0
	}
	return distance * distance / (2 * s.Lambda1 * reach(s.Growth, horizon))
}

// Action bounds and minimises the action from x to y.
func (s *System) Action(x, y []float64, horizon float64) (*Action, error) {
	if err := s.check(horizon, x, y); err != nil {
		return nil, err
	}
	l, err := s.linearise(x, horizon)
	if err != nil {
		return nil, err
	}
	singular, err := s.isSingular(slices.Concat(x, y))
	if err != nil {
		return nil, err
	}
	if singular || s.Hidden > 0 {
		return shooting{s, horizon, s.dim - s.Hidden}.solve(l, y)
	}
	search := descent{System: s, horizon: horizon, rule: searchRule}
	return search.solve(l, y, l.costate(y), floats.Distance(y, l.end(), 2))
}

// Surprise is [System.Action] to the cheapest y with ⟨alpha, y⟩ = target.
func (s *System) Surprise(x, alpha []float64, target, horizon float64) (*Action, error) {
	if err := s.check(horizon, x, alpha); err != nil {
		return nil, err
	}
	l, err := s.linearise(x, horizon)
	if err != nil {
		return nil, err
	}
	direction := mat.NewVecDense(s.dim, alpha)
	norm := floats.Norm(alpha, 2)
	miss := target - floats.Dot(alpha, l.end())
	variance := mat.Inner(direction, l.gramian(), direction)
	if !(variance > 0) {
		return nil, errSingular
	}
	costate := floats.ScaleTo(make([]float64, s.dim), miss/variance, alpha)
	var end mat.VecDense
	end.MulVec(l.gramian(), mat.NewVecDense(s.dim, costate))
	g := descent{s, horizon, searchRule, floats.ScaleTo(make([]float64, s.dim), 1/norm, alpha)}
	return g.solve(l, floats.AddTo(end.RawVector().Data, end.RawVector().Data, l.end()), costate, math.Abs(miss)/norm)
}

func (g descent) solve(l *linearised, y, costate []float64, distance float64) (*Action, error) {
	line := straight(l.flow[:g.dim], y)
	jacobians, err := g.driftJacobians(line.resampled(8).states)
	if err != nil {
		return nil, err
	}
	segments := 8
	needed := g.horizon * max(l.rate, g.steepest(jacobians)) / math.Sqrt(float64(g.dim))
	for float64(segments) < needed && 8*segments <= g.mostSegments() {
		segments *= 2
	}
	a := &Action{Lower: g.lowerBound(distance, g.horizon), Gramian: unknown}
	starts := g.starts(line.resampled(segments).guidedBy(l.guide))
	if costate != nil {
		a.Gramian = Figure((floats.Dot(costate, y) - floats.Dot(costate, l.end())) / 2)
	}
	starts = append(starts, l.optimalPath(costate, y).resampled(segments))

	best := starts[0]
	least := math.Inf(1)
	for _, start := range starts {
		p, action, _, err := g.minimise(start, 20*descentTolerance, 40)
		if err != nil {
			return nil, err
		}
		if action < least {
			best, least = p, action
		}
	}
	if best, a.Converged, err = g.refine(best, least); err != nil {
		return nil, err
	}

	// The grid of the guide nests within this one, so each segment is smooth.
	line = line.resampled(max(64, best.segments(), len(l.transitions)))
	best = best.resampled(line.segments())
	upper, errLine := g.steer(line, g.horizon, reportRule)
	found, errFound := g.steer(best, g.horizon, reportRule)
	a.Upper = Figure(upper.action)
	a.Action = min(found.action, upper.action)
	if upper.action < found.action {
		best = line
	}
	middle, errMiddle := g.steer(best, g.horizon, middleRule)
	if err := cmp.Or(errLine, errFound, errMiddle); err != nil {
		return nil, err
	}
	if math.IsInf(a.Action, 0) {
		return nil, errSingular
	}
	a.Times = floats.Span(make([]float64, best.segments()+1), 0, g.horizon)
	a.Path = slices.Collect(slices.Chunk(best.guidedBy(nil).states, g.dim))
	a.Control = slices.Collect(slices.Chunk(middle.controls, g.dim))
	return a, nil
}

// starts adds two bent paths to the straight one, which on an axis of symmetry feels
// no pull sideways.
func (g descent) starts(line path) []path {
	if g.dim == 1 {
		return []path{line}
	}
	rng := rand.New(rand.NewPCG(1, 1))
	along := make([]float64, g.dim)
	sideways := make([]float64, g.dim)
	ends := line.resampled(1).guidedBy(nil)
	floats.SubTo(along, ends.state(1), ends.state(0))
	for j := range sideways {
		sideways[j] = rng.NormFloat64()
	}
	length := floats.Norm(along, 2)
	floats.AddScaled(sideways, -floats.Dot(sideways, along)/max(length*length, 1e-300), along)
	floats.Scale(0.25*length/floats.Norm(sideways, 2), sideways)
	one := line.bent(sideways)
	floats.Scale(-1, sideways)
	return []path{line, one, line.bent(sideways)}
}

// refine halves the segments until the action settles. While it is far from that, each
// round also smooths the path; only a round that merely adds freedom can show the end.
func (g descent) refine(p path, action float64) (_ path, converged bool, err error) {
	for smoothing := false; 2*p.segments() <= g.mostSegments(); {
		coarser := action
		if smoothing {
			p, err = g.smooth(p)
		}
		if err == nil {
			p, action, converged, err = g.minimise(p.resampled(2*p.segments()), descentTolerance, 100)
		}
		change := math.Abs(coarser-action) - 1e-5
		if err != nil || !smoothing && change <= refinement*action {
			return p, converged, err
		}
		smoothing = change > 10*refinement*action
	}
	return p, false, nil
}

// smooth makes a path's states a new guide, which passes through them with the velocity
// f + L·u. A coordinate with little noise must follow its drift closely, and straight
// segments can do that only when there are thousands.
func (g descent) smooth(p path) (path, error) {
	d := g.dim
	n := p.segments()
	states := p.guidedBy(nil).states
	middle, errMiddle := g.steer(p, g.horizon, middleRule)
	velocities, roots, err := g.at(states)
	if err = cmp.Or(errMiddle, err); err != nil || math.IsInf(middle.action, 0) {
		return p, err
	}
	u := make([]float64, d)
	for k := range n + 1 {
		before := min(max(k-1, 0), n-2)
		share := float64(k-before) - 0.5
		floats.ScaleTo(u, 1-share, middle.controls[before*d:][:d])
		floats.AddScaled(u, share, middle.controls[(before+1)*d:][:d])
		roots.addTimes(k, velocities[k*d:], 1, u)
	}
	floats.Scale(g.horizon, velocities)
	return path{d, make([]float64, len(states)), &curve{states, velocities}}, nil
}
