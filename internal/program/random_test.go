package program_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/program"
)

type node = *graph.Node

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// grower adds random operations to a graph. The same seed gives the same ones, however often it is traced.
type grower struct {
	*graph.Graph
	*rand.Rand
	name   string
	values []node
}

func newGrower(g *graph.Graph, seed uint64, name string, values ...node) *grower {
	rng := rand.New(rand.NewPCG(seed, uint64(len(name))))
	return &grower{g, rng, name, slices.DeleteFunc(values, func(n node) bool { return n == nil })}
}

func (r *grower) weight(rows, columns int) node {
	name := fmt.Sprint(r.name, r.IntN(2), "-", rows, "x", columns) // so some are used twice
	return r.Parameter(name, rows, columns, graph.Init{Spread: 0.5})
}

// any is one of the values so far, mostly a recent one.
func (r *grower) any() node { return r.values[max(r.IntN(len(r.values)), r.IntN(len(r.values)))] }

func (r *grower) ofWidth(width int) node {
	x := r.any()
	if graph.Width(x) == width {
		return x
	}
	return r.Gather(x, width, func(int) int { return r.IntN(graph.Width(x)) })
}

func (r *grower) grow(count int) *grower {
	for range count {
		x := r.any()
		width := graph.Width(x)
		outputs := 1 + r.IntN(5)
		positive := func() node { return r.Shift(r.Sigmoid(r.ofWidth(width)), 0.5) }
		operations := []func() node{
			func() node { return r.MatMul(x, r.weight(width, outputs)) },
			func() node { return r.MatMul(x, r.Transpose(r.weight(outputs, width))) },
			func() node { return r.Add(x, r.Broadcast(r.weight(1, width))) },
			func() node { return r.Add(x, r.ofWidth(width)) },
			func() node { return r.Sub(x, r.Scale(0.3, r.ofWidth(width))) },
			func() node { return r.Mul(r.Tanh(x), r.ofWidth(width)) },
			func() node { return r.Div(x, positive()) },
			func() node { return r.Shift(r.Scale(-0.7, x), 0.2) },
			func() node { return r.Log(positive()) },
			func() node { return r.Sqrt(positive()) },
			func() node { return r.Exp(r.Sin(x)) },
			func() node { return r.SiLU(x) },
			func() node { return r.Erf(x) },
			func() node { return r.Clamp(x, -0.43, 0.61) },
			func() node { return r.Select(r.Shift(x, 0.013), r.ofWidth(width), r.ofWidth(1)) },
			func() node { return r.Join(r.ofWidth(2), r.ofWidth(outputs)) },
			func() node { return r.Sum(x) },
		}
		r.values = append(r.values, operations[r.IntN(len(operations))]())
	}
	return r
}

// randomRollout has states that may be swapped, repeated, constant or unused, and steps that may read and write.
func randomRollout(seed uint64) graph.Rollout {
	return graph.Rollout{Inputs: 3, StepInputs: int(seed % 3), Body: func(g *graph.Graph, input node) node {
		before := newGrower(g, seed, "b", input).grow(4)
		scan := graph.Scan{Noise: before.IntN(4)}
		for range 1 + before.IntN(3) {
			scan.Start = append(scan.Start, before.any())
		}
		scan.Step = func(state []node, noise, input node) (next []node, output node) {
			step := newGrower(g, seed, "step", slices.Concat(before.values, state, []node{noise, input})...).grow(7)
			for _, part := range state {
				next = append(next, step.ofWidth(graph.Width(part)))
			}
			if seed%2 == 0 {
				output = step.any()
			}
			return next, output
		}
		after := newGrower(g, seed, "after it", slices.Concat(before.values, g.Scan(scan))...).grow(3)
		return g.Join(after.any(), after.any())
	}}
}

func normals(rng *rand.Rand, count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = rng.NormFloat64()
	}
	return values
}

// everything is the outputs of the rollout and of its steps, and the gradients, with or without those of the inputs.
func everything(c *engine.Compiled, backend string, seed uint64, ofInputs bool) []float64 {
	rng := rand.New(rand.NewPCG(seed, 1))
	rows := 1 + rng.IntN(9)
	paths := 1 + rng.IntN(12)
	steps := rng.IntN(5)
	lanes := rows * paths
	b := engine.Batch[float64]{Inputs: normals(rng, rows*c.Rollout.Inputs), Paths: paths, Steps: steps, Key: seed}
	b.Tracks.Inputs = normals(rng, rows*steps*c.Rollout.StepInputs)
	b.Tracks.Outputs = make([]float64, lanes*steps*c.StepOutputs)
	weights := graph.Convert[float64](c.Layout.Initial(seed))
	e := must(engine.New[float64](c, engine.Options{Backend: backend}))
	out := make([]float64, lanes*c.Outputs)
	must(0, e.Forward(weights, b, out))

	weightGrad := make([]float64, len(weights))
	var inputGrad []float64
	if ofInputs {
		inputGrad = make([]float64, lanes*c.Rollout.Inputs)
		b.Tracks.InputGrads = make([]float64, lanes*steps*c.Rollout.StepInputs)
	}
	stepOutputs := slices.Clone(b.Tracks.Outputs)
	b.Tracks.OutputGrads = normals(rng, len(stepOutputs))
	must(0, e.Pullback(weights, b, normals(rng, len(out)), weightGrad, inputGrad))
	return slices.Concat(out, stepOutputs, weightGrad, inputGrad, b.Tracks.InputGrads)
}

func TestRandomGraphsAgreeWithGorgonia(t *testing.T) {
	for seed := range uint64(400) {
		c := must(engine.Compile(randomRollout(seed), new(graph.Layout)))
		if c.Unsupported != nil {
			t.Fatalf("graph %d: %v", seed, c.Unsupported)
		}
		for _, ofInputs := range []bool{false, true} {
			got := everything(c, engine.Fast, seed, ofInputs)
			want := everything(c, engine.Gorgonia, seed, ofInputs)
			if floats.HasNaN(want) || !floats.EqualApprox(got, want, 1e-9) {
				t.Errorf("graph %d differs by %v", seed, floats.Distance(got, want, math.Inf(1)))
			}
		}
	}
}

func TestRangesHoldEveryOutput(t *testing.T) {
	bounded := 0
	for seed := range uint64(300) {
		rollout := graph.Rollout{Inputs: 3, Body: func(g *graph.Graph, input node) node {
			return newGrower(g, seed, "b", input).grow(8).any()
		}}
		c := must(engine.Compile(rollout, new(graph.Layout)))
		weights := c.Layout.Initial(seed)
		ranges := must(program.Lower(c.Layout, rollout)).Ranges(weights)
		inputs := normals(rand.New(rand.NewPCG(seed, 2)), 3*200)
		floats.Scale(20, inputs[:300])
		out := must(engine.PoolOf[float64](c, engine.Options{}).Forward(
			graph.Convert[float64](weights), engine.Batch[float64]{Inputs: inputs, Paths: 1}))
		for i, v := range out {
			if r := ranges[i%len(ranges)]; v < r.Low-1e-9 || v > r.High+1e-9 {
				t.Fatalf("graph %d gives %v, outside %v", seed, v, r)
			}
		}
		if !math.IsInf(ranges[0].High-ranges[0].Low, 0) {
			bounded++
		}
	}
	if bounded < 100 {
		t.Errorf("only %d graphs have a finite bound", bounded)
	}
}
