package train

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/solver"
	"github.com/nsde/nsde/table"
)

// variants are every kind of model, noise and loss.
func variants() map[string]Settings {
	all := map[string]Settings{}
	for name, s := range map[string]Settings{
		"crps": {Target: []string{"a", "b"}}, "mean": {Target: []string{"a"}, Loss: table.Mean},
		"classes": {Target: []string{"class"}, Category: []string{"class"}}, "series": {State: []string{"a", "b"},
			Dt: 1, Covariates: []string{"c"}},
	} {
		for _, s.Noise = range []string{model.Additive, model.Diagonal, model.Full} {
			all[name+"/"+s.Noise] = s
		}
		s.Noise = model.Diagonal
		for _, s.Model = range model.Kinds[1:] {
			all[name+"/"+s.Model] = s
		}
		s.Model, s.Solver = model.ODE, solver.RK4.Name
		all[name+"/rk4"] = s
		s.Model = model.SDE
		s.Solver = ""
		s.MaxGrowth = new(0.5)
		all[name+"/capped"] = s
	}
	return all
}

// randomProblem is a task of random shape, with weights away from their start and a batch.
func randomProblem(t *rapid.T, s Settings) (*task, []float64, engine.Batch[float64]) {
	draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
	s.Width = draw("width", 1, 7)
	s.Steps = draw("steps", 2, 4)
	if s.State != nil {
		s.Steps = 2
	}
	s.Paths = draw("paths", 2, 7)
	s.Members = 1
	s.Seed = new(draw("seed", 0, 1000))
	if s.MaxGrowth == nil {
		s.Depth = draw("depth", 1, 2)
	}
	if s.State == nil {
		s.Augment = new(draw("augment", 0, 3))
		s.Activation = []string{model.SiLU, model.Tanh}[draw("activation", 0, 1)]
		s.Bins = new(min(*s.Augment, 2))
	}
	rows := datatest.Table(uint64(*s.Seed), 60, func(rng *rand.Rand) []float64 {
		return []float64{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), float64(rng.IntN(3))}
	}, "a", "b", "c", "class")
	k := must(newTask(rows, s, Options{}))
	rng := rand.New(rand.NewPCG(uint64(*s.Seed), 0))
	weights := graph.Convert[float64](k.model.Members[0])
	for i := range weights {
		weights[i] += 0.1 * rng.NormFloat64()
	}
	if root, ok := k.model.Layout.Find(model.NoiseRoot); ok { // before the search it is zero
		floats.AddConst(1, weights[root.Offset:][:root.Size()])
	}
	m := newMember(k, 0)
	k.settings.Batch = draw("rows", 1, 23)
	b := m.nextBatch()
	if b.Tracks.Inputs != nil { // Gorgonia's machine is slow, so it gets the first legs of two windows
		const lanes, legs = 2, 5
		width := k.Objective.StepInputs
		b.Inputs = b.Inputs[:lanes*k.Objective.Inputs]
		b.Tracks.Inputs = slices.Concat(b.Tracks.Inputs[:legs*width], b.Tracks.Inputs[b.Steps*width:][:legs*width])
		b.Steps = legs
	}
	return k, weights, engine.Batch[float64]{
		Inputs: graph.Convert[float64](b.Inputs),
		Paths:  b.Paths,
		Steps:  b.Steps,
		Key:    b.Key,
		Tracks: engine.Tracks[float64]{Inputs: graph.Convert[float64](b.Tracks.Inputs)},
	}
}

func seeded(t *testing.T, checks int) {
	for name, value := range map[string]any{"rapid.seed": 1, "rapid.checks": checks, "rapid.nofailfile": true} {
		if err := flag.Set(name, fmt.Sprint(value)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestGradientsAgreeWithGorgoniaAndFiniteDifferences(t *testing.T) {
	seeded(t, 2)
	for name, s := range variants() {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			k, weights, batch := randomProblem(t, s)
			fast := must(engine.New[float64](k.objective, engine.Options{}))
			plain := must(engine.New[float64](k.objective, engine.Options{Backend: engine.Gorgonia}))
			grad := make([]float64, len(weights))
			want := make([]float64, len(weights))
			loss := must(fast.Loss(weights, batch, grad))
			wantLoss := must(plain.Loss(weights, batch, want))
			if math.Abs(loss-wantLoss) > 1e-9*max(1, math.Abs(loss)) || !floats.EqualApprox(grad, want, 1e-8) {
				t.Fatalf("loss %v and gradient %v, but Gorgonia has %v and %v", loss, grad, wantLoss, want)
			}

			// One random direction within each block of weights.
			rng := rand.New(rand.NewPCG(1, 1))
			for _, p := range k.model.Layout.Parameters {
				direction := make([]float64, len(weights))
				for i := range p.Size() {
					direction[p.Offset+i] = rng.NormFloat64()
				}
				slope := fd.Derivative(func(step float64) float64 {
					return must(fast.Loss(floats.AddScaledTo(make([]float64, len(weights)), weights, step, direction),
						batch, nil))
				}, 0, &fd.Settings{Formula: fd.Central, Step: 1e-6})
				if got := floats.Dot(grad, direction); math.Abs(got-slope) > 1e-6*math.Abs(slope)+1e-8 {
					t.Fatalf("%s: slope %v, but central differences give %v", p.Name, got, slope)
				}
			}
		}))
	}
}

func TestEveryBlockOfWeightsMoves(t *testing.T) {
	for _, loss := range []string{table.CRPS, table.Mean} {
		for _, noise := range []string{model.Additive, model.Diagonal, model.Full} {
			k := must(newTask(datatest.Curve(1, 100, datatest.NoisySine), Settings{
				Target: []string{"y"},
				Loss:   loss,
				Noise:  noise,
				Depth:  2,
				Decay:  new(0.0),
			}, Options{}))
			m := newMember(k, 0)
			if err := m.update(must(engine.New[float32](k.objective, engine.Options{}))); err != nil {
				t.Fatal(err)
			}
			for _, p := range k.model.Layout.Parameters {
				if slices.Equal(p.In(m.weights), p.In(k.model.Members[0])) {
					t.Errorf("%s, %s noise: %s did not move", loss, noise, p.Name)
				}
			}
		}
	}
}

func TestUpdateDoesNotAllocate(t *testing.T) {
	k := must(Workload{
		Dim:   3,
		Width: 8,
		Depth: 1,
		Steps: 4,
		Batch: 32,
		Paths: 4,
		Noise: model.Diagonal,
	}.task(Options{}))
	m := newMember(k, 0)
	e := must(engine.New[float32](k.objective, engine.Options{Threads: 1}))
	expect.Within(t, "allocations", testing.AllocsPerRun(50, func() { _ = m.update(e) }), 0, 0)
}
