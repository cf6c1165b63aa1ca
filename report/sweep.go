package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/report/prose"
)

func (p *page) sweep(all *experiment.Ranking) {
	p.Title = "A sweep on " + filepath.Base(all.Data)
	p.Before = []prose.Section{prose.Sweep(all)}
	best := all.Choices[0]
	if best.Score == nil {
		p.conclude("Every run failed.")
		return
	}
	settings := ""
	for _, name := range slices.Sorted(maps.Keys(best.Settings)) {
		settings += fmt.Sprintf(" --%s %v", name, best.Settings[name])
	}
	p.conclude("The best held-out %s is %s, from%s (in %s).",
		all.Score, prose.Number(*best.Score), cmp.Or(settings, " the shared settings"), best.Runs[0])
	if len(all.Choices) > 1 && all.Choices[1].Score != nil &&
		*all.Choices[1].Score-*best.Score < 2*math.Hypot(best.StandardError, all.Choices[1].StandardError) {
		p.conclude("The runner-up is within the spread between seeds, so the order of the two may be chance.")
	}
	scores := column(all.Choices, func(r experiment.Choice) float64 { return *cmp.Or(r.Score, new(math.NaN())) })
	for _, name := range all.Varied {
		var labels []string
		xs := column(all.Choices, func(r experiment.Choice) float64 {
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
			c.plot.X.Min = slices.Min(xs)
			c.plot.X.Max = slices.Max(xs) // failed runs have no points to span it
		}
	}
}
