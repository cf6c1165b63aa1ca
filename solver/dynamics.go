// Package solver takes equations through time, as Gorgonia graphs. All of its SDEs are Itô equations.
package solver

import (
	"fmt"
	"math"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// Dynamics is an equation in a graph, with its covariates and its step size, which may differ
// from path to path. A step of size 0 changes nothing, so it can pad a sequence.
type Dynamics struct {
	Graph    *graph.Graph
	Equation model.Equation
	// Covariates may be nil.
	Covariates, H *graph.Node
	// Course, if set, gives the covariates at a share of the step. Otherwise they do not change.
	Course func(share float64) *graph.Node
}

// Later is the equation with its covariates at a share of the step.
func (d Dynamics) Later(share float64) Dynamics {
	if d.Course != nil {
		d.Covariates = d.Course(share)
	}
	return d
}

// Drift is f at x.
func (d Dynamics) Drift(x *graph.Node) *graph.Node {
	return d.Equation.Drift.At(d.Graph, x, d.Covariates)
}

// Diffusion is g at x.
func (d Dynamics) Diffusion(x *graph.Node) model.Diffusion {
	return d.Equation.Noise.At(d.Graph, x, d.Covariates)
}

func (d Dynamics) normals() int {
	if d.Equation.Noise == nil {
		return 0
	}
	return d.Equation.Noise.Normals(d.Equation.Dim)
}

// Solve is the state after the graph's loop has taken its steps of a scheme from x. Like the
// methods of [graph.Graph], it reports a mistake by a panic that [graph.Try] turns into an error.
func (d Dynamics) Solve(s Scheme, x *graph.Node) *graph.Node {
	if d.Equation.Noise != nil && !s.TakesNoise {
		panic(fmt.Errorf("the scheme %s cannot solve an equation with noise", s.Name))
	}
	return d.Graph.Loop([]*graph.Node{x}, d.normals(), func(state []*graph.Node, w *graph.Node) []*graph.Node {
		return []*graph.Node{s.Step(d, state[0], w)}
	})[0]
}

// Scheme is a way to take one step.
type Scheme struct {
	Name       string
	TakesNoise bool
	// Order is that of its error on an equation without noise.
	Order int
	// Step goes on from x. Its standard normals w are nil without noise.
	Step func(d Dynamics, x, w *graph.Node) *graph.Node
}

// Schemes are those that a setting can name.
var Schemes = []Scheme{Euler, Heun, RK4}

// SchemeNamed finds one of the [Schemes].
func SchemeNamed(name string) (Scheme, bool) {
	for _, s := range Schemes {
		if s.Name == name {
			return s, true
		}
	}
	return Scheme{}, false
}

// Grid divides a horizon into equal steps of at most dt. Steps are counted, not
// summed, so the last lands on the horizon; rounding never adds a sliver of a step.
func Grid(horizon, dt float64) (steps int, h float64) {
	steps = max(1, int(math.Ceil(horizon/dt*(1-1e-12))))
	return steps, horizon / float64(steps)
}
