package solver

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// Table is the rollout of a table model, over a horizon of 1. Its input is the
// encoded row, then the step size. For classes it gives each path's logits. For
// numbers it gives the means, then the variances, of a Gaussian for each target:
// for an SDE, the exact law of the last step.
func Table(s *model.Spec) graph.Rollout {
	return graph.Rollout{Inputs: s.Inputs + 1, Body: func(g *graph.Graph, input node) node {
		x, h := s.Start(g, g.Columns(input, 0, s.Inputs)), g.Columns(input, s.Inputs, 1)
		var mean node
		switch s.Kind {
		case model.SDE:
			d := dynamicsOf(g, s, nil, h)
			if s.Classes {
				return s.Readout(g, d.loop(x, s.NoiseWidth(), d.euler))
			}
			last := d.lastStep(x, s.NoiseWidth())
			return g.Join(s.Readout(g, last.mean), g.Mul(h, s.ReadoutVariance(g, last.noise)))
		case model.ODE, model.ResNet:
			x = flow(g, s, x, nil, h)
			mean = s.Readout(g, x)
		default:
			mean = s.Direct(g, x)
		}
		if s.Classes {
			return mean
		}
		return g.Join(mean, g.Square(s.Spread(g, x)))
	}}
}

// Turns is how often the loop of [Table], [Forecast] or [Likelihood] runs for a
// number of steps. An SDE's last step is taken in closed form.
func Turns(s *model.Spec, steps int) int {
	if s.Stochastic() && !s.Classes {
		return steps - 1
	}
	return steps
}

// Start maps a table model's encoded row to X₀.
func Start(s *model.Spec) graph.Rollout { return graph.Rollout{Inputs: s.Inputs, Body: s.Start} }
