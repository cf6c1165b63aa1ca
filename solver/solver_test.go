package solver

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
)

type node = *graph.Node

func times(a float64) model.Field { return func(g *graph.Graph, x node) node { return g.Scale(a, x) } }

func solve(t *testing.T, e SDE, start []float64, paths int) []float64 {
	t.Helper()
	l, err := NewLayer(e)
	if err != nil {
		t.Fatal(err)
	}
	ends, err := l.Solve(nil, slices.Repeat(start, paths))
	if err != nil {
		t.Fatal(err)
	}
	return ends
}

// Geometric Brownian motion is solved beside its own W, which gives the exact solution on the same path.
func TestOrdersOfConvergence(t *testing.T) {
	const mu, sigma, paths = 0.5, 1.0, 20_000
	var logSteps, weak, strong []float64
	for _, steps := range []int{8, 16, 32, 64} {
		gbm := func(sigma float64) (misses []float64) {
			ends := solve(t, SDE{
				Dim: 2, Horizon: 1, Steps: steps,
				Drift: func(g *graph.Graph, x node) node { return g.Mul(x, g.Constant(mu, 0)) },
				Diffusion: func(g *graph.Graph, x node) node {
					return g.Join(g.Scale(sigma, g.Columns(x, 0, 1)), g.Constant(0, 1, 0))
				},
			}, []float64{1, 0}, paths)
			for end := range slices.Chunk(ends, 2) {
				misses = append(misses, end[0]-math.Exp(mu-sigma*sigma/2+sigma*end[1]))
			}
			return misses
		}
		logSteps = append(logSteps, math.Log(float64(steps)))
		weak = append(weak, math.Log(math.Abs(stat.Mean(gbm(0.2), nil))))
		strong = append(strong, math.Log(floats.Norm(gbm(sigma), 1)))
	}
	_, weakSlope := stat.LinearRegression(logSteps, weak, nil, false)
	_, strongSlope := stat.LinearRegression(logSteps, strong, nil, false)
	if math.Abs(weakSlope+1) > 0.08 || math.Abs(strongSlope+0.5) > 0.05 {
		t.Errorf("weak order %.3f, strong order %.3f", -weakSlope, -strongSlope)
	}
}

func TestGridAddsNoSliverOfAStep(t *testing.T) {
	for _, c := range []struct {
		horizon, dt float64
		steps       int
	}{{1, 0.1, 10}, {0.07, 0.01, 7}, {1, 0.3, 4}, {1e-11, 1e-14, 1000}} {
		if steps, h := Grid(c.horizon, c.dt); steps != c.steps || float64(steps)*h != c.horizon {
			t.Errorf("Grid(%v, %v) = %d steps of %v", c.horizon, c.dt, steps, h)
		}
	}
}

func TestTimeScaleDoesNotMatter(t *testing.T) {
	for _, tau := range []float64{1e-11, 1, 1e9} {
		if end := solve(t, SDE{
			Dim:     1,
			Drift:   times(-1 / tau),
			Horizon: tau,
			Steps:   1000,
		}, []float64{1}, 1)[0]; math.Abs(end-0.367695) > 1e-6 {
			t.Errorf("τ = %g ends at %v", tau, end)
		}
	}
}

func TestCalculusIsIto(t *testing.T) {
	ends := solve(t, SDE{Dim: 1, Drift: times(0), Diffusion: times(0.5), Horizon: 1, Steps: 100}, []float64{1}, 100_000)
	if mean := stat.Mean(ends, nil); math.Abs(mean-1) > 0.01 {
		t.Errorf("the mean is %v; Stratonovich would give 1.133", mean)
	}
}

// over is a rollout of an equation with a step size, whose input is the state.
func over(e model.Equation, h float64, body func(d Dynamics, x node) node) graph.Rollout {
	return graph.Rollout{Inputs: e.Dim, Body: func(g *graph.Graph, x node) node {
		return body(Dynamics{Graph: g, Equation: e, H: g.Constant(h)}, x)
	}}
}

func neural(dim int, noise string) model.Equation {
	net := model.MLP{Width: 5, Depth: 1, Activation: model.Tanh}
	spec := model.Spec{Noise: noise, Diffusion: net, Sigma: model.Sigma{Min: 0.1, Max: 3, Start: 1}}
	return model.Equation{Dim: dim, Drift: model.Network{MLP: net, Name: "drift", Dim: dim}, Noise: spec.NewNoise(1)}
}

func forward(t *testing.T, r graph.Rollout, b engine.Batch[float64], threads int) []float64 {
	t.Helper()
	layout := new(graph.Layout)
	c, err := engine.Compile(r, layout)
	if err != nil {
		t.Fatal(err)
	}
	e, err := engine.New[float64](c, engine.Options{Threads: threads})
	if err != nil {
		t.Fatal(err)
	}
	weights := make([]float64, layout.Size)
	out := make([]float64, len(b.Inputs)/r.Inputs*b.Paths*c.Outputs)
	for i := range weights {
		weights[i] = math.Sin(float64(i * i))
	}
	if err := e.Forward(weights, b, out); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestPathsAreDistinctWhateverTheWorkers(t *testing.T) {
	run := func(threads int) []float64 {
		rollout := over(neural(1, model.Diagonal), 0.1, func(d Dynamics, x node) node { return d.Solve(Euler, x) })
		return forward(t, rollout, engine.Batch[float64]{Inputs: []float64{0}, Paths: 10_000, Steps: 5}, threads)
	}
	ends := run(1)
	if !slices.Equal(ends, run(2)) || !slices.Equal(ends, run(8)) {
		t.Error("the number of workers changed the paths")
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(ends)))); distinct != 10_000 {
		t.Errorf("%d distinct end points", distinct)
	}
}

func TestRootFactorsTheCovariance(t *testing.T) {
	const d = 4
	v := []float64{1, -2, 0.5, 3}
	rollout := over(neural(d, model.Full), 1, func(dynamics Dynamics, v node) node {
		g := dynamics.Graph
		noise := dynamics.Diffusion(v)
		root := noise.Root()
		_, inverse := g.Cholesky(noise.Triangle())
		moved := g.Product(root, graph.Vector(v))
		return g.Join(noise.Covariance(), moved.Value, g.Product(inverse, moved).Value, noise.Along(v))
	})
	out := forward(t, rollout, engine.Batch[float64]{Inputs: v, Paths: 1}, 1)

	a := mat.NewSymDense(d, out[:d*d])
	vector := mat.NewVecDense(d, v)
	var factor mat.Cholesky
	var lower mat.TriDense
	var product mat.VecDense
	if !factor.Factorize(a) {
		t.Fatal("a is not positive definite")
	}
	factor.LTo(&lower)
	product.MulVec(&lower, vector)
	if want := slices.Concat(product.RawVector().Data, v,
		[]float64{mat.Inner(vector, a, vector)}); !floats.EqualApprox(out[d*d:], want, 1e-9) {
		t.Errorf("got %v, want %v", out[d*d:], want)
	}
}

func TestRK4HasOrderFour(t *testing.T) {
	miss := func(steps int) float64 {
		return solve(t, SDE{
			Dim:     1,
			Drift:   times(-1),
			Horizon: 1,
			Steps:   steps,
			Scheme:  RK4,
		}, []float64{1}, 1)[0] - 1/math.E
	}
	if order := math.Log2(miss(8) / miss(16)); math.Abs(order-4) > 0.15 {
		t.Errorf("order %v", order)
	}
}

func TestLayerGradientsInALargerGraph(t *testing.T) {
	net := model.MLP{Width: 4, Depth: 1, Activation: model.SiLU}
	l, err := NewLayer(SDE{Dim: 2, Horizon: 1, Steps: 5, Diffusion: (*graph.Graph).Sigmoid,
		Drift: func(g *graph.Graph, x node) node {
			return net.Apply(g, "f", x, model.Head{Outputs: 2, Gain: 1})
		}})
	if err != nil {
		t.Fatal(err)
	}
	g := gorgonia.NewGraph()
	start := []float64{0.1, 0.2, -0.3, 0.4, 1, -1}
	x := gorgonia.NodeFromAny(g, graph.NewTensor(tensor.Float64, 3, 2, start), gorgonia.WithName("x"))
	weights := gorgonia.NodeFromAny(g, l.InitialWeights(1), gorgonia.WithName("weights"))
	ends, err := l.Apply(x, weights)
	if err != nil {
		t.Fatal(err)
	}
	grads, err := gorgonia.Grad(gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.Square(ends)))), x, weights)
	if err != nil {
		t.Fatal(err)
	}
	if err := gorgonia.NewTapeMachine(g).RunAll(); err != nil {
		t.Fatal(err)
	}
	want := fd.Gradient(nil, func(all []float64) float64 {
		ends, _ := l.Solve(all[len(start):], all[:len(start)])
		return floats.Dot(ends, ends)
	}, slices.Concat(start, graph.Numbers(l.InitialWeights(1))), &fd.Settings{Formula: fd.Central})
	if got := slices.Concat(graph.Numbers(grads[0].Value()),
		graph.Numbers(grads[1].Value())); !floats.EqualApprox(got, want, 1e-6) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLayerRefusesAFieldOfTheWrongWidth(t *testing.T) {
	same := func(_ *graph.Graph, x node) node { return x }
	for _, e := range []SDE{{Drift: (*graph.Graph).Sum}, {Drift: same, Diffusion: (*graph.Graph).Sum}} {
		e.Dim = 3
		e.Horizon = 1
		e.Steps = 1
		if _, err := NewLayer(e); err == nil || !strings.Contains(err.Error(), "1 columns for a state of 3") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestASchemeWithoutNoiseRefusesIt(t *testing.T) {
	_, err := NewLayer(SDE{Dim: 1, Drift: times(-1), Diffusion: times(1), Horizon: 1, Steps: 1, Scheme: RK4})
	expect.Refused(t, err, "rk4 cannot solve an equation with noise")
}

func TestAStepOfSizeZeroChangesNothing(t *testing.T) {
	rollout := over(neural(2, model.Full), 0, func(d Dynamics, x node) node { return d.Solve(Euler, x) })
	start := []float64{0.3, -2}
	if end := forward(t, rollout, engine.Batch[float64]{Inputs: start, Paths: 1, Steps: 3},
		1); !slices.Equal(end, start) {
		t.Errorf("%v became %v", start, end)
	}
}

func TestASchemeNeedsAStep(t *testing.T) {
	_, err := NewLayer(SDE{Dim: 1, Drift: times(-1), Horizon: 1, Steps: 1, Scheme: Scheme{Name: "heun"}})
	expect.Refused(t, err, "heun has no Step")
}
