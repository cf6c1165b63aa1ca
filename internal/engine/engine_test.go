package engine

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

type node = *graph.Node

var must = gorgonia.Must

func compile(t *testing.T, r graph.Rollout) *Compiled {
	t.Helper()
	c, err := Compile(r, new(graph.Layout))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func normals[T kernel.Float](n int) []T {
	rng := rand.New(rand.NewPCG(uint64(n), 1))
	v := make([]T, n)
	for i := range v {
		v[i] = T(rng.NormFloat64())
	}
	return v
}

func near[T kernel.Float](t *testing.T, what string, got, want []T, tolerance float64) {
	t.Helper()
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance*max(1, math.Abs(float64(want[i])))) {
			t.Fatalf("%s[%d] = %v, want %v", what, i, got[i], want[i])
		}
	}
}

// results are the output and both gradients, joined.
func results[T kernel.Float](t *testing.T, c *Compiled, e Engine[T], b Batch[T]) []T {
	t.Helper()
	weights := graph.Convert[T](c.Layout.Initial(1))
	lanes := len(b.Inputs) / c.Rollout.Inputs * b.Paths
	out := make([]T, lanes*c.Outputs)
	weightGrad := make([]T, len(weights))
	inputGrad := make([]T, lanes*c.Rollout.Inputs)
	if err := e.Forward(weights, b, out); err != nil {
		t.Fatal(err)
	}
	if err := e.Pullback(weights, b, normals[T](len(out)), weightGrad, inputGrad); err != nil {
		t.Fatal(err)
	}
	return slices.Concat(out, weightGrad, inputGrad)
}

func open[T kernel.Float](t *testing.T, c *Compiled, o Options) Engine[T] {
	t.Helper()
	e, err := New[T](c, o)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func weight(g *graph.Graph, name string, rows, columns int) node {
	return g.Parameter(name, rows, columns, graph.Init{Spread: 0.5})
}

// This pins how Gorgonia names its operations, and checks the rule of each.
func TestOperationsAgreeWithGorgonia(t *testing.T) {
	two := func() node { return gorgonia.NewConstant(2.0) }
	operations := map[string]func(g *graph.Graph, x node) node{
		"bias": func(g *graph.Graph, x node) node {
			return must(gorgonia.BroadcastAdd(x, weight(g, "b", 1, 3), nil, []byte{0}))
		},
		"column": func(g *graph.Graph, x node) node {
			return must(gorgonia.BroadcastHadamardProd(x, g.Sum(x), nil, []byte{1}))
		},
		"slice":  func(_ *graph.Graph, x node) node { return must(gorgonia.Slice(x, nil, gorgonia.S(1, 3))) },
		"concat": func(g *graph.Graph, x node) node { return must(gorgonia.Concat(1, x, g.Tanh(x))) },
		"sum": func(_ *graph.Graph, x node) node {
			return must(gorgonia.Reshape(must(gorgonia.Sum(x, 1)), []int{x.Shape()[0], 1}))
		},
		"2-x":      func(_ *graph.Graph, x node) node { return must(gorgonia.Sub(two(), x)) },
		"x-2":      func(_ *graph.Graph, x node) node { return must(gorgonia.Sub(x, two())) },
		"2x":       func(_ *graph.Graph, x node) node { return must(gorgonia.Mul(two(), x)) },
		"x/2":      func(_ *graph.Graph, x node) node { return must(gorgonia.Div(x, two())) },
		"x/y":      func(g *graph.Graph, x node) node { return g.Div(x, g.Exp(x)) },
		"x^2":      func(g *graph.Graph, x node) node { return must(gorgonia.Pow(g.Exp(x), two())) },
		"log":      func(g *graph.Graph, x node) node { return g.Log(g.Sigmoid(x)) },
		"sqrt":     func(g *graph.Graph, x node) node { return g.Sqrt(g.Sigmoid(x)) },
		"silu":     (*graph.Graph).SiLU,
		"select":   func(g *graph.Graph, x node) node { return g.Select(g.Sum(x), g.Sin(x), g.RootOrZero(x)) },
		"erf":      (*graph.Graph).Erf,
		"clamp":    func(g *graph.Graph, x node) node { return g.Clamp(x, -0.5, 0.3) },
		"constant": func(g *graph.Graph, x node) node { return g.Mul(x, g.Constant(1, 2, 3)) },
		"matvec":   func(g *graph.Graph, x node) node { return g.MatVec(g.Join(x, g.Sin(x)), x) },
		"transposed": func(g *graph.Graph, x node) node {
			return g.MatMul(g.MatMul(x, g.Transpose(weight(g, "v", 5, 3))),
				must(gorgonia.Transpose(weight(g, "u", 2, 5))))
		},
	}
	for name, op := range map[string]func(node) (node, error){
		"neg": gorgonia.Neg, "square": gorgonia.Square, "cube": gorgonia.Cube, "inverse": gorgonia.Inverse,
		"abs": gorgonia.Abs,
		"cos": gorgonia.Cos, "softplus": gorgonia.Softplus, "rectify": gorgonia.Rectify,
	} {
		operations[name] = func(_ *graph.Graph, x node) node { return must(op(x)) }
	}
	for name, op := range operations {
		t.Run(name, func(t *testing.T) {
			c := compile(t, graph.Rollout{Inputs: 2, Body: func(g *graph.Graph, x node) node {
				return op(g, g.MatMul(x, weight(g, "w", 2, 3)))
			}})
			if c.Unsupported != nil {
				t.Fatal(c.Unsupported)
			}
			b := Batch[float64]{Inputs: normals[float64](2 * 5), Paths: 1}
			near(t, "result", results(t, c, open[float64](t, c, Options{}), b),
				results(t, c, open[float64](t, c, Options{Backend: Gorgonia}), b), 1e-9)
		})
	}
}

func TestUnsupportedOperationRunsOnGorgonia(t *testing.T) {
	c := compile(t, graph.Rollout{Inputs: 1, Body: func(_ *graph.Graph, x node) node {
		return must(gorgonia.Expm1(x))
	}})
	if c.Unsupported == nil || !strings.Contains(c.Unsupported.Error(), "expm1") {
		t.Fatalf("the notice is %v", c.Unsupported)
	}
	out := make([]float64, 3)
	if err := open[float64](t, c, Options{}).Forward(nil,
		Batch[float64]{Inputs: []float64{0, 1, 2}, Paths: 1}, out); err != nil {
		t.Fatal(err)
	}
	near(t, "output", out, []float64{0, math.E - 1, math.E*math.E - 1}, 1e-12)
}

// tangled has states that swap, one that no weight reaches, and a value that every step shares.
var tangled = graph.Rollout{
	Inputs: 3,
	Body: func(g *graph.Graph, input node) node {
		shared := g.Tanh(g.MatMul(input, weight(g, "shared", 3, 3)))
		end := g.Loop([]node{input, shared, g.Constant(1)}, 3, func(s []node, noise node) []node {
			moved := g.Tanh(g.Add(g.MatMul(s[0], weight(g, "w", 3, 3)), g.Broadcast(weight(g, "b", 1, 3))))
			return []node{s[1], g.Add(g.Div(moved, s[2]), g.Mul(shared, noise)), g.Shift(s[2], 1)}
		})
		return g.Join(g.Sum(end[0]), g.Mul(end[1], shared))
	},
	Loss: func(g *graph.Graph, out node) node {
		return g.Sum(g.Add(g.LogMeanExp(out), g.Mul(out, g.Mix(g.Tanh(out), graph.Mix{Kind: graph.Roll, By: 1}))))
	},
}

func scored[T kernel.Float](t *testing.T, c *Compiled, e Engine[T], b Batch[T]) []T {
	t.Helper()
	grad := make([]T, c.Layout.Size)
	loss, err := e.Loss(graph.Convert[T](c.Layout.Initial(1)), b, grad)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(results(t, c, e, b), grad, []T{T(loss)})
}

func TestLoopAgreesWithGorgonia(t *testing.T) {
	c := compile(t, tangled)
	for _, size := range [][3]int{{1, 1, 1}, {7, 3, 5}, {5, 33, 2}, {2, 150, 3}, {70, 2, 0}} {
		b := Batch[float64]{Inputs: normals[float64](3 * size[0]), Paths: size[1], Steps: size[2], Key: 9}
		near(t, "result", scored(t, c, open[float64](t, c, Options{}), b),
			scored(t, c, open[float64](t, c, Options{Backend: Gorgonia}), b), 1e-9)
	}
}

func TestKernelSetsAgree(t *testing.T) {
	c := compile(t, tangled)
	b := Batch[float32]{Inputs: normals[float32](3 * 21), Paths: 5, Steps: 4, Key: 9}
	want := scored(t, c, open[float32](t, c, Options{Backend: Gorgonia}), b)
	for _, set := range kernel.Sets[float32]() {
		near(t, set.Name, scored(t, c, newTiled(c, set, 2), b), want, 2e-4)
	}
}

// broad has layers that are worth packing, and a first step that the paths of a row share.
var broad = graph.Rollout{Inputs: 17, Loss: (*graph.Graph).Sum, Body: func(g *graph.Graph, x node) node {
	layer := func(name string, x node, outputs int) node {
		return g.Tanh(g.MatMul(x, g.Parameter(name, graph.Width(x), outputs, graph.Init{Spread: 0.1})))
	}
	field := func(x node) node { return layer("c", layer("b", layer("a", x, 50), 67), 17) }
	return g.Loop([]node{field(x)}, 17, func(s []node, noise node) []node {
		return []node{field(g.Add(s[0], noise))}
	})[0]
}}

func TestBroadLayersAgreeWithGorgonia(t *testing.T) {
	c := compile(t, broad)
	b := Batch[float32]{Inputs: normals[float32](17 * 7), Paths: 22, Steps: 4, Key: 9}
	near(t, "result", scored(t, c, open[float32](t, c, Options{}), b),
		scored(t, c, open[float32](t, c, Options{Backend: Gorgonia}), b), 2e-4)
}

func TestRowDoesNotDependOnOtherRowsOrEarlierCalls(t *testing.T) {
	const rows = 9
	c := compile(t, broad)
	inputs := normals[float32](17 * rows)
	used := open[float32](t, c, Options{Threads: 1})
	weights := c.Layout.Initial(1)
	forward := func(e Engine[float32], b Batch[float32]) []float32 {
		out := make([]float32, len(b.Inputs)*b.Paths)
		if err := e.Forward(weights, b, out); err != nil {
			t.Fatal(err)
		}
		return out
	}
	for _, size := range [][4]int{
		{16, 7, 0, 1}, {16, 7, 0, 2}, {16, 9, 0, 2}, {16, 7, 5, 2}, {3, 2, 0, 1}, {24, 5, 0, 1},
	} {
		b := Batch[float32]{
			Inputs: inputs,
			Paths:  size[0],
			Steps:  size[1],
			Shared: IDs(size[2], size[0]),
			Key:    uint64(size[3]),
		}
		all := forward(used, b)
		for row := range rows {
			b.Inputs = inputs[17*row:][:17]
			if alone := forward(open[float32](t, c, Options{}), b); !slices.Equal(alone,
				all[row*len(alone):][:len(alone)]) {
				t.Errorf("%v: row %d differs when it is alone", size, row)
			}
		}
	}
}

func TestThreadsAndRecomputationKeepTheBits(t *testing.T) {
	c := compile(t, tangled)
	set := kernel.Sets[float32]()[0]
	b := Batch[float32]{Inputs: normals[float32](3 * 301), Paths: 6, Steps: 11, Key: 9}
	want := scored(t, c, newTiled(c, set, 1), b)
	for _, threads := range []int{2, 8} {
		for _, budget := range []int{1, 3000, tapeBudget} {
			e := newTiled(c, set, threads)
			e.budget = budget
			if !slices.Equal(scored(t, c, e, b), want) {
				t.Errorf("%d threads and a tape of %d numbers changed the result", threads, budget)
			}
		}
	}
}

func TestLongHorizonKeepsStatesOnly(t *testing.T) {
	const hidden, steps = 256, 10_000
	c := compile(t, graph.Rollout{Inputs: 2, Loss: (*graph.Graph).Sum, Body: func(g *graph.Graph, x node) node {
		return g.Loop([]node{x}, 0, func(s []node, _ node) []node {
			return []node{
				g.Add(s[0],
					g.Scale(1e-4,
						g.MatMul(g.Tanh(g.MatMul(s[0], weight(g, "in", 2, hidden))), weight(g, "out", hidden, 2)))),
			}
		})[0]
	}})
	e := newTiled(c, kernel.Sets[float32]()[0], 1)
	if _, err := e.Loss(c.Layout.Initial(1), Batch[float32]{Inputs: []float32{1, 2}, Paths: 1, Steps: steps},
		make([]float32, c.Layout.Size)); err != nil {
		t.Fatal(err)
	}
	if used := len(e.workers[0].tiles[0].memory); used > tapeBudget+2*steps*kernel.Vector {
		t.Errorf("a tile holds %d numbers", used)
	}
}

func TestIdleWorkersEnd(t *testing.T) {
	c := newCrew(4)
	c.run(100, func(int, int) {})
	for h := range c.awake {
		for start := time.Now(); c.awake[h].Load(); time.Sleep(time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatal("a helper still looks for work")
			}
		}
	}
}

func TestHotLoopDoesNotAllocate(t *testing.T) {
	c := compile(t, tangled)
	e := open[float32](t, c, Options{Threads: 1})
	weights := c.Layout.Initial(1)
	grad := make([]float32, c.Layout.Size)
	b := Batch[float32]{Inputs: normals[float32](3 * 100), Paths: 4, Steps: 8}
	if allocations := testing.AllocsPerRun(20, func() { _, _ = e.Loss(weights, b, grad) }); allocations != 0 {
		t.Errorf("%v allocations per call", allocations)
	}
}
