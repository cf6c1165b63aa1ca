package solver

import (
	"math"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// Advance maps a state, its covariates and a step size to the state that each path reaches.
func Advance(s *model.Spec) graph.Rollout {
	return graph.Rollout{Inputs: s.Dim() + s.Covariates() + 1, Body: func(g *graph.Graph, input node) node {
		in := g.Split(input, s.Dim(), s.Covariates(), 1)
		d := dynamicsOf(g, s, in[1], in[2])
		return d.loop(in[0], s.NoiseWidth(), d.euler)
	}}
}

// transition is the input of [Forecast] and [Likelihood].
type transition struct{ from, covariates, h, steps, to node }

// transitionWidth is the number of input columns of [Forecast] and [Likelihood]:
// the state, its covariates, the step size, the number of steps and the next state.
func transitionWidth(s *model.Spec) int { return 2*s.Dim() + s.Covariates() + 2 }

func transitionOf(g *graph.Graph, s *model.Spec, input node) transition {
	in := g.Split(input, s.Dim(), s.Covariates(), 1, 1, s.Dim())
	return transition{in[0], in[1], in[2], in[3], in[4]}
}

// baseline is the law that a model without noise gives to a transition.
func (t transition) baseline(g *graph.Graph, s *model.Spec) gaussian {
	return gaussian{flow(g, s, t.from, t.covariates, t.h), g.Mul(t.h, t.steps), s.DiffusionAt(g, t.from, t.covariates)}
}

// Forecast gives the means, then the variances, of each path's last step.
func Forecast(s *model.Spec) graph.Rollout {
	return graph.Rollout{Inputs: transitionWidth(s), Body: func(g *graph.Graph, input node) node {
		t := transitionOf(g, s, input)
		var last gaussian
		if s.Stochastic() {
			last = dynamicsOf(g, s, t.covariates, t.h).lastStep(t.from, s.NoiseWidth())
		} else {
			last = t.baseline(g, s)
		}
		return g.Join(last.mean, g.Mul(last.time, last.noise.Variances()))
	}}
}

// Likelihood gives each path's log-weight. The mean weight estimates the density of
// the transition without bias, and the loss is minus its logarithm.
func Likelihood(s *model.Spec) graph.Rollout {
	return graph.Rollout{
		Inputs: transitionWidth(s),
		Body: func(g *graph.Graph, input node) node {
			t := transitionOf(g, s, input)
			if !s.Stochastic() {
				return t.baseline(g, s).logDensity(g, t.to)
			}
			d := dynamicsOf(g, s, t.covariates, t.h)
			end := g.Loop([]node{t.from, t.steps, g.Constant(0)}, s.Dim(), d.bridge(t))
			return g.Add(end[2], d.step(end[0]).logDensity(g, t.to))
		},
		Loss: func(g *graph.Graph, logWeight node) node { return g.Scale(-1, g.LogMeanExp(logWeight)) },
	}
}

func (n gaussian) logDensity(g *graph.Graph, at node) node {
	root, d := n.noise.Root(), float64(graph.Width(at))
	distance := g.Div(g.Sum(g.Square(root.Solve(g.Sub(at, n.mean)))), n.time)
	return g.Scale(-0.5, g.Add(distance, root.LogDet(), g.Scale(d, g.Log(g.Scale(2*math.Pi, n.time)))))
}

// bridge is a step of Durham and Gallant's modified bridge towards y. Its state is
// the position, the number of steps left, and the log-weight so far.
//
// The proposal bends as the flow does, with a curvature that goes linearly from the
// flow's at one end to that at the other. Without that, the weights collapse where the
// drift bends a path more than the noise does.
func (d dynamics) bridge(t transition) graph.Step {
	g, y, rootH := d.g, t.to, d.g.Sqrt(d.h)
	// bend is h² times the flow's acceleration.
	bend := func(x node) node {
		f := d.drift(x)
		return g.Mul(d.h, g.Sub(d.drift(g.Add(x, g.Mul(d.h, f))), f))
	}
	last := bend(y)
	constant, slope := g.Scale(0.5, last), g.Div(g.Sub(bend(t.from), last), g.Scale(3, t.steps))
	return func(state []node, w node) []node {
		x, left, logWeight := state[0], state[1], state[2]
		f, root, remaining := d.drift(x), d.diffusion(x).Root(), g.Shift(left, -1)
		share := g.Div(remaining, left)
		pull := g.Sub(g.Div(g.Sub(y, x), left), g.Mul(remaining, g.Add(constant, g.Mul(left, slope))))
		kick := g.Mul(g.Sqrt(share), w)
		// The noise with which an Euler step would have reached the proposed point.
		needed := g.Add(kick, g.Div(root.Solve(g.Sub(pull, g.Mul(d.h, f))), rootH))
		gain := g.Add(g.Sum(g.Sub(g.Square(w), g.Square(needed))), g.Scale(float64(graph.Width(x)), g.Log(share)))
		return []node{g.Add(x, pull, g.Mul(rootH, root.Times(kick))), remaining, g.Add(logWeight, g.Scale(0.5, gain))}
	}
}
