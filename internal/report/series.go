package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/predict"
)

func (p *page) series(m *predict.Model, analysed *analysis.Result) error {
	p.seriesVerdict(m, analysed)
	if m.Spec.Stochastic() {
		atSample, err := m.FieldAt(m.Sample.Spread)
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
	predictions, err := m.PredictRows(rows, predict.Request{})
	if err == nil {
		p.calibration(rows, predictions)
	}
	return err
}

func (p *page) seriesVerdict(m *predict.Model, analysed *analysis.Result) {
	versus := func(other *predict.Regression) string {
		const level = 0.005
		switch gain := other.NLL - m.HeldOut.NLL; {
		case gain > level:
			return fmt.Sprintf("better (by %s nats a transition) than", prose.Number(gain))
		case gain < -level:
			return fmt.Sprintf("worse (by %s nats a transition) than", prose.Number(-gain))
		}
		return "about as well as"
	}
	if m.Linear != nil {
		p.conclude("The model explains held-out transitions %s a linear SDE.", versus(m.HeldOut.Linear))
	}
	if m.HeldOut.RandomWalk != nil {
		p.conclude("It does %s a random walk, and its 90%% intervals hold %.0f%% of the next values.", versus(m.HeldOut.RandomWalk), 100*m.HeldOut.Coverage90)
	}
	if analysed == nil {
		p.Verdict = append(p.Verdict, analysis.CheckResiduals(m.HeldOut).Faults...)
	} else if p.Verdict = append(p.Verdict, analysed.Check.Faults...); analysed.Check.Passed() {
		p.conclude("The checks of the model found no fault.")
	}
}

// probe makes rows at which to evaluate the fields: at the data's medians, with some states set.
func probe(m *predict.Model, count int, states map[int][]float64) *predict.Rows {
	sample := m.Sample.Spread
	rows := sample.Select(make([]int, count))
	for _, pair := range [][2][][]float64{{rows.From, sample.From}, {rows.Inputs, sample.Inputs}} {
		for j, values := range pair[1] {
			pair[0][j] = slices.Repeat([]float64{quantile(values, 0.5)}, count)
		}
	}
	for k, values := range states {
		rows.From[k] = values
	}
	return rows
}

func quantile(values []float64, p float64) float64 {
	return slices.Sorted(slices.Values(values))[int(p*float64(len(values)-1))]
}

func spanOf(values []float64, count int) []float64 {
	return floats.Span(make([]float64, count), quantile(values, 0.005), quantile(values, 0.995))
}

// driftAndNoise draws the model over averages of the increments in bins of one state. With
// further inputs, the model is averaged over the same bins, so that like is compared with like.
func (p *page) driftAndNoise(m *predict.Model, k int, atSample []predict.Local) error {
	sample, name := m.Sample.Spread, m.Targets[k].Name
	order := make([]int, sample.Len())
	floats.Argsort(slices.Clone(sample.From[k]), order)
	bins := slices.Collect(slices.Chunk(order, max(5, (len(order)+15)/16)))
	// perTime sums a value over each bin, and divides by the time that the bin's transitions took.
	perTime := func(value func(row int) float64) []float64 {
		return column(bins, func(bin []int) float64 {
			return floats.Sum(column(bin, value)) / floats.Sum(column(bin, func(row int) float64 { return sample.Gap[row] }))
		})
	}
	move := func(row int) float64 { return sample.Targets[k][row] - sample.From[k][row] }
	centres := perTime(func(row int) float64 { return sample.Gap[row] * sample.From[k][row] })
	grid, drifts := centres, perTime(func(row int) float64 { return sample.Gap[row] * atSample[row].Drift[k] })
	noises := column(perTime(func(row int) float64 {
		return sample.Gap[row] * atSample[row].Diffusion[k] * atSample[row].Diffusion[k]
	}), math.Sqrt)
	caption := fmt.Sprintf("Time is in %s. The dots average a sample of the data's increments, so they scatter, and long gaps bias them.", m.Series.Unit())
	if len(m.Targets)+len(m.Inputs) > 1 {
		caption += " The line is averaged over the other inputs."
	} else {
		grid = spanOf(sample.From[k], 100)
		locals, err := m.FieldAt(probe(m, len(grid), map[int][]float64{k: grid}))
		if err != nil {
			return err
		}
		drifts, noises = column(locals, func(l predict.Local) float64 { return l.Drift[k] }), column(locals, func(l predict.Local) float64 { return l.Diffusion[k] })
	}

	c := p.chart("Drift of "+name, name, name+" per time", caption)
	c.line("", faded(grey, 0x60), []float64{grid[0], grid[len(grid)-1]}, []float64{0, 0})
	c.points("data", grey, 2.5, centres, perTime(move))
	c.line("model", blue, grid, drifts)
	c = p.chart("Noise of "+name, name, name+" per √time", caption)
	c.points("data", grey, 2.5, centres, column(perTime(func(row int) float64 { return move(row) * move(row) }), math.Sqrt))
	c.line("model", blue, grid, noises)
	c.plot.Y.Min = 0
	return nil
}

func (p *page) phasePortrait(m *predict.Model, analysed *analysis.Result) error {
	const side = 15
	sample := m.Sample.Spread.Thin(1200)
	xs, ys := spanOf(sample.From[0], side), spanOf(sample.From[1], side)
	states := map[int][]float64{0: slices.Repeat(xs, side)}
	for _, y := range ys {
		states[1] = append(states[1], slices.Repeat([]float64{y}, side)...)
	}
	locals, err := m.FieldAt(probe(m, side*side, states))
	if err != nil {
		return err
	}
	c := p.chart("Phase portrait", m.Targets[0].Name, m.Targets[1].Name, "Arrows show the drift; longer ones are faster.")
	if m.Targets.Logarithmic() {
		c.Caption += " " + prose.LogDrift
	}
	c.points("data", faded(grey, 0x40), 1.4, sample.From[0], sample.From[1])
	cellX, cellY := xs[1]-xs[0], ys[1]-ys[0]
	speeds := column(locals, func(l predict.Local) float64 { return math.Hypot(l.Drift[0]/cellX, l.Drift[1]/cellY) })
	for i, l := range locals {
		scale := 0.9 / math.Sqrt(speeds[i]*slices.Max(speeds))
		u, v := scale*l.Drift[0]/cellX, scale*l.Drift[1]/cellY
		var arrowX, arrowY []float64
		for _, point := range [][2]float64{{-0.5, 0}, {0.5, 0}, {0.2, 0.15}, {0.5, 0}, {0.2, -0.15}} { // along the arrow, and across it
			arrowX, arrowY = append(arrowX, l.State[0]+cellX*(point[0]*u-point[1]*v)), append(arrowY, l.State[1]+cellY*(point[0]*v+point[1]*u))
		}
		c.line("drift", faded(blue, 0xb0), arrowX, arrowY)
	}
	if analysed == nil {
		return nil
	}
	for _, pair := range analysed.Pairs {
		c.line("likeliest transition", orange, coordinate(pair.Path, 0), coordinate(pair.Path, 1))
	}
	for _, stable := range analysed.Stable {
		c.points("stable state", green, 4.5, stable.State[:1], stable.State[1:])
	}
	return nil
}

func coordinate(path [][]float64, k int) []float64 {
	return column(path, func(x []float64) float64 { return x[k] })
}

// fan forecasts from the start of the longest held-out series, and shows what then happened.
func (p *page) fan(m *predict.Model) error {
	held, counts, best := m.Sample.HeldOut, map[float64]int{}, m.Sample.HeldOut.Series[0]
	for _, series := range held.Series {
		if counts[series]++; counts[series] > counts[best] {
			best = series
		}
	}
	start := slices.Index(held.Series, best)
	seen := held.Select(held.Where(func(row int) bool {
		return held.Series[row] == best && (row < start+20 || row < start+400 && held.Time[row]-held.Time[start] < 8*m.Series.Relaxation)
	}))
	times := make([]float64, seen.Len()+1)
	floats.CumSum(times[1:], seen.Gap)
	const points = 24
	rows := seen.Select(make([]int, points))
	for i := range rows.Gap {
		rows.Gap[i] = times[seen.Len()] * math.Pow(float64(i+1)/points, 2)
	}
	predictions, err := m.PredictRows(rows, predict.Request{})
	for k := 0; k < min(len(m.Targets), shownTargets) && err == nil; k++ {
		ahead := func(level float64) []float64 {
			return append([]float64{seen.From[k][0]}, column(predictions, func(p predict.Prediction) float64 { return p.Laws[k].Quantile(level) })...)
		}
		c, horizons := p.chart("Forecast of "+m.Targets[k].Name, "time ahead ("+m.Series.Unit()+")", m.Targets[k].Name, "From the start of a held-out stretch."), append([]float64{0}, rows.Gap...)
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
				height := (stat.CDF(edges[i], stat.Empirical, sorted, nil) - stat.CDF(edges[i-1], stat.Empirical, sorted, nil)) / (edges[i] - edges[i-1])
				xs, heights = append(xs, edges[i-1], edges[i]), append(heights, height, height)
			}
			return xs, heights
		}
		c := p.chart("Long-run distribution of "+l.State, l.State, "density", "If the series is stationary and the model right, the two agree.")
		xs, observed := steps(l.Observed)
		_, simulated := steps(l.Simulated)
		c.band("data", faded(grey, 0x60), xs, make([]float64, len(xs)), observed)
		c.line("simulated", blue, xs, simulated)
	}
}

func (p *page) transitionPaths(m *predict.Model, pairs []analysis.Pair) {
	for k := 0; k < min(len(m.Targets), shownTargets) && pairs[0].Path != nil; k++ {
		c := p.chart("Likeliest transitions of "+m.Targets[k].Name, "time ("+m.Series.Unit()+")", m.Targets[k].Name, "The paths of least action between the stable states.")
		for i, pair := range pairs[:min(len(pairs), 4)] {
			name := fmt.Sprintf("%s to %s, action %s", prose.Number(pair.From[k]), prose.Number(pair.To[k]), prose.Number(pair.Action.Action))
			c.line(name, []color.NRGBA{blue, orange, green, grey}[i], pair.Times, coordinate(pair.Path, k))
		}
	}
}
