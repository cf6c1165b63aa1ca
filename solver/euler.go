package solver

import (
	"math"
	"slices"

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

// LogDensity is the logarithm of the law's density at a point.
func (n Gaussian) LogDensity(at *graph.Node) *graph.Node {
	g := n.Noise.Graph
	root := n.Noise.Root()
	distance := g.Div(g.Sum(g.Square(root.Solve(g.Sub(at, n.Mean)))), n.Time)
	volume := g.Scale(float64(graph.Width(at)), g.Log(g.Scale(2*math.Pi, n.Time)))
	return g.Scale(-0.5, g.Add(distance, root.LogDet(), volume))
}

// parts are those that differ from step to step.
func (n *Gaussian) parts() []**graph.Node {
	all := []**graph.Node{&n.Mean, &n.Noise.Diagonal, &n.Noise.Matrix}
	return slices.DeleteFunc(all, func(part **graph.Node) bool { return *part == nil })
}

// LastStep is the law of one more Euler step after those of the graph's loop. The loop's state is the law of
// the coming step rather than a position, so the first law lies before it, where a row's paths share it.
func (d Dynamics) LastStep(x *graph.Node) Gaussian {
	first := d.stepLaw(x)
	pack := func(n Gaussian) (state []*graph.Node) {
		for _, part := range n.parts() {
			state = append(state, *part)
		}
		return state
	}
	unpack := func(state []*graph.Node) Gaussian {
		n := first
		for i, part := range n.parts() {
			*part = state[i]
		}
		return n
	}
	step := func(state []*graph.Node, w *graph.Node) []*graph.Node { return pack(d.stepLaw(unpack(state).draw(w))) }
	return unpack(d.Graph.Loop(pack(first), d.normals(), step))
}
