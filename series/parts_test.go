package series_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// The benchmark of the same name in package bench takes 20 series of each.
func TestKinds(t *testing.T) {
	for _, k := range datatest.Kinds {
		table := k.Sample(0, 2000)
		m := fit(t, table, states("x"))
		s := m.Structure()
		if s.Stationary != k.Reverts || s.MeasurementNoise["x"] > 0 != k.Noisy || s.Hidden != k.Hidden ||
			len(s.Periods) > 0 != k.Seasonal || s.Volatility != k.Volatile || s.Nonlinear {
			t.Errorf("%s gets %+v", k.Name, s)
		}
		if check := must(analysis.CheckModel(t.Context(), m.Model)); !check.Passed() {
			t.Errorf("%s is faulted: %v", k.Name, check.Faults)
		}
	}
}

func TestSettingsSettleTheParts(t *testing.T) {
	s := states("x")
	s.Parts = family.Parts{
		Hidden: new(1), Period: []float64{10}, MeasurementNoise: family.On, Volatility: family.On,
		Nonlinear: family.Off,
	}
	got := fit(t, datatest.Kinds[0].Sample(1, 300), s).Structure()
	if got.Hidden != 1 || !slices.Equal(got.Periods, s.Period) || got.MeasurementNoise["x"] == 0 || !got.Volatility ||
		got.Nonlinear {
		t.Errorf("the structure is %+v", got)
	}

	s.Parts = family.Parts{Hidden: new(0), Period: []float64{0}, Nonlinear: family.Off}
	m := fit(t, datatest.Kinds[4].Sample(1, 1000), s)
	if faults := must(analysis.CheckModel(t.Context(), m.Model)).Faults; !strings.Contains(fmt.Sprint(faults),
		"as with a season") {
		t.Errorf("without its season, the faults are %q", faults)
	}
}

func TestTheSearchResumesWithTheSameBits(t *testing.T) {
	table := datatest.Kinds[2].Sample(1, 300)
	s := states("x")
	s.Epochs = 20
	whole := train.Options{Dir: t.TempDir()}
	must(train.Fit(t.Context(), table, s, whole))
	broken := train.Options{Dir: t.TempDir(), Resume: true}
	stops := 0
	for ; ; stops++ {
		ctx, cancel := context.WithCancel(t.Context())
		fits := 0
		broken.Threads = 1 + stops%3
		broken.Working = func(p train.Progress) {
			if strings.HasPrefix(p.Phase, "choosing") {
				if fits++; fits == 3 {
					cancel()
				}
			}
		}
		_, err := train.Fit(ctx, table, s, broken)
		cancel()
		if !errors.Is(err, context.Canceled) || stops > 50 {
			must(0, err)
			break
		}
	}
	checkpoint := func(o train.Options) []byte {
		return must(os.ReadFile(filepath.Join(o.Dir, checkpoints.Checkpoint)))
	}
	if stops < 2 || !bytes.Equal(checkpoint(whole), checkpoint(broken)) {
		t.Errorf("after %d stops, the checkpoint differs", stops)
	}
}

// monthly is a temperature with a season, and the season's sine and cosine. The last rows have no temperature.
func monthly(months, future int) string {
	rng := rand.New(rand.NewPCG(1, 1))
	text := "date,temp,sin,cos\n"
	for month := range months + future {
		sine, cosine := math.Sincos(2 * math.Pi * float64(month) / 12)
		temperature := fmt.Sprintf("%.1f", 15-8*cosine+rng.NormFloat64())
		if month >= months {
			temperature = ""
		}
		date := time.Date(1990, time.Month(month+1), 1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		text += fmt.Sprintf("%s,%s,%.4f,%.4f\n", date, temperature, sine, cosine)
	}
	return text
}

func TestASeasonComesFromTheCalendarOrFromCovariates(t *testing.T) {
	past := parse(monthly(240, 0))
	july := func(all []predict.Estimate) {
		t.Helper()
		mean, deviation := all[6].Laws[0].Moments()
		expect.Within(t, "July", mean, 22.3, 23.7)
		expect.Within(t, "its deviation", deviation, 0.8, 1.3)
		if date := data.FormatDays(all[6].Time); date != "2010-07-01" || len(all) != 12 {
			t.Errorf("of %d forecasts, the seventh is for %s", len(all), date)
		}
	}
	s := train.Settings{State: []string{"temp"}, Time: "date"}
	july(must(fit(t, past, s).Forecast(t.Context(), past, predict.Horizon{Length: 365})))

	s.Covariates = []string{"sin", "cos"}
	m := fit(t, past, s)
	july(must(m.Forecast(t.Context(), parse(monthly(240, 12)), predict.Horizon{})))
	_, err := m.Forecast(t.Context(), past, predict.Horizon{Length: 365})
	expect.Refused(t, err, "Hold")
	_, err = m.Predict(past, predict.Request{Horizon: 180})
	expect.Refused(t, err, "Hold")
	must(m.Forecast(t.Context(), past, predict.Horizon{Length: 365, Hold: true}))
	january, _ := must(m.Predict(past, predict.Request{Horizon: 180, Hold: true}))[12].Laws[0].Moments()
	expect.Within(t, "half a year after a January that is held", january, 4, 12)

	s.Period = []float64{12}
	_, err = train.Fit(t.Context(), past, s, train.Options{})
	expect.Refused(t, err, "days apart")
}

func TestSmoothingFillsAGapFromBothSides(t *testing.T) {
	m := fit(t, datatest.Kinds[0].Sample(1, 1000), states("x"))
	_, noise := slopeAndNoise(m, 0)
	all := must(m.Smooth(t.Context(), parse("t,x\n4,10\n1,\n0,2\n,7\n")))
	mean, deviation := all[1].Laws[0].Moments()
	expect.Within(t, "the mean of a Brownian bridge", mean, 3.999, 4.001)
	expect.Within(t, "its deviation", deviation/noise/math.Sqrt(0.75), 0.999, 1.001)
	if all[3].Laws != nil {
		t.Errorf("a row without a time gets %v", all[3])
	}
}

func TestPredictUsesEarlierRowsOnlyIfTheyHaveTimes(t *testing.T) {
	m := fit(t, datatest.Kinds[3].Sample(1, 1000), states("x"))
	last := func(text string) (mean, deviation float64) {
		all := must(m.Predict(parse(text), predict.Request{}))
		return all[2].Laws[0].Moments()
	}
	rising, sure := last("t,x\n0,-0.6\n1,-0.3\n2,0\n3,9\n")
	alone, unsure := last("x\n-0.6\n-0.3\n0\n")
	expect.Within(t, "after a rise", rising, 0.2, 0.35)
	expect.Within(t, "alone", alone, -0.05, 0.05)
	expect.Within(t, "ratio of the deviations", unsure/sure, 2, 4)
	var ends []float64
	must(0, m.Simulate(t.Context(), predict.Simulation{
		From:    []float64{0},
		Horizon: 1,
		Every:   1,
		Paths:   2000,
	}, func(f predict.Future) error {
		ends = append(ends, f.States[1]*f.States[1])
		return nil
	}))
	expect.Within(t, "simulated against predicted deviation", math.Sqrt(mean(ends))/unsure, 0.93, 1.07)
}

func mean(values []float64) (total float64) {
	for _, v := range values {
		total += v / float64(len(values))
	}
	return total
}

func TestReplicatesAreMeasurementsAndMixedSeriesAreRefused(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	replicates, mixed := "t,x\n", "t,x\n"
	var one, other float64
	for time := range 400 {
		one = 0.9*one + rng.NormFloat64()
		other = 0.9*other + rng.NormFloat64()
		replicates += fmt.Sprintf("%d,%.4f\n%[1]d,%.4[3]f\n", time, one+0.5*rng.NormFloat64(),
			one+0.5*rng.NormFloat64())
		mixed += fmt.Sprintf("%d,%.4f\n%[1]d,%.4[3]f\n", time, one, other)
	}
	expect.Within(t, "measurement noise",
		fit(t, parse(replicates), states("x")).Structure().MeasurementNoise["x"], 0.45, 0.55)
	_, err := train.Fit(t.Context(), parse(mixed), states("x"), train.Options{})
	expect.Refused(t, err, "line 3 has the same time as line 2")
}

func TestEveryObservedCellIsUsed(t *testing.T) {
	// The two states are never measured together.
	process := datatest.OU(0.5, 1, 3000, 0.1)
	process.States = []string{"x", "y"}
	process.Start = datatest.Fixed([]float64{0, 0})
	process.Drift = func(x []float64) []float64 { return []float64{-x[0], -x[1]} }
	process.Noise = func(_, w []float64) []float64 { return []float64{0.5 * w[0], 0.5 * w[1]} }
	table := process.Sample(1)
	for row := range table.Rows {
		table.Columns[2+row%2].Numbers[row] = math.NaN()
	}
	m := fit(t, table, states("x", "y"))
	slope, noise := slopeAndNoise(m, 1)
	expect.Within(t, "θ", -slope, 0.75, 1.25)
	expect.Within(t, "σ", noise, 0.46, 0.54)
	expect.Within(t, "checked rows", float64(must(analysis.Analyze(m.Model, analysis.Request{})).Check.Transitions),
		2999, 2999)
}

func TestManyColumnsAreReadOutFromAFew(t *testing.T) {
	const columns, error = 30, 0.1
	var names []string
	for k := range columns {
		names = append(names, fmt.Sprint("x", k))
	}
	var a, b float64
	table := datatest.Table(1, 1200, func(rng *rand.Rand) (row []float64) {
		a, b = 0.95*a+0.3*rng.NormFloat64(), 0.9*b+0.4*rng.NormFloat64()
		for k := range columns - 1 {
			row = append(row, a*math.Cos(float64(k))+b*math.Sin(float64(k))+error*rng.NormFloat64())
		}
		return append(row, 7)
	}, names...)
	m := fit(t, head(table, 1000), train.Settings{State: names, Dt: 1})
	expect.Within(t, "components", float64(m.Structure().Components), 2, 2)
	scores := must(m.Evaluate(table, predict.Request{After: "999"}))
	expect.Within(t, "RMSE", scores.RMSE, 0.32, 0.39) // the true model's is 0.36
	expect.Within(t, "coverage", scores.Coverage90, 0.86, 0.95)
	truth := table.Columns[3].Numbers[500]
	table.Columns[3].Numbers[500] = math.NaN()
	filled, _ := must(m.Smooth(t.Context(), table))[500].Laws[3].Moments()
	expect.Within(t, "error of a filled cell", filled-truth, -4*error, 4*error)
}

func TestASlowReversionIsFoundInALongRecord(t *testing.T) {
	s := states("x")
	s.Model = "linear"
	slope, _ := slopeAndNoise(fit(t, datatest.OU(0.5, 1, 100_000, 0.001).Sample(1), s), 0)
	expect.Within(t, "θ", -slope, 0.6, 1.5)
}

func TestWildPathsDoNotWidenAForecastsBody(t *testing.T) {
	x := 0.0
	table := datatest.Table(1, 2000, func(rng *rand.Rand) []float64 {
		x = 0.8*x + math.Exp(1.2*rng.NormFloat64())*rng.NormFloat64()
		return []float64{x}
	}, "x")
	m := fit(t, table, train.Settings{State: []string{"x"}, Dt: 1})
	var ends []float64
	simulation := predict.Simulation{From: table.Columns[0].Numbers[1999:], Horizon: 10, Every: 10, Paths: 20_000}
	must(0, m.Simulate(t.Context(), simulation, func(f predict.Future) error {
		ends = append(ends, f.States[1])
		return nil
	}))
	slices.Sort(ends)
	law := lastForecast(t, m, table, 10)
	expect.Within(t, "width against that of simulations",
		(law.Quantile(0.95)-law.Quantile(0.05))/(ends[19_000]-ends[1000]), 0.9, 1.12)
}
