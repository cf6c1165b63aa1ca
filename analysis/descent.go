package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// descent minimises the action over a path's inner states, by damped Gauss–Newton.
// The normal matrix is block tridiagonal, so an iteration costs O(segments·d³).
type descent struct {
	*System
	horizon float64
	rule    rule
	// plane, if set, is a unit vector. The end may then move at right angles to it.
	plane []float64
}

// normalEquations returns the Gauss–Newton matrix and the gradient, for all states but the first.
func (g descent) normalEquations(p path, e steering) (normal blas64.SymmetricBand, gradient []float64, err error) {
	d := g.dim
	h := g.horizon / float64(p.segments())
	nodes := len(g.rule.nodes)
	jacobians, err := g.jacobians(e.points, e.controls)
	if err != nil {
		return normal, nil, err
	}
	sums := newNormalSums(p)
	// slopes is the derivative of one segment's weighted controls by its two ends.
	slopes := general(make([]float64, nodes*2*d*d), nodes*d, 2*d)
	weighted := make([]float64, nodes*d)
	for k := range p.segments() {
		for q, share := range g.rule.nodes {
			point := k*nodes + q
			root := math.Sqrt(h * g.rule.weights[q])
			rows := slopes.Data[q*2*d*d:][:2*d*d]
			for i := range d {
				row := rows[i*2*d:][:2*d]
				jacobian := jacobians[(point*d+i)*d:][:d]
				floats.ScaleTo(row[:d], -root*(1-share), jacobian)
				floats.ScaleTo(row[d:], -root*share, jacobian)
				row[i], row[d+i] = row[i]-root/h, row[d+i]+root/h
			}
			e.roots.solve(point, rows)
			floats.ScaleTo(weighted[q*d:][:d], root, e.controls[point*d:][:d])
		}
		sums.add(k, slopes, weighted)
	}

	free := (p.segments() - 1) * d
	if g.plane != nil { // a stiff spring holds the end on its plane
		last := sums.row(free + d)
		stiffness := 1e6 * floats.Max(last)
		for i, entry := range g.plane {
			floats.AddScaled(last[i*2*d:][:d-i], stiffness*entry, g.plane[i:])
		}
		free += d
	}
	normal, gradient = sums.equations(free)
	return normal, gradient, nil
}

// minimise improves p until a step gains less than a share of the action.
func (g descent) minimise(
	p path, tolerance float64, iterations int,
) (best path, action float64, converged bool, err error) {
	e, err := g.steer(p, g.horizon, g.rule)
	damping := 0.0
	for ; iterations > 0 && err == nil && !math.IsInf(e.action, 0); iterations-- {
		normal, gradient, err := g.normalEquations(p, e)
		if err != nil {
			return p, 0, false, err
		}
		for tries := 0; ; tries++ {
			step := g.step(normal, gradient, damping)
			promised := floats.Dot(step, gradient) / 2
			if tries > 12 || damping == 0 && promised > 0 && promised <= tolerance*e.action || e.action < 1e-12 {
				// It has also converged if no step improves on rounding.
				return p, e.action, promised > 0 || e.action < 1e-12 || floats.Norm(gradient, 2) == 0, nil
			}
			trial, outcome, err := g.search(p, step, e.action)
			if err != nil {
				return p, 0, false, err
			}
			if gain := e.action - outcome.action; gain > 0 {
				p, e = trial, outcome
				if gain <= tolerance*e.action+1e-12 {
					return p, e.action, true, nil
				}
				damping /= 10
				if damping < 1e-7 {
					damping = 0
				}
				break
			}
			damping = max(1e-4, 10*damping)
		}
	}
	return p, e.action, false, err
}

// step solves the damped normal equations. It is zero if they are singular.
func (g descent) step(normal blas64.SymmetricBand, gradient []float64, damping float64) []float64 {
	normal.Data = slices.Clone(normal.Data)
	for i := range normal.N {
		at := min(i, (normal.N/g.dim-2)*g.dim+i%g.dim) // the spring must not damp the end
		normal.Data[i*normal.Stride] += damping * normal.Data[max(at, 0)*normal.Stride]
	}
	step := slices.Clone(gradient)
	factor, ok := lapack64.Pbtrf(normal)
	if !ok {
		return make([]float64, len(step))
	}
	lapack64.Pbtrs(factor, general(step, len(step), 1))
	if g.plane != nil {
		end := step[len(step)-g.dim:]
		floats.AddScaled(end, -floats.Dot(end, g.plane), g.plane)
	}
	return step
}

// search tries a step, and longer or shorter ones. With large controls, Gauss–Newton
// misjudges the curvature, but evaluating a path is cheap beside linearising it.
func (g descent) search(p path, step []float64, current float64) (best path, outcome steering, err error) {
	outcome.action = math.Inf(1)
	for length, factor := 1.0, 2.0; length > 0.1 && length < 10; length *= factor {
		trial := p.clone()
		floats.AddScaled(trial.states[p.dim:][:len(step)], -length, step)
		e, err := g.steer(trial, g.horizon, g.rule)
		if err != nil || e.action >= outcome.action && outcome.action < current {
			return best, outcome, err
		}
		best, outcome = trial, e
		if length == 1 && e.action >= current {
			factor = 0.5
		}
	}
	return best, outcome, nil
}
