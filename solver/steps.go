// Package solver builds step graphs from a drift and a diffusion, and whole
// rollouts from those. All of its SDEs are Itô equations.
package solver

import (
	"math"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

type node = *graph.Node

// dynamics is an equation with its step size, which may differ from path to path.
type dynamics struct {
	g         *graph.Graph
	drift     func(x node) node
	diffusion func(x node) model.Diffusion
	h         node
}

func dynamicsOf(g *graph.Graph, s *model.Spec, covariates, h node) dynamics {
	return dynamics{
		g:         g,
		drift:     func(x node) node { return s.DriftAt(g, x, covariates, 0) },
		diffusion: func(x node) model.Diffusion { return s.DiffusionAt(g, x, covariates) },
		h:         h,
	}
}

// moved is x + h·f(x): the Euler step of an ODE, and the mean of that of an SDE.
func (d dynamics) moved(x node) node { return d.g.Add(x, d.g.Mul(d.h, d.drift(x))) }

// euler is the Euler–Maruyama step x + h·f + √h·g·w.
func (d dynamics) euler(x, w node) node {
	return d.g.Add(d.moved(x), d.g.Mul(d.g.Sqrt(d.h), d.diffusion(x).Kick(w)))
}

func (d dynamics) rk4(x node) node {
	g, half := d.g, d.g.Scale(0.5, d.h)
	k1 := d.drift(x)
	k2 := d.drift(g.Add(x, g.Mul(half, k1)))
	k3 := d.drift(g.Add(x, g.Mul(half, k2)))
	k4 := d.drift(g.Add(x, g.Mul(d.h, k3)))
	return g.Add(x, g.Mul(g.Scale(1./6, d.h), g.Add(k1, g.Scale(2, g.Add(k2, k3)), k4)))
}

// loop repeats a step on one state.
func (d dynamics) loop(x node, noise int, step func(x, w node) node) node {
	return d.g.Loop([]node{x}, noise, func(state []node, w node) []node { return []node{step(state[0], w)} })[0]
}

// flow takes x through a model without noise.
func flow(g *graph.Graph, s *model.Spec, x, covariates, h node) node {
	d := dynamicsOf(g, s, covariates, h)
	if s.Kind == model.ResNet {
		for block := range s.Steps {
			d.drift = func(x node) node { return s.DriftAt(g, x, covariates, block) }
			x = d.moved(x)
		}
		return x
	}
	step := d.moved
	if s.Solver == model.RK4 {
		step = d.rk4
	}
	return d.loop(x, 0, func(x, _ node) node { return step(x) })
}

// Grid divides a horizon into equal steps of at most dt. Steps are counted, not
// summed, so the last lands on the horizon; rounding never adds a sliver of a step.
func Grid(horizon, dt float64) (steps int, h float64) {
	steps = max(1, int(math.Ceil(horizon/dt*(1-1e-12))))
	return steps, horizon / float64(steps)
}
