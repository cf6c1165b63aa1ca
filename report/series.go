package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"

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
	rows := m.Sample.HeldOut
	predictions, err := family.PredictAll(p.ctx, m, rows, predict.Request{Hold: true})
	if err != nil {
		return err
	}
	var scored []int
	for row, own := range predictions {
		if own.Laws != nil && rows.Targets.Complete(row) {
			predictions[len(scored)] = own
			scored = append(scored, row)
		}
	}
	if scored != nil {
		p.calibration(rows.Select(scored), predictions[:len(scored)])
		p.Figures[len(p.Figures)-1].Caption += " These rows were held out at first, and then fitted too."
	}
	return nil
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
		p.Verdict = append(p.Verdict, analysis.CheckResiduals(m.LatestReview()).Faults...)
		return
	}
	p.Verdict = append(p.Verdict, analysed.Check.Faults...)
	p.Verdict = append(p.Verdict, analysed.Check.Odd...)
	if analysed.Check.Passed() && len(analysed.Check.Odd) == 0 {
		p.conclude("The checks of the model found no fault.")
	}
}

// fan forecasts from within the longest held-out stretch, and shows what then happened.
func (p *page) fan(m *series.Model) error {
	times, states, ahead, err := m.Fan(p.ctx, series.TransitionsOf(m.Sample.HeldOut))
	past := len(times) - len(ahead)
	for k := 0; k < min(len(m.Targets), shownTargets) && err == nil; k++ {
		level := func(level float64) []float64 {
			return column(ahead, func(laws []predict.Law) float64 { return laws[k].Quantile(level) })
		}
		c := p.chart("Forecast of "+m.Targets[k].Name, "time ahead ("+m.Timing.Unit()+")", m.Targets[k].Name,
			"From time 0, given the rows before it. The model was fitted on all of them.")
		c.band("90% interval", faded(blue, 0x28), times[past:], level(0.05), level(0.95))
		c.band("50% interval", faded(blue, 0x48), times[past:], level(0.25), level(0.75))
		c.line("median", blue, times[past:], level(0.5))
		var when, what []float64
		for row, v := range states[k] {
			if !math.IsNaN(v) {
				when = append(when, times[row])
				what = append(what, v)
			}
		}
		c.line("what happened", faded(orange, 0xe0), when, what)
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
	for k := 0; k < min(len(m.Targets), shownTargets) && len(pairs) > 0 && pairs[0].Path != nil; k++ {
		c := p.chart("Likeliest transitions of "+m.Targets[k].Name, "time ("+m.Timing.Unit()+")", m.Targets[k].Name,
			"The paths of least action between the stable states.")
		for i, pair := range pairs[:min(len(pairs), 4)] {
			name := fmt.Sprintf("%s to %s, action %s", prose.Number(pair.From[k]), prose.Number(pair.To[k]),
				prose.Number(pair.Action.Action))
			c.line(name, []color.NRGBA{blue, orange, green, grey}[i], pair.Times, coordinate(pair.Path, k))
		}
	}
}
