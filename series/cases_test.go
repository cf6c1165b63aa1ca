package series_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(name string) *data.Table {
	return must(data.Read(filepath.Join("testdata", name+".gz"), data.Options{}))
}

func parse(text string) *data.Table {
	return must(must(data.NewReader(strings.NewReader(text), "data.csv",
		data.Options{EmptyRows: true})).Next(math.MaxInt))
}

func states(names ...string) train.Settings { return train.Settings{State: names, Time: "t"} }

func fit(t *testing.T, table *data.Table, s train.Settings) *train.Result {
	t.Helper()
	expect.Slow(t)
	m := must(train.Fit(t.Context(), table, s, train.Options{}))
	t.Log(m.Structure().Reasons)
	return m
}

func head(table *data.Table, rows int) *data.Table {
	picks := make([]int, rows)
	for i := range picks {
		picks[i] = i
	}
	return table.Select(picks)
}

// slopeAndNoise are those of a state's drift along itself, and its noise, at the origin.
func slopeAndNoise(m *train.Result, k int) (slope, noise float64) {
	const nudge = 0.3
	d := len(m.Targets)
	points := make([]float64, 2*d)
	points[d+k] = nudge
	field := must(m.Field(datatest.Points(m.Targets.Names(), points...)))
	return (field[1].Drift[k] - field[0].Drift[k]) / nudge, field[0].Diffusion[k]
}

func stableStates(t *testing.T, m *train.Result, want ...float64) []analysis.StableState {
	t.Helper()
	stable := must(analysis.Analyze(m.Model, analysis.Request{})).Stable
	if len(stable) != len(want) {
		t.Fatalf("the stable states are %v, want %v", stable, want)
	}
	for i, s := range stable {
		expect.Within(t, "stable state", s.State[0], want[i]-0.1, want[i]+0.1)
	}
	return stable
}

func lastForecast(t *testing.T, m *train.Result, table *data.Table, horizon float64) predict.Law {
	return must(m.Forecast(t.Context(), table, predict.Horizon{Length: horizon, Every: horizon}))[0].Laws[0]
}

func oddRows(t *testing.T, m *train.Result) string {
	return strings.Join(must(analysis.CheckModel(t.Context(), m.Model)).Odd, " ")
}

func TestMeasurementNoiseDoesNotInflateTheEquation(t *testing.T) {
	slope, noise := slopeAndNoise(fit(t, read("noisy-ou.csv"), states("x")), 0)
	expect.Within(t, "θ", -slope, 0.94, 1.04)
	expect.Within(t, "σ", noise, 0.94, 1.04)

	m := fit(t, read("noisy-wells.csv"), states("x"))
	for _, s := range stableStates(t, m, -1, 1) {
		expect.Within(t, "relaxation", s.Relaxation, 0.4, 0.6)
	}
	_, noise = slopeAndNoise(m, 0)
	expect.Within(t, "g", noise, 0.45, 0.55)
	expect.Within(t, "measurement noise", m.Structure().MeasurementNoise["x"], 0.135, 0.165)
}

func TestAPositionWithoutNoiseOfItsOwn(t *testing.T) {
	s := states("x", "v")
	for _, s.Steps = range []int{0, 2} {
		m := fit(t, read("oscillator.csv"), s)
		slope, noise := slopeAndNoise(m, 1)
		expect.Within(t, "friction", -slope, 0.9*0.364, 1.1*0.364)
		expect.Within(t, "g", noise, 0.485, 0.515)
		// To rest at x = 1 takes the energy 1/2, and so an action of 2·friction·energy/g².
		pair := must(analysis.Analyze(m.Model, analysis.Request{
			From:    []float64{0, 0},
			To:      []float64{1, 0},
			Horizon: 30,
		})).Pairs[0]
		expect.Within(t, "action against the closed form", pair.Action.Action/(-slope/noise/noise), 0.9, 1.1)
		if pair.Upper.Known() {
			t.Errorf("a straight line has the action %v", pair.Upper)
		}
	}
}

func TestAHiddenVelocity(t *testing.T) {
	table := read("position-only.csv")
	m := fit(t, head(table, 8000), states("x"))
	scores := must(m.Evaluate(table, predict.Request{After: "1599.8"}))
	expect.Within(t, "rows", float64(scores.Rows), 2000, 2000)
	expect.Within(t, "NLL", scores.NLL, -1, 0.05)
	expect.Within(t, "hidden states", float64(m.Structure().Hidden), 1, 1)
}

func TestTwentyStatesWithCorrelatedNoise(t *testing.T) {
	table := read("network.csv")
	s := train.Settings{Dt: 0.1}
	for _, c := range table.Columns {
		s.State = append(s.State, c.Name)
	}
	m := fit(t, head(table, 2500), s)
	var decay float64
	for k := range s.State {
		slope, _ := slopeAndNoise(m, k)
		decay -= slope / float64(len(s.State))
	}
	expect.Within(t, "decay", decay, 0.9, 1.1)
	expect.Within(t, "NLL", must(m.Evaluate(table, predict.Request{After: "249.9"})).NLL, -2, -0.75)
}

func TestSubjectsWithLevelsOfTheirOwn(t *testing.T) {
	s := states("x")
	s.ID = "id"
	m := fit(t, read("subjects.csv"), s)
	expect.Within(t, "θ", 1/must(analysis.Analyze(m.Model, analysis.Request{})).Stable[0].Relaxation, 0.8, 1.2)
}

func TestADoseActsAtOnce(t *testing.T) {
	s := states("C")
	s.ID = "id"
	s.Impulse = []string{"amt"}
	mean, deviation := lastForecast(t, fit(t, read("doses.csv"), s), parse("id,t,amt,C\n1,0,10,0\n"), 8).Moments()
	expect.Within(t, "mean", mean, 2.7, 3.3)
	expect.Within(t, "deviation", deviation, 0.9, 1.3)
}

func TestTheLatestRowsAreTrainedOn(t *testing.T) {
	stableStates(t, fit(t, read("late-tipping.csv"), states("x")), -1, 1)
}

func TestARiseGoesOn(t *testing.T) {
	mean, deviation := lastForecast(t, fit(t, read("trend.csv"), states("y")), read("trend.csv"), 200).Moments()
	expect.Within(t, "mean", mean, 508, 512)
	expect.Within(t, "deviation", deviation, 7, 12)

	s := states("S")
	s.Log = s.State
	m := fit(t, read("growth.csv"), s)
	stableStates(t, m)
	law := lastForecast(t, m, read("growth.csv"), 5)
	expect.Within(t, "top against bottom", law.Quantile(0.95)/law.Quantile(0.05), 4, 8)
}

func TestAWeekendIsOneTradingDay(t *testing.T) {
	table := read("weekends.csv")
	m := fit(t, table, train.Settings{State: []string{"close"}, Time: "date", Log: []string{"close"}})
	_, deviation := lastForecast(t, m, parse("date,close\n2024-05-03,100\n"), 3).Moments()
	expect.Within(t, "Friday to Monday, in per cent", deviation, 0.95, 1.05)
	var dates []string
	for _, e := range must(m.Forecast(t.Context(), table, predict.Horizon{Length: 4})) {
		dates = append(dates, data.FormatDays(e.Time))
	}
	if !slices.Equal(dates, []string{"2024-04-22", "2024-04-23"}) {
		t.Errorf("the forecast is for %v", dates)
	}
}

func TestAnAngleHasOneWell(t *testing.T) {
	s := train.Settings{State: []string{"chi"}, Time: "time"}
	for _, s.Angle = range [][]string{nil, {"chi"}} {
		m := fit(t, read("angle.dat"), s)
		stableStates(t, m, 2.9)
		across := analysis.Request{From: []float64{3}, To: []float64{-3}, Horizon: 2}
		expect.Within(t, "action across the cut", must(analysis.Analyze(m.Model, across)).Pairs[0].Action.Action, 0, 2)
		expect.Within(t, "coverage", must(m.Evaluate(read("angle.dat"), predict.Request{})).Coverage90, 0.86, 0.94)
	}
}

func TestAStaleStretchIsNamedAndLeftOut(t *testing.T) {
	table := read("stale.csv")
	m := fit(t, table, states("p"))
	if odd := oddRows(t, m); !strings.Contains(odd, "Lines 153 to 301: p is stale") {
		t.Errorf("the check says %q", odd)
	}
	var covered, all float64
	for row, p := range must(m.Predict(table, predict.Request{}))[:table.Rows-1] {
		if row < 149 || row > 300 {
			all++
			if math.Abs(p.Laws[0].CDF(table.Columns[1].Numbers[row+1])-0.5) < 0.45 {
				covered++
			}
		}
	}
	expect.Within(t, "coverage", covered/all, 0.87, 0.93)
}

func TestOneOddRowChangesNothing(t *testing.T) {
	process := datatest.OU(0.5, 1, 4000, 0.1)
	process.Drift = func(x []float64) []float64 { return []float64{x[0] - x[0]*x[0]*x[0]} }
	want := stableStates(t, fit(t, process.Sample(1), states("x")), -1, 1)
	for _, spoil := range []func(times, values []float64){
		func(times, _ []float64) { times[2000] = times[1999] + 1e-6 },
		func(_, values []float64) { values[2000] = 99 },
	} {
		table := process.Sample(1)
		spoil(table.Columns[1].Numbers, table.Columns[2].Numbers)
		m := fit(t, table, states("x"))
		for i, s := range stableStates(t, m, -1, 1) {
			expect.Within(t, "relaxation against the clean one", s.Relaxation/want[i].Relaxation, 0.98, 1.02)
		}
		if odd := oddRows(t, m); !strings.Contains(odd, fmt.Sprintf("Line %d:", table.Line(2000))) {
			t.Errorf("the check says %q", odd)
		}
	}
}

func TestStaleStretchesBeyondThoseNamedAreCounted(t *testing.T) {
	table := datatest.Kinds[1].Sample(1, 2000)
	m := fit(t, table, states("x"))
	const stretches, length, apart = 10, 15, 180
	values := table.Columns[1].Numbers
	for i := 1; i <= stretches; i++ {
		copy(values[i*apart:], slices.Repeat([]float64{0.25}, length))
	}
	odd := must(m.Evaluate(table, predict.Request{})).Odd
	if !slices.Contains(odd, "There are 2 more such places.") || strings.Contains(fmt.Sprint(odd), "missing") {
		t.Errorf("the scores say %q", odd)
	}
}
