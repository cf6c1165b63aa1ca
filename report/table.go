package report

import (
	"cmp"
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
)

// shownTargets bounds the targets, or states, that get figures of their own.
const shownTargets = 4

// shownRows bounds the points of a figure.
const shownRows = 800

func (p *page) table(m *predict.Model, analysed *analysis.Result) error {
	rows := m.Sample.HeldOut
	predictions, err := family.PredictAll(p.ctx, m.Own, rows, predict.Request{})
	if err != nil {
		return err
	}
	if m.Classes() != nil {
		p.classes(m, rows, predictions)
	} else {
		p.numbers(m, rows, predictions)
	}
	if analysed == nil {
		return nil
	}
	if err := p.samplePaths(m, rows); err != nil {
		return err
	}
	p.maurey(m, analysed.Maurey)
	p.actions(analysed.Pairs)
	return nil
}

func (p *page) numbers(m *predict.Model, rows *family.Rows, predictions []predict.Prediction) {
	for k, f := range m.Targets[:min(len(m.Targets), shownTargets)] {
		observed := rows.Targets[k]
		means := column(predictions, func(p predict.Prediction) float64 { mean, _ := p.Laws[k].Moments(); return mean })
		miss := floats.Distance(observed, means, 2) / math.Sqrt(float64(len(means)))
		deviation := stat.PopStdDev(observed, nil)
		if explained := 1 - miss*miss/(deviation*deviation); explained > 0.02 {
			p.conclude("On rows that it did not train on, the model misses %s by about %s, where always guessing "+
				"the average misses by %s. It explains %.1f%% of the variance.",
				f.Name, prose.Number(miss), prose.Number(deviation), 100*explained)
		} else {
			p.conclude("The model predicts %s no better than always guessing the average: it misses by about %s.",
				f.Name, prose.Number(miss))
		}
		c := p.chart("Predicted against observed", "predicted "+f.Name, "observed "+f.Name,
			"Each held-out row is predicted by the members that did not train on it.")
		span := []float64{slices.Min(observed), slices.Max(observed)}
		c.line("perfect", grey, span, span)
		c.points("held-out row", faded(blue, 0x70), 1.8, means[:min(len(means), shownRows)],
			observed[:min(len(means), shownRows)])
	}
	p.conclude("Its 90%% intervals hold %.0f%% of those rows, on which they were also calibrated. "+
		"nsde eval on new rows is the independent test.", 100*m.HeldOut.Coverage90)
	p.calibration(rows, predictions)
}

func (p *page) calibration(rows *family.Rows, predictions []predict.Prediction) {
	var needed []float64 // the level of the narrowest central interval that holds each value
	for row, prediction := range predictions {
		for k, law := range prediction.Laws {
			needed = append(needed, 200*math.Abs(law.CDF(rows.Targets[k][row])-0.5))
		}
	}
	slices.Sort(needed)
	levels := floats.Span(make([]float64, 21), 0, 100)
	c := p.chart("Calibration", "level of the interval (%)", "observed values inside (%)",
		"Above the diagonal the intervals are too wide; below it, too narrow.")
	c.line("perfect", grey, levels, levels)
	c.line("held out", blue, levels, column(levels, func(level float64) float64 {
		return 100 * stat.CDF(level, stat.Empirical, needed, nil)
	}))
}

func (p *page) classes(m *predict.Model, rows *family.Rows, predictions []predict.Prediction) {
	target := m.Targets[0]
	p.conclude("On rows that it did not train on, the model names the right %s %.1f%% of the time. "+
		"Always guessing the commonest class would be right %.1f%% of the time.",
		target.Name, 100*m.HeldOut.Accuracy, 100*slices.Max(target.Shares)/floats.Sum(target.Shares))
	const bins = 8
	var stated, happened, count [bins]float64
	confusion := map[[2]int]int{}
	for row, prediction := range predictions {
		class := int(rows.Targets[0][row])
		confusion[[2]int{class, floats.MaxIdx(prediction.Probabilities)}]++
		for k, probability := range prediction.Probabilities {
			bin := min(bins-1, int(probability*bins))
			stated[bin] += probability
			count[bin]++
			if k == class {
				happened[bin]++
			}
		}
	}
	floats.Div(stated[:], count[:])
	floats.Div(happened[:], count[:])
	c := p.chart("Calibration", "predicted probability of a class",
		"share of rows in that class", "Points rest on few rows where the model is rarely unsure.")
	c.line("perfect", grey, []float64{0, 1}, []float64{0, 1})
	c.points("held out", blue, 3, stated[:], happened[:])

	if len(target.Levels) > 20 {
		return
	}
	s := prose.Section{
		Title:  "Predicted against observed",
		Headed: true,
		Table:  [][]string{append([]string{"observed ↓  predicted →"}, target.Levels...)},
	}
	for observed, label := range target.Levels {
		cells := []string{label}
		for predicted := range target.Levels {
			cells = append(cells, fmt.Sprint(confusion[[2]int{observed, predicted}]))
		}
		s.Table = append(s.Table, cells)
	}
	p.Before = append(p.Before, s)
}

func (p *page) samplePaths(m *predict.Model, rows *family.Rows) error {
	const steps = 40
	label := m.Targets[0].Name
	if m.Classes() != nil {
		label = "logit of " + m.Classes()[0]
	}
	c := p.chart("Sample paths from input to output", "time t", label,
		"The read-out ⟨α, X⟩ along the first member's paths, from three held-out rows.")
	if m.Classes() == nil {
		c.Caption += " Dots are observed values."
	}
	order := make([]int, rows.Len())
	times := floats.Span(make([]float64, steps+1), 0, 1)
	floats.Argsort(slices.Clone(rows.Targets[0]), order)
	for i, colour := range []color.NRGBA{blue, green, orange} {
		row := order[(1+4*i)*len(order)/10]
		paths, err := analysis.SamplePaths(p.ctx, m, 0, rows.Select([]int{row}), 10, steps)
		if err != nil {
			return err
		}
		for _, path := range paths {
			c.line(fmt.Sprintf("line %.0f", rows.Line[row]), faded(colour, 0x80), times, path)
		}
		if m.Classes() == nil {
			c.points("", colour, 4, []float64{1}, rows.Targets[0][row:row+1])
		}
	}
	return nil
}

func (p *page) maurey(m *predict.Model, result *analysis.Maurey) {
	c := p.chart("How many noise paths does the mean need?",
		"paths N", "squared error in "+prose.Modelled(m.Targets[0]),
		"Random paths follow Maurey's V/N. Chosen ones are tested on rows that did not choose them.").logScale()
	logarithmic(&c.plot.X, 2)
	ns := column(result.Curve, func(p analysis.CurvePoint) float64 { return float64(p.N) })
	c.line("V/N", grey, ns, column(result.Curve, func(p analysis.CurvePoint) float64 { return p.Predicted }))
	c.points("random paths", blue, 3, ns, column(result.Curve, func(p analysis.CurvePoint) float64 {
		return p.Measured
	}))
	c.line("chosen paths", orange, ns, column(result.Curve, func(p analysis.CurvePoint) float64 { return p.Selected }))
}

func (p *page) actions(pairs []analysis.Pair) {
	pairs = slices.SortedFunc(slices.Values(pairs), func(a, b analysis.Pair) int {
		return cmp.Compare(a.Action.Action, b.Action.Action)
	})
	c := p.chart("The action between its bounds", "held-out rows, by action", "action",
		"The least noise effort that takes a row to its observed target.").logScale()
	ranks := make([]float64, len(pairs))
	lower := make([]float64, len(pairs))
	for i, pair := range pairs {
		ranks[i] = float64(i + 1)
		if pair.Lower > 1e-4*pair.Action.Action {
			lower[i] = pair.Lower
		}
	}
	if slices.Contains(lower, 0) {
		c.Caption += " A lower bound near 0 is not drawn; fit with --max-growth for a useful one."
	}
	c.points("upper bound", grey, 3, ranks, column(pairs, func(p analysis.Pair) float64 { return float64(p.Upper) }))
	c.points("action", blue, 3, ranks, column(pairs, func(p analysis.Pair) float64 { return p.Action.Action }))
	c.points("lower bound", orange, 3, ranks, lower)
}
