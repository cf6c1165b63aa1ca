package model_test

import (
	"fmt"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// The bounds of a noise follow from its graph.
func ExampleEquation_NoiseBounds() {
	noise := func(g *graph.Graph, x *graph.Node) *graph.Node { return g.Shift(g.Sigmoid(x), 1) }
	equation := model.Equation{Dim: 1, Noise: model.GivenNoise{Field: noise}}
	low, high := equation.NoiseBounds(model.Weights{Layout: new(graph.Layout)})
	fmt.Printf("%.0f ≤ g² ≤ %.0f\n", low, high)
	// Output: 1 ≤ g² ≤ 4
}
