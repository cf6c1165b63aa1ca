package model

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/expect"
)

// evaluate runs a body on rows of two columns, with weights that it draws at random.
func evaluate(t *testing.T, body Field, states []float64, spread float64) ([]float64, Weights) {
	w := Weights{Layout: new(graph.Layout)}
	compiled, err := engine.Compile(graph.Rollout{Inputs: 2, Body: body}, w.Layout)
	if err != nil {
		t.Fatal(err)
	}
	e, err := engine.New[float64](compiled, engine.Options{})
	if err != nil {
		t.Fatal(err)
	}
	w.Values = graph.Convert[float32](normals(1, w.Layout.Size, spread))
	out := make([]float64, len(states)/2*compiled.Outputs)
	batch := engine.Batch[float64]{Inputs: states, Paths: 1}
	if err := e.Forward(graph.Convert[float64](w.Values), batch, out); err != nil {
		t.Fatal(err)
	}
	return out, w
}

func normals(seed uint64, count int, spread float64) []float64 {
	rng := rand.New(rand.NewPCG(seed, 0))
	values := make([]float64, count)
	for i := range values {
		values[i] = spread * rng.NormFloat64()
	}
	return values
}

var network = MLP{Width: 6, Depth: 1, Activation: Tanh}

func TestNoiseBoundsHoldAndAreNotLoose(t *testing.T) {
	sigma := Sigma{Min: 0.1, Max: 2, Start: 0.5}
	forms := map[string]Noise{"banded": Banded{network, sigma}}
	for _, kind := range []string{Additive, Diagonal, Full} {
		spec := Spec{Noise: kind, Diffusion: network, Sigma: sigma}
		forms[kind] = spec.NewNoise(1)
		forms["scaled "+kind] = Scaled{spec.NewNoise(1), []float64{0.5, 3}}
	}
	for name, noise := range forms {
		body := func(g *graph.Graph, x *graph.Node) *graph.Node { return noise.At(g, x, nil).Covariance() }
		covariances, w := evaluate(t, body, normals(2, 2000, 3), 3)
		var seen []float64
		for entries := range slices.Chunk(covariances, 4) {
			var eigen mat.EigenSym
			eigen.Factorize(mat.NewSymDense(2, entries), false)
			seen = append(seen, eigen.Values(nil)...)
		}
		low, high := Equation{Dim: 2, Noise: noise}.NoiseBounds(w)
		expect.Within(t, name+": λ0 over the least seen", low/slices.Min(seen), 0.01, 1+1e-6)
		expect.Within(t, name+": λ1 over the most seen", high/slices.Max(seen), 1-1e-6, 3)
	}
}

func TestACappedDriftGrowsAtMostAtItsCap(t *testing.T) {
	network := network
	for _, network.Activation = range []string{SiLU, ReLU, Tanh} {
		drift := Capped{network, 0.5}
		states := normals(2, 20_000, 2)
		body := func(g *graph.Graph, x *graph.Node) *graph.Node { return drift.At(g, x, nil) }
		f, _ := evaluate(t, body, states, 0.3)
		var rates []float64
		for i := 0; i < len(states); i += 4 {
			apart := floats.SubTo(make([]float64, 2), states[i:][:2], states[i+2:][:2])
			change := floats.SubTo(make([]float64, 2), f[i:][:2], f[i+2:][:2])
			rates = append(rates, floats.Dot(change, apart)/floats.Dot(apart, apart))
		}
		expect.Within(t, network.Activation+": growth", slices.Max(rates), 0, 0.5)
	}
}
