// Package solver builds step graphs from a drift and a diffusion, and whole
// rollouts from those. All of its SDEs are Itô equations.
package solver

import (
	"math"
	"slices"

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
func (d dynamics) euler(x, w node) node { return d.step(x).draw(d.g, w) }

// gaussian has the covariance time·a.
type gaussian struct {
	mean, time node
	noise      model.Diffusion
}

// step is the law of an Euler–Maruyama step from x.
func (d dynamics) step(x node) gaussian { return gaussian{d.moved(x), d.h, d.diffusion(x)} }

func (n gaussian) draw(g *graph.Graph, w node) node {
	return g.Add(n.mean, g.Mul(g.Sqrt(n.time), n.noise.Kick(w)))
}

// lastStep is the law of the step after the loop. The loop's state is the law of the coming
// step rather than a position, so the first law lies before it, where a row's paths share it.
func (d dynamics) lastStep(x node, noise int) gaussian {
	law := d.step(x)
	parts := func(n *gaussian) []*node {
		return slices.DeleteFunc([]*node{&n.mean, &n.noise.Diagonal, &n.noise.Matrix}, func(part *node) bool { return *part == nil })
	}
	pack := func(n gaussian) (state []node) {
		for _, part := range parts(&n) {
			state = append(state, *part)
		}
		return state
	}
	unpack := func(state []node) gaussian {
		n := law
		for i, part := range parts(&n) {
			*part = state[i]
		}
		return n
	}
	return unpack(d.g.Loop(pack(law), noise, func(state []node, w node) []node { return pack(d.step(unpack(state).draw(d.g, w))) }))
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
