package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/series"
)

func (p *page) series(m *series.Model, analysed *analysis.Result) error {
	p.seriesVerdict(m, analysed)
	if m.Stochastic {
		atSample, err := m.FieldAt(p.ctx, overview(m))
		if err == nil && len(m.Targets) == 2 {
			err = p.phasePortrait(m, analysed)
		}
		for k := 0; k < min(len(m.Targets), shownTargets) && err == nil; k++ {
			err = p.driftAndNoise(m, k, atSample)
		}
		if err != nil {
			return err
		}
	}
	if err := p.fan(m); err != nil {
		return err
	}
	if analysed != nil {
		p.longRun(analysed.Check.LongRun)
		p.transitionPaths(m, analysed.Pairs)
	}
	rows := m.Sample.HeldOut.Thin(600)
	predictions, err := family.PredictAll(p.ctx, m, rows, predict.Request{})
	if err == nil {
		p.calibration(rows, predictions)
	}
	return err
}

func (p *page) seriesVerdict(m *series.Model, analysed *analysis.Result) {
	versus := func(other *family.Regression) string {
		const level = 0.005
		switch gain := other.NLL - m.HeldOut.NLL; {
		case gain > level:
			return fmt.Sprintf("better (by %s nats a transition) than", prose.Number(gain))
		case gain < -level:
			return fmt.Sprintf("worse (by %s nats a transition) than", prose.Number(-gain))
		}
		return "about as well as"
	}
	if m.Baseline != nil {
		p.conclude("The model explains held-out transitions %s a linear SDE.", versus(m.HeldOut.Linear))
	}
	if m.HeldOut.RandomWalk != nil {
		p.conclude("It does %s a random walk, and its 90%% intervals hold %.0f%% of the next values.",
			versus(m.HeldOut.RandomWalk), 100*m.HeldOut.Coverage90)
	}
	if analysed == nil {
		p.Verdict = append(p.Verdict, analysis.CheckResiduals(m.HeldOut).Faults...)
		return
	}
	p.Verdict = append(p.Verdict, analysed.Check.Faults...)
	if analysed.Check.Passed() {
		p.conclude("The checks of the model found no fault.")
	}
}

// fan forecasts from the start of the longest held-out series, and shows what then happened.
func (p *page) fan(m *series.Model) error {
	held := series.TransitionsOf(m.Sample.HeldOut)
	counts := map[float64]int{}
	best := held.Series[0]
	for _, id := range held.Series {
		counts[id]++
		if counts[id] > counts[best] {
			best = id
		}
	}
	start := slices.Index(held.Series, best)
	seen := series.TransitionsOf(held.Where(func(row int) bool {
		soon := held.Time[row]-held.Time[start] < 8*m.Timing.Relaxation
		return held.Series[row] == best && (row < start+20 || row < start+400 && soon)
	}))
	times := make([]float64, seen.Len()+1)
	floats.CumSum(times[1:], seen.Gap)
	const points = 24
	rows := series.TransitionsOf(seen.Select(make([]int, points)))
	for i := range rows.Gap {
		rows.Gap[i] = times[seen.Len()] * math.Pow(float64(i+1)/points, 2)
	}
	predictions, err := family.PredictAll(p.ctx, m, rows.Rows, predict.Request{})
	for k := 0; k < min(len(m.Targets), shownTargets) && err == nil; k++ {
		ahead := func(level float64) []float64 {
			return append([]float64{seen.From[k][0]}, column(predictions, func(p predict.Prediction) float64 {
				return p.Laws[k].Quantile(level)
			})...)
		}
		c := p.chart("Forecast of "+m.Targets[k].Name, "time ahead ("+m.Timing.Unit()+")", m.Targets[k].Name,
			"From the start of a held-out stretch.")
		horizons := append([]float64{0}, rows.Gap...)
		c.band("90% interval", faded(blue, 0x28), horizons, ahead(0.05), ahead(0.95))
		c.band("50% interval", faded(blue, 0x48), horizons, ahead(0.25), ahead(0.75))
		c.line("median", blue, horizons, ahead(0.5))
		c.line("what happened", faded(orange, 0xe0), times, append([]float64{seen.From[k][0]}, seen.Targets[k]...))
	}
	return err
}

func (p *page) longRun(all []analysis.LongRun) {
	for _, l := range all[:min(len(all), shownTargets)] {
		edges := spanOf(slices.Concat(l.Observed, l.Simulated), 31)
		steps := func(sorted []float64) (xs, heights []float64) {
			for i := 1; i < len(edges); i++ {
				share := stat.CDF(edges[i], stat.Empirical, sorted, nil) -
					stat.CDF(edges[i-1], stat.Empirical, sorted, nil)
				height := share / (edges[i] - edges[i-1])
				xs = append(xs, edges[i-1], edges[i])
				heights = append(heights, height, height)
			}
			return xs, heights
		}
		c := p.chart("Long-run distribution of "+l.State, l.State, "density",
			"If the series is stationary and the model right, the two agree.")
		xs, observed := steps(l.Observed)
		_, simulated := steps(l.Simulated)
		c.band("data", faded(grey, 0x60), xs, make([]float64, len(xs)), observed)
		c.line("simulated", blue, xs, simulated)
	}
}

func (p *page) transitionPaths(m *series.Model, pairs []analysis.Pair) {
	for k := 0; k < min(len(m.Targets), shownTargets) && pairs[0].Path != nil; k++ {
		c := p.chart("Likeliest transitions of "+m.Targets[k].Name, "time ("+m.Timing.Unit()+")", m.Targets[k].Name,
			"The paths of least action between the stable states.")
		for i, pair := range pairs[:min(len(pairs), 4)] {
			name := fmt.Sprintf("%s to %s, action %s", prose.Number(pair.From[k]), prose.Number(pair.To[k]),
				prose.Number(pair.Action.Action))
			c.line(name, []color.NRGBA{blue, orange, green, grey}[i], pair.Times, coordinate(pair.Path, k))
		}
	}
}
