package train

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

func ownDrift(g *graph.Graph, x *graph.Node) *graph.Node {
	return g.MatMul(x, g.Parameter("own", graph.Width(x), graph.Width(x), graph.Init{Spread: 0.1}))
}

func TestACustomDriftIsUsedOrRefused(t *testing.T) {
	var o Options
	o.Custom.Drift = ownDrift
	rows := datatest.Curve(1, 50, datatest.NoisySine)
	for _, s := range []Settings{{Target: []string{"y"}}, {State: []string{"y"}, Dt: 1}} {
		for _, s.Model = range model.Kinds {
			k, err := newTask(rows, s, o)
			if err != nil {
				expect.Refused(t, err, "Custom.Drift")
			} else if _, used := k.model.Layout.Find("own"); !used {
				t.Errorf("%+v ignores the drift", s)
			}
		}
		s.Model = model.SDE
		s.MaxGrowth = new(0.5)
		_, err := newTask(rows, s, o)
		expect.Refused(t, err, "Custom.Drift")
		refusal, typed := errors.AsType[*setting.Error](err)
		if !typed || !refusal.Invalid || !slices.Contains(refusal.Names, "max-growth") {
			t.Errorf("the error is %#v", err)
		}
	}
}

func TestACustomNoiseIsCertifiedFromItsGraph(t *testing.T) {
	var o Options
	o.Custom.Diffusion = func(g *graph.Graph, x *graph.Node) *graph.Node {
		return g.Shift(g.Scale(0.1, g.Tanh(x)), 0.3)
	}
	s := Settings{Target: []string{"y"}, Members: 1, Epochs: 5, Width: 4, Augment: new(1)}
	m := must(Fit(t.Context(), datatest.Curve(1, 100, datatest.NoisySine), s, o))
	c := must(analysis.Analyze(m.Model, analysis.Request{From: []float64{0}, To: []float64{1}})).Constants
	expect.Within(t, "least noise", math.Sqrt(float64(c.Lambda0)), 0.1999, 0.2)
	expect.Within(t, "most noise", math.Sqrt(float64(c.Lambda1)), 0.4, 0.4001)
}
