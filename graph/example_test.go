package graph_test

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
)

// A graph has a row for each path. Gorgonia's own machine can run it.
func ExampleGraph() {
	g := graph.New(tensor.Float64, 2, 1, new(graph.Layout))
	x := g.Placeholder(1)
	filled := g.Select(g.Present(x), x, g.Constant(-1))

	_ = gorgonia.Let(x, graph.NewTensor(tensor.Float64, 2, 1, []float64{3, math.NaN()}))
	_ = gorgonia.NewTapeMachine(g.Expr).RunAll()
	fmt.Println(graph.Numbers(filled.Value()))
	// Output: [3 -1]
}
