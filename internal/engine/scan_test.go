package engine

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nsde/nsde/graph"
)

// smoother follows observations, of which some are missing. A step reads its size and an observation, and
// writes the state. The loss is the sum of the squared misses.
var smoother = graph.Rollout{
	Inputs: 1, StepInputs: 2,
	Body: func(g *graph.Graph, start node) node {
		step := func(state []node, noise, input node) ([]node, node) {
			h := g.Columns(input, 0, 1)
			observed := g.Columns(input, 1, 1)
			h = g.Mul(h, g.Exp(g.Broadcast(weight(g, "pace", 1, 1)))) // so that √h has a gradient
			drift := g.Tanh(g.MatMul(state[0], weight(g, "drift", 1, 1)))
			x := g.Add(state[0], g.Mul(h, drift), g.Mul(g.RootOrZero(h), noise))
			miss := g.Sub(g.Select(g.Present(observed), observed, x), x)
			x = g.Add(x, g.Scale(0.5, miss))
			return []node{x, g.Add(state[1], g.Square(miss))}, x
		}
		return g.Scan(graph.Scan{Start: []node{start, g.Constant(0)}, Noise: 1, Step: step})[1]
	},
	Loss: func(_ *graph.Graph, total node) node { return total },
}

func TestPaddingChangesNothing(t *testing.T) {
	nan := math.NaN()
	sequences := [][]float64{{0.1, 1, 0.3, nan, 0.2, -1, 0.1, 0.5}, {0.5, 2}, {0.2, nan, 0.2, 0.7}}
	c := compile(t, smoother)
	weights := graph.Convert[float64](c.Layout.Initial(1))
	for _, backend := range []string{Fast, Gorgonia} {
		e := open[float64](t, c, Options{Backend: backend})
		// run returns the summed loss and its gradient, and the states.
		run := func(first int, inputs []float64, steps int) (total, states []float64) {
			rows := len(inputs) / 2 / steps
			b := Batch[float64]{Inputs: make([]float64, rows), Paths: 1, Steps: steps, FirstID: uint32(first)}
			b.Tracks = Tracks[float64]{Inputs: inputs, Outputs: make([]float64, rows*steps)}
			grad := make([]float64, len(weights))
			loss, err := e.Loss(weights, b, grad)
			if err != nil {
				t.Fatal(err)
			}
			return []float64{float64(rows) * loss, float64(rows) * grad[0], float64(rows) * grad[1]}, b.Tracks.Outputs
		}
		var padded, wantStates []float64
		want := make([]float64, 3)
		for i, sequence := range sequences {
			steps := len(sequence) / 2
			padded = slices.Concat(padded, sequence, slices.Repeat([]float64{0, nan}, 4-steps))
			alone, states := run(i, sequence, steps)
			wantStates = slices.Concat(wantStates, states, slices.Repeat(states[steps-1:], 4-steps))
			for j := range want {
				want[j] += alone[j]
			}
		}
		got, states := run(0, padded, 4)
		near(t, backend+": loss and gradient", got, want, 1e-12)
		near(t, backend+": states", states, wantStates, 1e-12)
		if slices.Contains(want, 0) {
			t.Errorf("%s: the loss and its gradient are %v", backend, want)
		}
	}
}

func TestTracksSurviveRecomputationAndThreads(t *testing.T) {
	const rows, paths, steps = 90, 3, 13
	c := compile(t, smoother)
	run := func(threads, budget int) []float32 {
		e := open[float32](t, c, Options{Threads: threads}).(*tiled[float32])
		e.budget = budget
		b := Batch[float32]{Inputs: normals[float32](rows), Paths: paths, Steps: steps}
		b.Tracks = Tracks[float32]{
			Inputs: normals[float32](rows * steps * 2), Outputs: make([]float32, rows*paths*steps),
			OutputGrads: normals[float32](rows * paths * steps), InputGrads: make([]float32, rows*paths*steps*2),
		}
		return slices.Concat(results(t, c, e, b), b.Tracks.Outputs, b.Tracks.InputGrads)
	}
	if !slices.Equal(run(1, tapeBudget), run(3, 1)) {
		t.Error("the bits differ")
	}
}

func TestACustomOperationWithoutGradientsIsNamed(t *testing.T) {
	c := compile(t, graph.Rollout{Inputs: 1, Loss: (*graph.Graph).Sum, Body: func(g *graph.Graph, x node) node {
		same := func(out []float64, in [][]float64) error {
			copy(out, in[0])
			return nil
		}
		return graph.Custom{Rows: x.Shape()[0], Columns: 1, Compute: same}.Apply(g.MatMul(x, weight(g, "w", 1, 1)))
	}})
	b := Batch[float64]{Inputs: []float64{1, 2}, Paths: 1}
	_, err := open[float64](t, c, Options{}).Loss([]float64{1}, b, []float64{0})
	if err == nil || !strings.Contains(err.Error(), "has no Gradients") {
		t.Errorf("the error is %v", err)
	}
}
