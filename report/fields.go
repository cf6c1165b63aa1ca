package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/series"
)

func overview(m *series.Model) series.Transitions { return series.TransitionsOf(m.Sample.Overview) }

// probe makes rows at which to evaluate the fields: at the data's medians, with some states set.
func probe(m *series.Model, count int, states map[int][]float64) series.Transitions {
	sample := overview(m)
	rows := series.TransitionsOf(sample.Select(make([]int, count)))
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
func (p *page) driftAndNoise(m *series.Model, k int, atSample []predict.Local) error {
	sample := overview(m)
	name := m.Targets[k].Name
	order := make([]int, sample.Len())
	floats.Argsort(slices.Clone(sample.From[k]), order)
	bins := slices.Collect(slices.Chunk(order, max(5, (len(order)+15)/16)))
	// perTime sums a value over each bin, and divides by the time that the bin's transitions took.
	perTime := func(value func(row int) float64) []float64 {
		return column(bins, func(bin []int) float64 {
			gaps := column(bin, func(row int) float64 { return sample.Gap[row] })
			return floats.Sum(column(bin, value)) / floats.Sum(gaps)
		})
	}
	move := func(row int) float64 { return sample.Targets[k][row] - sample.From[k][row] }
	centres := perTime(func(row int) float64 { return sample.Gap[row] * sample.From[k][row] })
	grid := centres
	drifts := perTime(func(row int) float64 { return sample.Gap[row] * atSample[row].Drift[k] })
	noises := column(perTime(func(row int) float64 {
		return sample.Gap[row] * atSample[row].Diffusion[k] * atSample[row].Diffusion[k]
	}), math.Sqrt)
	caption := fmt.Sprintf("Time is in %s. The dots average a sample of the data's increments, so they scatter, "+
		"and long gaps bias them.", m.Timing.Unit())
	if m.Structure().MeasurementNoise[name] > 0 {
		caption += " Measurement noise inflates them; the model allows for it."
	}
	if len(m.Targets)+len(m.Inputs) > 1 {
		caption += " The line is averaged over the other inputs."
	} else {
		grid = spanOf(sample.From[k], 100)
		locals, err := m.FieldAt(p.ctx, probe(m, len(grid), map[int][]float64{k: grid}))
		if err != nil {
			return err
		}
		drifts = column(locals, func(l predict.Local) float64 { return l.Drift[k] })
		noises = column(locals, func(l predict.Local) float64 { return l.Diffusion[k] })
	}

	c := p.chart("Drift of "+name, name, name+" per time", caption)
	c.line("", faded(grey, 0x60), []float64{grid[0], grid[len(grid)-1]}, []float64{0, 0})
	c.points("data", grey, 2.5, centres, perTime(move))
	c.line("model", blue, grid, drifts)
	c = p.chart("Noise of "+name, name, name+" per √time", caption)
	c.points("data", grey, 2.5, centres, column(perTime(func(row int) float64 {
		return move(row) * move(row)
	}), math.Sqrt))
	c.line("model", blue, grid, noises)
	c.plot.Y.Min = 0
	return nil
}

func (p *page) phasePortrait(m *series.Model, analysed *analysis.Result) error {
	const side = 15
	sample := series.TransitionsOf(m.Sample.Overview.Thin(1200))
	xs := spanOf(sample.From[0], side)
	ys := spanOf(sample.From[1], side)
	states := map[int][]float64{0: slices.Repeat(xs, side)}
	for _, y := range ys {
		states[1] = append(states[1], slices.Repeat([]float64{y}, side)...)
	}
	locals, err := m.FieldAt(p.ctx, probe(m, side*side, states))
	if err != nil {
		return err
	}
	c := p.chart("Phase portrait", m.Targets[0].Name, m.Targets[1].Name,
		"Arrows show the drift; longer ones are faster.")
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
		// A point is given along the arrow, and across it.
		for _, point := range [][2]float64{{-0.5, 0}, {0.5, 0}, {0.2, 0.15}, {0.5, 0}, {0.2, -0.15}} {
			arrowX = append(arrowX, l.State[0]+cellX*(point[0]*u-point[1]*v))
			arrowY = append(arrowY, l.State[1]+cellY*(point[0]*v+point[1]*u))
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
