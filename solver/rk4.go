package solver

import "github.com/nsde/nsde/graph"

// RK4 is the classical Runge–Kutta method.
var RK4 = Scheme{Name: "rk4", Order: 4, Step: func(d Dynamics, x, _ *graph.Node) *graph.Node {
	g := d.Graph
	half := g.Scale(0.5, d.H)
	k1 := d.Drift(x)
	middle := d.Later(0.5)
	k2 := middle.Drift(g.Add(x, g.Mul(half, k1)))
	k3 := middle.Drift(g.Add(x, g.Mul(half, k2)))
	k4 := d.Later(1).Drift(g.Add(x, g.Mul(d.H, k3)))
	return g.Add(x, g.Mul(g.Scale(1./6, d.H), g.Add(k1, g.Scale(2, g.Add(k2, k3)), k4)))
}}
