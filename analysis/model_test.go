package analysis

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

func randomTable(rows, inputs int) *data.Table {
	names := []string{"y"}
	for j := range inputs {
		names = append(names, fmt.Sprint("x", j))
	}
	return datatest.Table(1, rows, func(rng *rand.Rand) vec {
		x := normals(rng, inputs)
		return append(vec{math.Sin(x[0]) + x[0]*x[1]/2 + 0.2*rng.NormFloat64()}, x...)
	}, names...)
}

func fitted(tb testing.TB, rows, inputs int, s train.Settings) *predict.Model {
	if s.State == nil {
		s.Target = []string{"y"}
	}
	return must(train.Fit(tb.Context(), randomTable(rows, inputs), s, train.Options{})).Model
}

// steered applies a control, held over each segment, with fine midpoint steps.
func steered(s *System, a *Action) vec {
	const substeps = 8
	x := slices.Clone(a.Path[0])
	h := a.Times[1] / substeps
	for _, u := range a.Control {
		velocity := func(x vec) vec {
			f, root, _ := s.at(x)
			root.addTimes(0, f, 1, u)
			return f
		}
		for range substeps {
			floats.AddScaled(x, h, velocity(floats.AddScaledTo(make(vec, len(x)), x, h/2, velocity(x))))
		}
	}
	return x
}

func TestBoundsHoldOnRandomNetworks(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 36 {
		s := train.Settings{
			Members: 1, Epochs: 1, Width: 2 + rng.IntN(12), Seed: &i, Noise: []string{model.Additive,
				model.Diagonal, model.Full}[i%3],
			Augment: new(rng.IntN(3)), Activation: []string{model.SiLU, model.Tanh, model.ReLU}[i/3%3],
		}
		switch i / 9 {
		case 1:
			s.Depth = 2
		case 2:
			s.MaxGrowth = new(rng.NormFloat64())
		case 3:
			s.State = []string{"x0", "x1"}
			s.Dt = 1
			s.Augment = nil
			s.Activation = ""
			s.Steps = 1
			s.Model = model.SDE
		}
		m := fitted(t, 40, 2, s)
		weights := m.Members[0]
		for j := range weights {
			weights[j] += float32(0.25 * rng.NormFloat64())
		}
		system := must(newLearned(t.Context(), m.Core, 0, nil))
		c := certify(m.Core, 0)
		system.Lambda1 = float64(c.Lambda1)
		system.Growth = float64(c.Growth)
		states := normals(rng, 300*system.dim)
		floats.Scale(3, states)
		must(0, c.observe(system, states))
		if !(c.GrowthObserved <= c.Growth+1e-5 && c.LipschitzObserved <= c.Lipschitz &&
			c.Lambda0 <= c.Lambda0Observed+2e-7*c.Lambda1Observed && c.Lambda1Observed <= c.Lambda1) {
			t.Errorf("network %d: %+v", i, c)
		}
		if s.MaxGrowth != nil {
			// The certificate must find the cap by itself
			term := m.Equation.Drift.Bound(m.Weights(0)).Terms[0]
			u := units{linear: term.Linear}
			u.add(term)
			if u.growth() > *s.MaxGrowth+1e-6 {
				t.Errorf("network %d: growth %v under a cap of %v", i, u.growth(), *s.MaxGrowth)
			}
		}

		x := normals(rng, system.dim)
		y := normals(rng, system.dim)
		a := must(system.Action(x, y, 1))
		miss := floats.Distance(steered(system, a), y, 2)
		if !(a.Lower <= a.Action) || miss > 0.03*floats.Distance(x, y, 2) {
			t.Errorf("network %d: the action is %v, its bound %v, and the control misses by %v",
				i, a.Action, a.Lower, miss)
		}
		near(t, fmt.Sprint("network ", i, ": action"), a.Action, controlCost(a), 0.02)
		near(t, fmt.Sprint("network ", i, ": upper bound"), a.Upper, straightCost(system, x, y, 1), 0.01)
		if own, err := tableOf(m, ""); err == nil && !testing.Short() {
			values := must(own.pathValues(t.Context(), m.Sample.HeldOut, engine.IDs(0, 10)))
			subtract(values, columnMeans(values))
			if !(Figure(stat.Variance(values.RawMatrix().Data, nil)) <= own.varianceBound()) {
				t.Errorf("network %d: V is above its bound %v", i, own.varianceBound())
			}
		}
	}
}

func TestTrainedModel(t *testing.T) {
	expect.Slow(t)
	for _, limit := range []*float64{nil, new(0.5)} {
		m := fitted(t, 1500, 3, train.Settings{Members: 2, MaxGrowth: limit})
		r := must(Analyze(m, Request{Tolerance: 0.01}))
		for _, p := range slices.Concat(r.Pairs, r.Surprising) {
			if !(p.Lower <= p.Action.Action) {
				t.Errorf("line %d: the action %v is below its bound %v", p.Line, p.Action.Action, p.Lower)
			}
		}
		if r.Constants.GrowthObserved > r.Constants.Growth || Figure(r.Maurey.Variance) > r.Maurey.VarianceBound {
			t.Errorf("%+v, %+v", r.Constants, r.Maurey)
		}
		if limit != nil && (r.Constants.GrowthObserved > 0.5 || r.Tightness > 20) {
			t.Errorf("under the cap, %+v, and the action is %v times its bound", r.Constants, r.Tightness)
		}

		var logN, logError vec
		for _, p := range r.Maurey.Curve {
			logN = append(logN, math.Log(float64(p.N)))
			logError = append(logError, math.Log(p.Measured))
			if math.Abs(p.Measured-p.Predicted-r.Maurey.Floor) > 3.5*p.MeasuredSE {
				t.Errorf("%+v", p)
			}
		}
		_, slope := stat.LinearRegression(logN, logError, nil, false)
		near(t, "slope of the Maurey curve", slope, -1, 0.05)
		if sixteen := r.Maurey.Curve[4]; sixteen.Selected > sixteen.Predicted/4 ||
			!(r.Maurey.Tolerance.Chosen < r.Maurey.Tolerance.Random) {
			t.Errorf("%+v, %+v", sixteen, r.Maurey.Tolerance)
		}
	}
}

func TestAnalyzeRefusals(t *testing.T) {
	sde := fitted(t, 40, 2, train.Settings{Epochs: 1, Members: 1})
	ode := fitted(t, 40, 2, train.Settings{Epochs: 1, Members: 1, Model: model.ODE})
	for mention, call := range map[string]func() (*Result, error){
		"needs a model with noise": func() (*Result, error) { return Analyze(ode, Request{}) },
		"From needs 2 value(s), not 1": func() (*Result, error) {
			return Analyze(sde, Request{From: vec{1}, To: vec{1, 2}})
		},
		"Horizon": func() (*Result, error) { return Analyze(sde, Request{Horizon: -1}) },
		"Member":  func() (*Result, error) { return Analyze(sde, Request{Member: 1}) },
	} {
		if _, err := call(); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("the error is %v, want one that mentions %q", err, mention)
		}
	}
}

// BenchmarkSurprise times one action of a default model with 16 coordinates.
func BenchmarkSurprise(b *testing.B) {
	m := fitted(b, 1000, 8, train.Settings{Members: 1})
	s := must(newLearned(b.Context(), m.Core, 0, nil))
	rows := m.Sample.HeldOut
	own := must(tableOf(m, ""))
	xs := must(own.rowStarts(0, rows))
	row := 0
	for b.Loop() {
		must(s.Surprise(xs[row*s.dim:][:s.dim], own.alpha(0, 0), m.Targets[0].Standardise(rows.Targets[0][row]), 1))
		row = (row + 1) % rows.Len()
	}
}
