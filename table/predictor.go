package table

import (
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/law"
)

// Predictor implements [family.Model].
func (m *Model) Predictor(paths []uint32) (*family.Predictor, error) {
	steps := m.Spec.Steps
	p := &family.Predictor{Columns: m.Inputs, Turns: m.turns(steps), Paths: m.pathIDs(), Combine: m.moments}
	p.Member = graph.Rollout{Inputs: m.Architecture.Inputs, Body: func(g *graph.Graph, encoded node) node {
		return m.output(g, encoded, g.Constant(1/float64(steps)))
	}}
	switch {
	case paths != nil:
		p.Paths = paths
		p.Combine = func(g *graph.Graph, columns node, members []node) []family.Output {
			return m.moments(g, columns, members)[:1]
		}
		return p, m.CheckChosenPaths()
	case m.Architecture.Classes:
		p.Combine = m.classProbabilities
	}
	return p, nil
}

func overPaths(g *graph.Graph, x node) node { return g.Mix(x, graph.Mix{Kind: graph.Mean}) }

func softmax(g *graph.Graph, logits node) node {
	centred := g.Sub(logits, g.Scale(1/float64(graph.Width(logits)), g.Sum(logits)))
	powers := g.Exp(g.Clamp(centred, -largestLogit, largestLogit))
	return g.Div(powers, g.Sum(powers))
}

func (m *Model) classProbabilities(g *graph.Graph, _ node, members []node) []family.Output {
	var own []node
	for _, logits := range members {
		own = append(own, overPaths(g, softmax(g, logits)))
	}
	tempered := g.Exp(g.Scale(1/m.Temperature, g.Log(family.Average(g, own))))
	return []family.Output{{Name: "probabilities", Value: g.Div(tempered, g.Sum(tempered))}}
}

// moments are those of each target's calibrated law.
func (m *Model) moments(g *graph.Graph, _ node, members []node) []family.Output {
	var centres, paths, lastSteps, between []node
	for _, output := range members {
		parts := g.Split(output, len(m.Targets), len(m.Targets))
		centre := overPaths(g, parts[0])
		centres = append(centres, centre)
		paths = append(paths, overPaths(g, g.Square(g.Sub(parts[0], centre))))
		lastSteps = append(lastSteps, overPaths(g, parts[1]))
	}
	centre := family.Average(g, centres)
	for _, own := range centres {
		between = append(between, g.Square(g.Sub(own, centre)))
	}
	scale := m.PerTarget(g, func(_ int, target data.Feature) float64 { return target.Scale })
	mean := g.Add(g.Mul(centre, scale), m.PerTarget(g, func(_ int, target data.Feature) float64 { return target.Mean }))

	unbiased := float64(len(members)) / float64(max(1, len(members)-1))
	variance := g.Add(
		m.varianceOf(g, law.Summary{}, true),
		g.Mul(family.Average(g, paths), m.varianceOf(g, law.Summary{Paths: 1}, false)),
		g.Mul(family.Average(g, lastSteps), m.varianceOf(g, law.Summary{LastStep: 1}, false)),
		g.Mul(family.Average(g, between), m.varianceOf(g, law.Summary{Members: unbiased}, false)),
	)
	logNormalMean := g.Exp(g.Add(mean, g.Scale(0.5, variance)))
	// e^v − 1 is written with tanh, which keeps its digits for a small v.
	expm1 := g.Mul(g.Tanh(g.Scale(0.5, variance)), g.Shift(g.Exp(variance), 1))
	return []family.Output{
		{Name: "mean", Value: m.WhereLog(g, logNormalMean, mean)},
		{Name: "std", Value: m.WhereLog(g, g.Mul(logNormalMean, g.Sqrt(expm1)), g.Sqrt(variance))},
	}
}

// varianceOf is that of each target's law for a summary. It is linear in the summary's
// variances, so the law itself gives the factors, and they are not written a second time.
func (m *Model) varianceOf(g *graph.Graph, s law.Summary, withFloor bool) node {
	s.Shape = []float64{-1, 1}
	return m.PerTarget(g, func(k int, target data.Feature) float64 {
		c := m.Calibration[k]
		if !withFloor {
			c.Floor = 0
		}
		_, deviation := c.law(s, data.Feature{Scale: target.Scale}, nil).Moments()
		return deviation * deviation
	})
}
