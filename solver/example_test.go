package solver_test

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/solver"
)

// An SDE layer inside a larger Gorgonia graph: dX = −k·X dt + 0.1 dW, with k a weight.
func ExampleLayer_Apply() {
	layer, _ := solver.NewLayer(solver.SDE{
		Dim: 1, Horizon: 1, Steps: 100,
		Drift: func(g *graph.Graph, x *graph.Node) *graph.Node {
			return g.Scale(-1, g.MatMul(x, g.Parameter("k", 1, 1, graph.Init{Mean: []float64{1}})))
		},
		Diffusion: func(g *graph.Graph, _ *graph.Node) *graph.Node { return g.Constant(0.1) },
	})

	g := gorgonia.NewGraph()
	x := gorgonia.NewMatrix(g, tensor.Float64, gorgonia.WithShape(1000, 1), gorgonia.WithName("x"),
		gorgonia.WithInit(gorgonia.Ones()))
	weights := gorgonia.NodeFromAny(g, layer.InitialWeights(0), gorgonia.WithName("weights"))
	mean := gorgonia.Must(gorgonia.Mean(gorgonia.Must(layer.Apply(x, weights))))
	grads, _ := gorgonia.Grad(mean, weights)
	_ = gorgonia.NewTapeMachine(g).RunAll()

	fmt.Printf("mean %.1f, derivative by k %.1f\n", mean.Value().Data(), graph.Numbers(grads[0].Value())[0])
	// Output: mean 0.4, derivative by k -0.4
}

// A scheme of your own: Heun's method, on dX = −X dt.
func ExampleScheme() {
	heun := solver.Scheme{Name: "heun", Order: 2}
	heun.Step = func(d solver.Dynamics, x, _ *graph.Node) *graph.Node {
		g := d.Graph
		first := g.Mul(d.H, d.Drift(x))
		second := g.Mul(d.H, d.Drift(g.Add(x, first)))
		return g.Add(x, g.Scale(0.5, g.Add(first, second)))
	}
	decay := func(g *graph.Graph, x *graph.Node) *graph.Node { return g.Scale(-1, x) }
	layer, _ := solver.NewLayer(solver.SDE{Dim: 1, Drift: decay, Horizon: 1, Steps: 20, Scheme: heun})
	ends, _ := layer.Solve(nil, []float64{1})
	fmt.Printf("%.3f\n", ends[0])
	// Output: 0.368
}
