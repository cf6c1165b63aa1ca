package solver

import "github.com/nsde/nsde/graph"

// Heun is the trapezoidal Runge–Kutta method.
var Heun = Scheme{Name: "heun", Order: 2, Step: func(d Dynamics, x, _ *graph.Node) *graph.Node {
	g := d.Graph
	first := g.Mul(d.H, d.Drift(x))
	second := g.Mul(d.H, d.Later(1).Drift(g.Add(x, first)))
	return g.Add(x, g.Scale(0.5, g.Add(first, second)))
}}
