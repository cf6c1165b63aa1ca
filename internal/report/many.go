package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"gonum.org/v1/plot"

	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/internal/sweep"
	"github.com/nsde/nsde/train"
)

// named puts labels at 0, 1, 2, … on the x axis.
func (c *chart) named(labels []string) {
	var ticks plot.ConstantTicks
	for i, label := range labels {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: label})
	}
	c.plot.X.Tick.Marker, c.plot.X.Min, c.plot.X.Max = ticks, -0.5, float64(len(labels))-0.5
}

func (p *page) comparison(all *train.Comparison) {
	table := prose.Comparison(all)
	p.Title, p.Verdict, table.Text = "Models compared on "+filepath.Base(all.Data), table.Text, nil
	p.Before = []prose.Section{table}
	for _, score := range all.ScoreNames() {
		caption := map[string]string{"accuracy": "Higher is better.", "coverage90": "It should be near 0.9."}[score]
		c := p.chart(score, "model", score+" on test rows", cmp.Or(caption, "Lower is better."))
		var kinds []string
		for i, m := range all.Models {
			mean, standardError := m.Score(score)
			c.points("one split", faded(grey, 0x90), 2.2, slices.Repeat([]float64{float64(i) - 0.15}, all.Splits), m.Scores[score])
			c.line("", blue, []float64{float64(i), float64(i)}, []float64{mean - standardError, mean + standardError})
			c.points("mean ± standard error", blue, 3.5, []float64{float64(i)}, []float64{mean})
			kinds = append(kinds, m.Model)
		}
		means := column(all.Models, func(m train.Standing) float64 { mean, _ := m.Score(score); return mean })
		if c.named(kinds); c.plot.Y.Min > 0 && slices.Max(means) > 5*slices.Min(means) { // one poor model would flatten the rest
			c.logScale()
		}
	}
}

func (p *page) sweep(all *sweep.Standings) {
	p.Title, p.Before = "A sweep on "+filepath.Base(all.Data), []prose.Section{prose.Sweep(all)}
	best := all.Rows[0]
	if best.Score == nil {
		p.conclude("Every run failed.")
		return
	}
	settings := ""
	for _, name := range slices.Sorted(maps.Keys(best.Settings)) {
		settings += fmt.Sprintf(" --%s %v", name, best.Settings[name])
	}
	p.conclude("The best held-out %s is %s, from%s (in %s).", all.Score, prose.Number(*best.Score), cmp.Or(settings, " the shared settings"), best.Runs[0])
	if len(all.Rows) > 1 && all.Rows[1].Score != nil && *all.Rows[1].Score-*best.Score < 2*math.Hypot(best.StandardError, all.Rows[1].StandardError) {
		p.conclude("The runner-up is within the spread between seeds, so the order of the two may be chance.")
	}
	scores := column(all.Rows, func(r sweep.Row) float64 { return *cmp.Or(r.Score, new(math.NaN())) })
	for _, name := range all.Varied {
		var labels []string
		xs := column(all.Rows, func(r sweep.Row) float64 {
			if number, ok := r.Settings[name].(float64); ok {
				return number
			}
			if label := fmt.Sprint(r.Settings[name]); !slices.Contains(labels, label) {
				labels = append(labels, label)
			}
			return float64(slices.Index(labels, fmt.Sprint(r.Settings[name])))
		})
		c := p.chart("By "+name, name, "held-out "+all.Score, "Lower is better.")
		c.points("settings", blue, 3, xs, scores)
		c.points("best", orange, 4, xs[:1], scores[:1])
		if labels != nil {
			c.named(labels)
		} else if slices.Min(xs) > 0 && slices.Max(xs) > 30*slices.Min(xs) {
			logarithmic(&c.plot.X, 10)
		}
	}
}
