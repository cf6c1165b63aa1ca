package train

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/table"
)

func TestPapersModelRecoversAKnownF(t *testing.T) {
	expect.Slow(t)
	f := func(x1, x2 float64) float64 { return math.Tanh(2*x1) + 0.3*x2*x2 }
	draw := func(noise float64) func(*rand.Rand) []float64 {
		return func(rng *rand.Rand) []float64 {
			x1 := 3*rng.Float64() - 1.5
			x2 := 3*rng.Float64() - 1.5
			return []float64{x1, x2, f(x1, x2) + noise*rng.NormFloat64()}
		}
	}
	m := fit(t, datatest.Table(1, 2000, draw(0.1), "x1", "x2", "y"),
		Settings{Augment: new(0), Members: 1, Loss: table.Mean})
	expect.Within(t, "error against F",
		must(m.Evaluate(datatest.Table(2, 1000, draw(0), "x1", "x2", "y"), predict.Request{})).RMSE, 0, 0.035)
}

func TestSpreadIsLearned(t *testing.T) {
	expect.Slow(t)
	line := func(x float64, rng *rand.Rand) float64 { return x + 0.3*rng.NormFloat64() }
	m := fit(t, datatest.Curve(1, 5000, line), Settings{})
	for _, x := range []float64{-1.5, 0, 1} {
		_, deviation := lawAt(m, x).Moments()
		expect.Within(t, "standard deviation", deviation, 0.25, 0.35)
	}
	m = fit(t, datatest.Curve(1, 5000, line), Settings{Loss: table.Mean, Members: 4})
	expect.Within(t, "coverage with the mean loss",
		must(m.Evaluate(datatest.Curve(2, 4000, line), predict.Request{})).Coverage90, 0.87, 0.93)
}

func TestEveryModelLearnsNoiseThatVaries(t *testing.T) {
	expect.Slow(t)
	spread := func(x float64) float64 { return 0.05 + 0.5/(1+math.Exp(-3*x)) }
	y := func(x float64, rng *rand.Rand) float64 { return x + spread(x)*rng.NormFloat64() }
	for _, kind := range model.Kinds {
		m := fit(t, datatest.Curve(1, 2000, y), Settings{Model: kind, Members: 4})
		_, quiet := lawAt(m, -1.5).Moments()
		_, loud := lawAt(m, 1.5).Moments()
		expect.Within(t, kind+": ratio of spreads", loud/quiet, 5, 16)
		scores := must(m.Evaluate(datatest.Curve(2, 3000, y), predict.Request{}))
		expect.Within(t, kind+": coverage", scores.Coverage90, 0.87, 0.93)
		if m.Continuous() {
			expect.Within(t, kind+": RMSE at four times the steps",
				must(m.Evaluate(datatest.Curve(2, 3000, y), predict.Request{Steps: 4 * m.Spec.Steps})).RMSE/scores.RMSE,
				0.95, 1.05)
		}
	}
}

func TestTwoModesGetTwoModes(t *testing.T) {
	expect.Slow(t)
	law := lawAt(fit(t, datatest.Curve(1, 2000, func(x float64, rng *rand.Rand) float64 {
		return 0.3*x + float64(2*rng.IntN(2)-1) + 0.2*rng.NormFloat64()
	}), Settings{}), 0)
	expect.Within(t, "density between the modes against that on them",
		math.Exp(law.LogDensity(0)-min(law.LogDensity(-1), law.LogDensity(1))), 0, 0.4)
}

func TestUntidyColumnsAndClasses(t *testing.T) {
	expect.Slow(t)
	rng := rand.New(rand.NewPCG(1, 1))
	text := "id,x,site,kind\n"
	for i := range 400 {
		x := rng.NormFloat64()
		site := rng.IntN(2)
		cell := fmt.Sprint(x)
		kind := "down"
		if x+2*float64(site) > 1 {
			kind = "up"
		}
		if i%20 == 0 {
			cell, kind = "NA", "blank" // only the flag for a missing cell tells this class
		} else if i%37 == 0 {
			kind = ""
		}
		text += fmt.Sprintf("%d,%s,%s,%s\n", i, cell, []string{"north", "south"}[site], kind)
	}
	var notes []string
	m := must(Fit(t.Context(), csv(text), Settings{Target: []string{" KIND "}, Members: 2},
		Options{Options: predict.Options{Notify: func(note string) {
			notes = append(notes, note)
		}}}))
	if said := strings.Join(notes, "\n"); !strings.Contains(said, "id (identifier)") ||
		!strings.Contains(said, "10 row(s) without a target") {
		t.Errorf("the notes are %q", said)
	}
	var got []string
	for _, p := range must(m.Predict(csv("extra,Site,x\n1,north,-1\n2,SOUTH,0\n3,north,\n4,east,3\n"),
		predict.Request{})) {
		got = append(got, m.Classes()[slices.Index(p.Probabilities, slices.Max(p.Probabilities))])
	}
	if want := []string{"down", "up", "blank", "up"}; !slices.Equal(got, want) {
		t.Errorf("classes %v, want %v", got, want)
	}
}

func TestThreadsDoNotChangeTheBits(t *testing.T) {
	run := func(threads int) *Result {
		return must(Fit(t.Context(), datatest.Curve(1, 300, datatest.NoisySine), Settings{
			Target:  []string{"y"},
			Members: 2,
			Epochs:  3,
			Width:   8,
		}, Options{Options: predict.Options{Threads: threads}}))
	}
	one := run(1)
	for _, threads := range []int{2, 8} {
		if other := run(threads); !reflect.DeepEqual(one.Members, other.Members) ||
			!reflect.DeepEqual(one.Info, other.Info) || !slices.Equal(one.History, other.History) {
			t.Errorf("%d threads changed the model", threads)
		}
	}
}

func TestARowsPredictionIsItsOwn(t *testing.T) {
	table := datatest.Curve(1, 200, datatest.NoisySine)
	m := fit(t, table, Settings{Members: 2, Epochs: 2, Width: 8})
	all := must(m.Predict(table, predict.Request{}))
	var group sync.WaitGroup
	for _, rows := range [][]int{{0}, {199, 3, 150}, {131}, {7, 7}} {
		group.Go(func() {
			for i, p := range must(m.Predict(table.Select(rows), predict.Request{})) {
				if !reflect.DeepEqual(p, all[rows[i]]) {
					t.Errorf("row %d has another prediction among other rows", rows[i])
				}
			}
		})
	}
	group.Wait()
}

func TestGorgoniaEngineRunsTheSameFit(t *testing.T) {
	run := func(engine string) *Result {
		s := Settings{Target: []string{"y"}, Members: 1, Epochs: 3, Width: 4, Steps: 2, Augment: new(1)}
		return must(Fit(t.Context(), datatest.Curve(1, 40, datatest.NoisySine), s,
			Options{Options: predict.Options{Engine: engine}}))
	}
	expect.Within(t, "difference in held-out loss",
		run("fast").History[3].HeldOutLoss-run("gorgonia").History[3].HeldOutLoss, -1e-4, 1e-4)
}

func TestImpossibleFitsAreRefused(t *testing.T) {
	rows := strings.Repeat("1,2,a\n2,3,b\n", 10)
	for _, c := range []struct {
		text    string
		s       Settings
		mention string
	}{
		{"x,y,z\n" + rows, Settings{Target: []string{"yy"}}, `did you mean "y"`},
		{"x,y,z\n" + rows + "1o,2,a\n", Settings{Target: []string{"y"}}, `data.csv, line 22, column "x": ` +
			`"1o" is not a number`},
		{"x,y\n" + strings.Repeat("1,5\n2,5\n", 10), Settings{Target: []string{"y"}}, "constant"},
		{"x,y\n1,2\n2,3\n", Settings{Target: []string{"y"}}, "at least 10"},
		{"x,y,z\n" + rows, Settings{Target: []string{"y", "z"}}, "only one target"},
		{"x,y,z\n" + rows, Settings{Target: []string{"y"}, Ignore: []string{"x", "z"}}, "no column to use"},
		{"x,y,z\n" + rows, Settings{Target: []string{"y"}, Width: -1}, "Width must be from 1"},
		{"x,y,z\n" + rows, Settings{Target: []string{"y"}, Width: 8192, Depth: 3}, "limit"},
		{"x,y,z\n" + rows, Settings{Target: []string{"y"}, Noise: "pink"}, "Noise is one of"},
		{"x,y,z\n" + rows, Settings{State: []string{"y"}}, "Time or Dt"},
		{"x,y,z\n" + rows, Settings{State: []string{"y"}, Time: "x"}, "line 4 has the same time as line 2"},
		{"t,y\n2020-01-01,1\n2020-01-02,2\n2020-13-45,3\n2020-01-04,1\n",
			Settings{State: []string{"y"}, Time: "t"}, `line 4, column "t"`},
		{"t,y\n1,1\n2,2\n3,1\n", Settings{State: []string{"y"}, Time: "t"},
			"line 2: the series that starts here is too short"},
		{"t,y\n1,1\n2,0\n3,1\n", Settings{
			State: []string{"y"},
			Time:  "t",
			Log:   []string{"y"},
		}, `line 3, column "y": 0 is not above 0`},
	} {
		_, err := Fit(t.Context(), csv(c.text), c.s, Options{})
		expect.Refused(t, err, c.mention)
	}
}
