package solver

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// Euler is the Euler–Maruyama step x + h·f + √h·g·w.
var Euler = Scheme{Name: "euler", TakesNoise: true, Order: 1, Step: func(d Dynamics, x, w *graph.Node) *graph.Node {
	if w == nil {
		return d.moved(x)
	}
	return d.stepLaw(x).draw(w)
}}

// moved is x + h·f(x).
func (d Dynamics) moved(x *graph.Node) *graph.Node {
	return d.Graph.Add(x, d.Graph.Mul(d.H, d.Drift(x)))
}

// Gaussian is a law with the covariance Time·g·gᵀ.
type Gaussian struct {
	Mean, Time *graph.Node
	Noise      model.Diffusion
}

// stepLaw is the law of an Euler step from x.
func (d Dynamics) stepLaw(x *graph.Node) Gaussian { return Gaussian{d.moved(x), d.H, d.Diffusion(x)} }

func (n Gaussian) draw(w *graph.Node) *graph.Node {
	g := n.Noise.Graph
	return g.Add(n.Mean, g.Mul(g.RootOrZero(n.Time), n.Noise.Kick(w)))
}

// parts are those that differ from step to step.
func (n *Gaussian) parts() []**graph.Node {
	return present(&n.Mean, &n.Noise.Diagonal, &n.Noise.Matrix)
}

// LastStep is the law of one more Euler step after those of the graph's loop. The loop's state is the law of
// the coming step rather than a position, so the first law lies before it, where a row's paths share it.
func (d Dynamics) LastStep(x *graph.Node) Gaussian {
	first := d.stepLaw(x)
	step := func(state []*graph.Node, w *graph.Node) []*graph.Node {
		now := first
		assign(now.parts(), state)
		next := d.stepLaw(now.draw(w))
		return values(next.parts())
	}
	last := first
	assign(last.parts(), d.Graph.Loop(values(first.parts()), d.normals(), step))
	return last
}
