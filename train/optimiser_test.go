package train

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/expect"
)

// adamW is Algorithm 2 of Loshchilov and Hutter (2019) in float64, after clipping, with a running average.
type adamW struct{ weights, average, first, second, decay []float64 }

func (a adamW) step(grad []float64, rate, t float64) {
	clip := min(1, 1/floats.Norm(grad, 2))
	keep := min(0.99, t/(t+9))
	for i, g := range grad {
		g *= clip
		a.first[i] = 0.9*a.first[i] + 0.1*g
		a.second[i] = 0.99*a.second[i] + 0.01*g*g
		first := a.first[i] / (1 - math.Pow(0.9, t))
		second := a.second[i] / (1 - math.Pow(0.99, t))
		a.weights[i] -= rate * (first/(math.Sqrt(second)+1e-8) + a.decay[i]*a.weights[i])
		a.average[i] = keep*a.average[i] + (1-keep)*a.weights[i]
	}
}

func TestOptimiserAgreesWithThePaper(t *testing.T) {
	// The sizes leave a ragged vector, and cross a block.
	const plain, decayed, decay = 37, optimiserBlock + 5, 0.1
	layout := &graph.Layout{Size: plain + decayed, Parameters: []graph.Parameter{
		{Name: "plain", Rows: 1, Columns: plain},
		{Name: "decayed", Rows: 1, Columns: decayed, Offset: plain, Init: graph.Init{Decay: 3}},
	}}
	rng := rand.New(rand.NewPCG(1, 1))
	draw := func(scale float64) []float32 {
		values := make([]float32, layout.Size)
		for i := range values {
			values[i] = float32(scale * rng.NormFloat64())
		}
		return values
	}
	start := draw(1)
	o := newOptimiser(layout, start, nil, decay)
	reference := adamW{
		weights: graph.Convert[float64](start),
		average: graph.Convert[float64](start),
		first:   make([]float64, layout.Size),
		second:  make([]float64, layout.Size),
		decay:   append(make([]float64, plain), slices.Repeat([]float64{3 * decay}, decayed)...),
	}
	for count := 1; count <= 1000; count++ {
		grad := draw([]float64{0.005, 1}[count%2]) // every other one is clipped
		copy(o.grad, grad)
		rate := 0.01 * schedule(count-1, 1000)
		o.step(rate, count)
		reference.step(graph.Convert[float64](grad), rate, float64(count))
	}
	largest := func(got []float32, want []float64) float64 {
		return floats.Distance(graph.Convert[float64](got), want, math.Inf(1))
	}
	expect.Within(t, "error of the weights", largest(o.weights, reference.weights), 0, 5e-5)
	expect.Within(t, "error of the average", largest(o.average, reference.average), 0, 5e-5)
	expect.Within(t, "distance from the start", largest(start, reference.weights), 1, 10)

	before := slices.Clone(o.weights)
	o.grad[3] = float32(math.NaN())
	if o.step(0.01, 1001) || !slices.Equal(o.weights, before) {
		t.Error("a gradient that is not finite was applied")
	}
}
