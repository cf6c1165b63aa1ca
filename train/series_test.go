package train

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/series"
)

var oneState = Settings{State: []string{"x"}, Time: "t", ID: "id"}

// slopeAndNoise are the least-squares slope of the drift, and the mean noise, over the data.
func slopeAndNoise(m *Result, table *data.Table) (slope, noise float64) {
	var xs, drifts []float64
	for _, l := range must(m.Field(table)) {
		xs = append(xs, l.State[0])
		drifts = append(drifts, l.Drift[0])
		noise += l.Diffusion[0] / float64(table.Rows)
	}
	_, slope = stat.LinearRegression(xs, drifts, nil, false)
	return slope, noise
}

func TestManyShortSeries(t *testing.T) {
	expect.Slow(t)
	process := datatest.OU(0.5, 200, 100, 0.05)
	m := fit(t, process.Sample(1), oneState)
	_, noise := slopeAndNoise(m, process.Sample(1))
	expect.Within(t, "noise", noise, 0.45, 0.55)
	process.Series = 40
	expect.Within(t, "coverage", must(m.Evaluate(process.Sample(2), predict.Request{})).Coverage90, 0.87, 0.93)
}

func unevenOU(series int) *data.Table {
	process := datatest.OU(0.5, series, 0, 0)
	process.Points = func(rng *rand.Rand) int { return 20 + rng.IntN(81) }
	process.Gap = func(rng *rand.Rand) float64 { return 0.01 + 0.19*rng.Float64() }
	return process.Sample(1)
}

func TestUnevenGaps(t *testing.T) {
	expect.Slow(t)
	_, noise := slopeAndNoise(fit(t, unevenOU(200), oneState), unevenOU(200))
	expect.Within(t, "noise", noise, 0.45, 0.55)
}

func TestCovariates(t *testing.T) {
	expect.Slow(t)
	process := datatest.OU(0.2, 100, 50, 0.1)
	process.States = []string{"x", "u"}
	process.Start = func(rng *rand.Rand) []float64 { return []float64{rng.NormFloat64(), rng.NormFloat64()} }
	process.Drift = func(x []float64) []float64 { return []float64{x[1] - x[0], 0} }
	process.Noise = func(_, w []float64) []float64 { return []float64{0.2 * w[0], 0} }
	s := oneState
	s.Covariates = []string{"u"}
	m := fit(t, process.Sample(1), s)
	field := must(m.Field(datatest.Points([]string{"x", "u"}, 0, -0.5, 0, 0.5)))
	expect.Within(t, "∂f/∂u", field[1].Drift[0]-field[0].Drift[0], 0.85, 1.15)
	_, err := m.Predict(datatest.Points([]string{"x"}, 0), predict.Request{})
	expect.Refused(t, err, `no column "u"`)
}

func TestUnitOfTimeDoesNotMatter(t *testing.T) {
	expect.Slow(t)
	hours := datatest.OU(0.5, 1, 2000, 0.1).Sample(1)
	seconds := datatest.OU(0.5, 1, 2000, 0.1).Sample(1)
	floats.Scale(3600, seconds.Columns[1].Numbers)
	a := fit(t, hours, oneState)
	b := fit(t, seconds, oneState)
	at := datatest.Points([]string{"x"}, 0.4)
	forecast := func(m *Result, horizon float64) float64 {
		return must(m.Predict(at, predict.Request{Horizon: horizon}))[0].Laws[0].Quantile(0.8)
	}
	expect.Within(t, "difference in forecasts, in spreads", (forecast(a, 1)-forecast(b, 3600))/0.354, -0.01, 0.01)
	expect.Within(t, "ratio of drifts", must(a.Field(at))[0].Drift[0]/must(b.Field(at))[0].Drift[0], 3564, 3636)
	expect.Within(t, "ratio of noises", must(a.Field(at))[0].Diffusion[0]/must(b.Field(at))[0].Diffusion[0], 59.4, 60.6)
}

func TestPositiveStateStaysPositiveAndFinite(t *testing.T) {
	expect.Slow(t)
	table := datatest.OU(2, 1, 2000, 0.1).Sample(1)
	s := oneState
	for row, v := range table.Columns[2].Numbers {
		table.Columns[2].Numbers[row] = math.Exp(v)
	}
	s.Log = []string{"x"}
	m := fit(t, table, s)
	count := 0
	step := m.Own.(*series.Model).Timing.MaxStep
	for from, paths := range map[float64]int{0.01: 10_000, 1e30: 16} {
		must(0, m.Simulate(t.Context(), predict.Simulation{
			From:    []float64{from},
			Horizon: 1000 * step,
			Every:   step,
			Paths:   paths,
		}, func(f predict.Future) error {
			count += len(f.States)
			if !(slices.Min(f.States) > 0) || f.States[len(f.States)-1] > 1e4 {
				t.Fatalf("path %d has values from %v to %v", f.Path, slices.Min(f.States), slices.Max(f.States))
			}
			return nil
		}))
	}
	expect.Within(t, "states", float64(count), 10_016*1001, 10_016*1001)
	// By Itô's formula, e^X has drift e^x·(2 − x) and noise 2·e^x.
	field := must(m.Field(datatest.Points([]string{"x"}, 1)))[0]
	expect.Within(t, "drift at 1", field.Drift[0], 1.5, 2.5)
	expect.Within(t, "noise at 1", field.Diffusion[0], 1.8, 2.2)
}

func TestOneLongSeries(t *testing.T) {
	expect.Slow(t)
	table := datatest.OU(0.5, 1, 20_000, 0.1).Sample(1)
	m := fit(t, table, oneState)
	slope, noise := slopeAndNoise(m, table)
	expect.Within(t, "slope", slope, -1.15, -0.85)
	expect.Within(t, "noise", noise, 0.45, 0.55)
	if faults := must(analysis.CheckModel(t.Context(), m.Model)).Faults; len(faults) > 0 {
		t.Errorf("the check faults the true model: %v", faults)
	}
}

func TestCoarseSamplingDoesNotBias(t *testing.T) {
	expect.Slow(t)
	table := datatest.OU(0.5, 1, 5000, 1).Sample(1)
	slope, noise := slopeAndNoise(fit(t, table, oneState), table)
	expect.Within(t, "θ", -slope, 0.9, 1.1)
	expect.Within(t, "σ", noise, 0.45, 0.55)
}

func TestMeasurementNoiseThatIsRuledOutIsNamed(t *testing.T) {
	expect.Slow(t)
	table := datatest.OU(0.5, 1, 5000, 0.05).Sample(1)
	rng := rand.New(rand.NewPCG(1, 1))
	for row := range table.Rows {
		table.Columns[2].Numbers[row] += 0.1 * rng.NormFloat64()
	}
	s := oneState
	s.MeasurementNoise, s.Hidden = family.Off, new(0)
	if faults := strings.Join(must(analysis.CheckModel(t.Context(), fit(t, table, s).Model)).Faults,
		" "); !strings.Contains(faults, "measurement noise") {
		t.Errorf("the faults are %q", faults)
	}
}

// fieldErrors are the relative RMS errors of the drift and of the noise, over the central 90% of the data.
func fieldErrors(m *Result, table *data.Table, p datatest.Process) (drift, noise float64) {
	var bounds [][2]float64
	for _, c := range table.Columns[2:] {
		sorted := slices.Sorted(slices.Values(c.Numbers))
		bounds = append(bounds, [2]float64{sorted[table.Rows/20], sorted[table.Rows*19/20]})
	}
	var got, want [2][]float64
	for _, l := range must(m.Field(table)) {
		central := true
		deviations := make([]float64, len(l.State))
		for j, x := range l.State {
			central = central && bounds[j][0] <= x && x <= bounds[j][1]
			unit := make([]float64, len(l.State))
			unit[j] = 1
			for k, entry := range p.Noise(l.State, unit) {
				deviations[k] = math.Hypot(deviations[k], entry)
			}
		}
		if central {
			got = [2][]float64{append(got[0], l.Drift...), append(got[1], l.Diffusion...)}
			want = [2][]float64{append(want[0], p.Drift(l.State)...), append(want[1], deviations...)}
		}
	}
	return floats.Distance(got[0], want[0], 2) / floats.Norm(want[0], 2), floats.Distance(got[1], want[1],
		2) / floats.Norm(want[1], 2)
}

func TestDoubleWell(t *testing.T) {
	expect.Slow(t)
	process := datatest.OU(1, 1, 20_000, 0.25)
	process.Drift = func(x []float64) []float64 { return []float64{x[0] - x[0]*x[0]*x[0]} }
	process.Noise = func(x, w []float64) []float64 { return []float64{0.5 * math.Sqrt(1+0.5*x[0]*x[0]) * w[0]} }
	truth := analysis.NewSystem(1, process.Drift, func(x []float64) []float64 { return process.Noise(x, []float64{1}) })
	var ratios []float64
	for seed := range uint64(5) {
		table := process.Sample(1 + seed)
		m := fit(t, table, oneState)
		drift, noise := fieldErrors(m, table, process)
		expect.Within(t, "error of the drift", drift, 0, 0.1)
		expect.Within(t, "error of the noise", noise, 0, 0.1)
		expect.Within(t, "excess kurtosis of the residuals", m.HeldOut.Residuals[0].ExcessKurtosis, -0.4, 0.4)

		result := must(analysis.Analyze(m.Model, analysis.Request{}))
		if len(result.Stable) != 2 || len(result.Pairs) != 2 {
			t.Fatalf("the stable states are %v", result.Stable)
		}
		for i, well := range []float64{-1, 1} {
			expect.Within(t, "well", result.Stable[i].State[0], well-0.05, well+0.05)
			pair := result.Pairs[i]
			ratio := pair.Action.Action / must(truth.Action([]float64{well}, []float64{-well}, pair.Horizon)).Action
			// From sample to sample the action scatters by 7%, so this is three standard deviations.
			expect.Within(t, "action against the true one", ratio, 0.79, 1.21)
			ratios = append(ratios, ratio)
		}
	}
	expect.Within(t, "mean action against the true one", stat.Mean(ratios, nil), 0.93, 1.07)
}

func TestOscillatorWithCorrelatedNoise(t *testing.T) {
	expect.Slow(t)
	process := datatest.Process{
		States: []string{"x", "v"}, Series: 1, Points: datatest.Fixed(20_000), Gap: datatest.Fixed(0.2),
		Start: datatest.Fixed([]float64{1, 0}),
		Drift: func(x []float64) []float64 { return []float64{x[1], (1-x[0]*x[0])*x[1] - x[0]} },
		Noise: func(_, w []float64) []float64 { return []float64{0.3 * w[0], 0.24*w[0] + 0.32*w[1]} },
	}
	table := process.Sample(1)
	m := fit(t, table, Settings{State: process.States, Time: "t"})
	drift, noise := fieldErrors(m, table, process)
	expect.Within(t, "error of the drift", drift, 0, 0.1)
	expect.Within(t, "error of the noise", noise, 0, 0.1)
	expect.Within(t, "gain in NLL over the linear SDE", m.HeldOut.Linear.NLL-m.HeldOut.NLL, 0.2, 5)

	var moves [2][]float64
	must(0, m.Simulate(t.Context(), predict.Simulation{
		From:    []float64{2, 0},
		Horizon: 0.01,
		Every:   0.01,
		Paths:   10_000,
	}, func(f predict.Future) error {
		moves = [2][]float64{append(moves[0], f.States[2]), append(moves[1], f.States[3])}
		return nil
	}))
	expect.Within(t, "correlation of the noise", stat.Correlation(moves[0], moves[1], nil), 0.54, 0.66)
}
