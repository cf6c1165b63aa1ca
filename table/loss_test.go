package table

import (
	"cmp"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/expect"
)

func TestLossesMatchTheirDefinitions(t *testing.T) {
	means := []float64{0.3, -1, 2, 0.5}
	y := 0.2
	value := func(loss string, variance float64) float64 {
		m := new(Model)
		m.Architecture.Outputs = 1
		g := graph.New(tensor.Float64, len(means), len(means), new(graph.Layout))
		input := g.Placeholder(3)
		out := m.loss(loss, len(means))(g, input)
		var rows []float64
		for _, mean := range means {
			rows = append(rows, mean, variance, y)
		}
		if err := cmp.Or(gorgonia.Let(input, graph.NewTensor(tensor.Float64, len(means), 3, rows)),
			gorgonia.NewTapeMachine(g.Expr).RunAll()); err != nil {
			t.Fatal(err)
		}
		return stat.Mean(graph.Numbers(out.Value()), nil)
	}
	mean, variance := stat.MeanVariance(means, nil)
	var crps float64
	for _, a := range means {
		crps += math.Abs(a-y) / 4
		for _, b := range means {
			crps -= math.Abs(a-b) / (2 * 4 * 3)
		}
	}
	expect.Within(t, "mean loss less its definition", value(Mean, 1)-((mean-y)*(mean-y)-variance/4), -1e-12, 1e-12)
	expect.Within(t, "CRPS less its definition", value(CRPS, 0)-crps, -1e-6, 1e-6)
}
