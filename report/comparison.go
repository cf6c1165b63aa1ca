package report

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/report/prose"
)

func (p *page) comparison(all *experiment.Comparison) {
	table := prose.Comparison(all)
	p.Title = "Models compared on " + filepath.Base(all.Data)
	p.Verdict = table.Text
	table.Text = nil
	p.Before = []prose.Section{table}
	for _, score := range all.ScoreNames() {
		caption := map[string]string{"accuracy": "Higher is better.", "coverage90": "It should be near 0.9."}[score]
		c := p.chart(score, "model", score+" on test rows", cmp.Or(caption, "Lower is better."))
		var kinds []string
		for i, m := range all.Models {
			mean, standardError := m.Score(score)
			c.points("one split", faded(grey, 0x90), 2.2,
				slices.Repeat([]float64{float64(i) - 0.15}, all.Splits), m.Scores[score])
			c.line("", blue, []float64{float64(i), float64(i)}, []float64{mean - standardError, mean + standardError})
			c.points("mean ± standard error", blue, 3.5, []float64{float64(i)}, []float64{mean})
			kinds = append(kinds, m.Model)
		}
		means := column(all.Models, func(m experiment.Standing) float64 { mean, _ := m.Score(score); return mean })
		c.named(kinds)
		if c.plot.Y.Min > 0 && slices.Max(means) > 5*slices.Min(means) { // one poor model would flatten the rest
			c.logScale()
		}
	}
}
