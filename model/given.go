package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/graph"
)

// GivenDrift is a drift that the user wrote. With Scales, it works in the data's units.
type GivenDrift struct {
	Field  Field
	Scales *Scales
}

// At implements [Drift].
func (d GivenDrift) At(g *graph.Graph, x, covariates *graph.Node) *graph.Node {
	return d.Scales.apply(g, d.Field, x, covariates, 1, graph.Width(x))
}

// Bound implements [Drift]. Nothing is known of a given one.
func (GivenDrift) Bound(Weights) Bound { return Bound{} }

// GivenNoise is a diffusion that the user wrote, with the d entries of a diagonal g or all d² by
// rows. With Scales, it works in the data's units.
type GivenNoise struct {
	Field  Field
	Scales *Scales
}

// At implements [Noise].
func (n GivenNoise) At(g *graph.Graph, x, covariates *graph.Node) Diffusion {
	d := graph.Width(x)
	entries := n.Scales.apply(g, n.Field, x, covariates, 0.5, d, d*d)
	if graph.Width(entries) == d {
		return Diffusion{Graph: g, Diagonal: entries}
	}
	return Diffusion{Graph: g, Matrix: entries}
}

// Normals implements [Noise].
func (GivenNoise) Normals(dim int) int { return dim }

// apply runs a user's field, whose result must have one of the widths, and scales with time to
// the given power. Like the methods of [graph.Graph], it reports a mistake by a panic.
func (s *Scales) apply(g *graph.Graph, f Field, x, covariates *graph.Node, power float64, widths ...int) *graph.Node {
	d := graph.Width(x)
	if s != nil {
		x = g.Add(g.Constant(s.Centre...), g.Mul(g.Constant(s.Spread...), x))
	}
	out := f(g, g.Join(x, covariates))
	if !slices.Contains(widths, graph.Width(out)) {
		panic(fmt.Errorf("a custom field returned %d columns for a state of %d", graph.Width(out), d))
	}
	if s == nil {
		return out
	}
	var factors []float64
	for _, spread := range s.Spread {
		factor := math.Pow(s.TimeUnit, power) / spread
		factors = append(factors, slices.Repeat([]float64{factor}, graph.Width(out)/d)...)
	}
	return g.Mul(out, g.Constant(factors...))
}
