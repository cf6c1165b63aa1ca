package solver

import "github.com/nsde/nsde/graph"

// Bridge is each path's log-weight on its way between two states, in a number of Euler steps: one
// more than the graph's loop takes. The mean weight estimates the density of that move without bias.
//
// It is Durham and Gallant's modified bridge. The proposal bends as the flow does, with a curvature
// that goes linearly from the flow's at one end to that at the other. Without that, the weights
// collapse where the drift bends a path more than the noise does.
func (d Dynamics) Bridge(from, to, steps *graph.Node) *graph.Node {
	g := d.Graph
	rootH := g.Sqrt(d.H)
	lastBend := d.bend(to)
	constant := g.Scale(0.5, lastBend)
	slope := g.Div(g.Sub(d.bend(from), lastBend), g.Scale(3, steps))

	step := func(state []*graph.Node, w *graph.Node) []*graph.Node {
		x := state[0]
		left := state[1]
		logWeight := state[2]
		f := d.Drift(x)
		root := d.Diffusion(x).Root()
		remaining := g.Shift(left, -1)
		share := g.Div(remaining, left)
		pull := g.Sub(g.Div(g.Sub(to, x), left), g.Mul(remaining, g.Add(constant, g.Mul(left, slope))))
		kick := g.Mul(g.Sqrt(share), w)
		// The noise with which an Euler step would have reached the proposed point.
		needed := g.Add(kick, g.Div(root.Solve(g.Sub(pull, g.Mul(d.H, f))), rootH))
		gain := g.Add(g.Sum(g.Sub(g.Square(w), g.Square(needed))), g.Scale(float64(graph.Width(x)), g.Log(share)))
		next := g.Add(x, pull, g.Mul(rootH, root.Times(kick)))
		return []*graph.Node{next, remaining, g.Add(logWeight, g.Scale(0.5, gain))}
	}
	end := g.Loop([]*graph.Node{from, steps, g.Constant(0)}, d.Equation.Dim, step)
	return g.Add(end[2], d.stepLaw(end[0]).LogDensity(to))
}

// bend is h² times the flow's acceleration at x.
func (d Dynamics) bend(x *graph.Node) *graph.Node {
	g := d.Graph
	f := d.Drift(x)
	return g.Mul(d.H, g.Sub(d.Drift(g.Add(x, g.Mul(d.H, f))), f))
}
