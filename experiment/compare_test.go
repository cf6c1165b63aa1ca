package experiment

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/solver"
	"github.com/nsde/nsde/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var oneState = train.Settings{State: []string{"x"}, Time: "t", ID: "id"}

func TestComparisonIsMatchedAndResumes(t *testing.T) {
	expect.Slow(t)
	s := train.Settings{Target: []string{"y"}, Members: 2, Epochs: 60}
	o := train.Options{Dir: t.TempDir()}
	c := must(Compare(t.Context(), datatest.Curve(1, 400, datatest.NoisySine), s, Contest{}, o))
	if c.Splits != 5 || len(c.Models) != len(model.Kinds) {
		t.Fatalf("%d splits of %d models", c.Splits, len(c.Models))
	}
	for _, m := range c.Models[:4] {
		rmse, standardError := m.Score("rmse")
		expect.Within(t, m.Model+": parameters against the SDE's",
			float64(m.Parameters)/float64(c.Models[0].Parameters), 0.9, 1.1)
		expect.Within(t, m.Model+": RMSE", rmse, 0.08, 0.13)
		expect.Within(t, m.Model+": its standard error", standardError, 1e-4, 0.02)
	}
	if again := must(Compare(t.Context(), datatest.Curve(1, 400, datatest.NoisySine), s, Contest{},
		o)); !reflect.DeepEqual(again, c) {
		t.Error("the finished comparison changed when it was run again")
	}
	for _, other := range []train.Settings{
		{Target: s.Target, Members: 2}, {Target: s.Target, Members: 2, Epochs: 60, Width: 3},
	} {
		_, err := Compare(t.Context(), datatest.Curve(1, 400, datatest.NoisySine), other, Contest{}, o)
		expect.Refused(t, err, "other settings")
	}
}

func TestEachKindTakesItsOwnSettings(t *testing.T) {
	s := train.Settings{Target: []string{"y"}, Members: 1, Epochs: 1, MaxGrowth: new(0.5), Solver: solver.RK4.Name}
	c := must(Compare(t.Context(), datatest.Curve(1, 100, datatest.NoisySine), s, Contest{First: 1}, train.Options{}))
	for _, m := range c.Models[:4] {
		expect.Within(t, m.Model+": parameters against the capped SDE's",
			float64(m.Parameters)/float64(c.Models[0].Parameters), 0.9, 1.1)
	}
}

func TestSplitsKeepEvenSpacing(t *testing.T) {
	s := train.Settings{State: []string{"x"}, Dt: 0.1}
	table := datatest.OU(0.5, 1, 50, 0.1).Sample(1)
	_, err := Contest{Splits: [][]int{{10, 20, 30}}}.split(table, s)
	expect.Refused(t, err, "under Dt")
	if splits := must(Contest{Splits: [][]int{{47, 48, 49}}}.split(table, s)); len(splits[0].Training) != 47 {
		t.Errorf("the split is %v", splits)
	}
}

func TestComparisonOfSeries(t *testing.T) {
	expect.Slow(t)
	c := must(Compare(t.Context(), datatest.OU(0.5, 1, 3000, 0.05).Sample(1), oneState,
		Contest{First: 2}, train.Options{}))
	for _, m := range c.Models {
		nll, _ := m.Score("nll")
		expect.Within(t, m.Model+": NLL", nll, -0.88, -0.7) // the true model's is −0.80
	}
}

func TestVerdictNeedsAClearPairedDifference(t *testing.T) {
	verdict := func(other ...float64) string {
		c := Comparison{Splits: 5, Models: []Standing{
			{Model: "sde", Scores: map[string][]float64{"rmse": {1, 2, 3, 4, 5}}}, {Model: "ode",
				Scores: map[string][]float64{"rmse": other}},
		}}
		return c.verdict("rmse").Winner
	}
	if winner := verdict(1.1, 2.12, 3.09, 4.1, 5.11); winner != "sde" {
		t.Errorf("a small but steady difference gave the winner %q", winner)
	}
	if winner := verdict(2, 1.5, 4, 3.8, 6); winner != "" {
		t.Errorf("a large but unsteady difference gave the winner %q", winner)
	}
}

func TestSplitsFileTakesAnyLineEnding(t *testing.T) {
	path := filepath.Join(t.TempDir(), "splits")
	must(0, os.WriteFile(path, []byte("0 1\r2,3\r\n\n4\n"), 0o644))
	if splits := must(ReadSplits(path)); !reflect.DeepEqual(splits, [][]int{{0, 1}, {2, 3}, {4}}) {
		t.Errorf("the splits are %v", splits)
	}
}
