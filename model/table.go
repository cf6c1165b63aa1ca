package model

import (
	"math"

	"github.com/nsde/nsde/graph"
)

// Ramp is one feature of the piecewise-linear encoding. It rises from −½ to ½ as
// an input column goes from From to To.
type Ramp struct {
	Column int     `json:"column"`
	From   float64 `json:"from"`
	To     float64 `json:"to"`
}

// encodingDecay is stronger than the networks', as each ramp rests on few rows.
const encodingDecay = 5

// Start is the first state X₀ of a table model: the input, then the augmented
// coordinates. Those are zero, or a learned linear function of the ramps.
func (s *Spec) Start(g *graph.Graph, input *graph.Node) *graph.Node {
	if s.Augment == 0 {
		return input
	}
	if len(s.Ramps) == 0 {
		return g.Route(input, graph.Placing(s.Inputs, s.Dim(), 0))
	}
	slopes, shifts := make([]float64, len(s.Ramps)), make([]float64, len(s.Ramps))
	for i, r := range s.Ramps {
		slopes[i], shifts[i] = 1/(r.To-r.From), -(r.From+r.To)/2/(r.To-r.From)
	}
	columns := g.Gather(input, len(s.Ramps), func(i int) int { return s.Ramps[i].Column })
	ramps := g.Clamp(g.Add(g.Mul(columns, g.Constant(slopes...)), g.Constant(shifts...)), -0.5, 0.5)
	return g.Join(input, g.MatMul(ramps, g.Parameter("encoding.weight", len(s.Ramps), s.Augment, graph.Init{Decay: encodingDecay})))
}

// AlphaName is the parameter that holds α, a column per output.
const AlphaName = "alpha"

// alpha starts on the augmented coordinates, if there are any.
func (s *Spec) alpha(g *graph.Graph) *graph.Node {
	init := graph.Init{Spread: 1 / math.Sqrt(float64(s.Dim()))}
	if s.Augment >= s.Outputs {
		init = graph.Init{Spread: 0.01, Mean: make([]float64, s.Dim()*s.Outputs)}
		for i := range s.Augment {
			init.Mean[(s.Inputs+i)*s.Outputs+i%s.Outputs] = math.Sqrt(float64(s.Outputs) / float64(s.Augment))
		}
	}
	return g.Parameter(AlphaName, s.Dim(), s.Outputs, init)
}

// Readout is ⟨α, x⟩ for each output.
func (s *Spec) Readout(g *graph.Graph, x *graph.Node) *graph.Node { return g.MatMul(x, s.alpha(g)) }

// ReadoutVariance is αᵀaα for each output.
func (s *Spec) ReadoutVariance(g *graph.Graph, noise Diffusion) *graph.Node {
	alpha, variances := g.Broadcast(s.alpha(g)), make([]*graph.Node, s.Outputs)
	for k := range variances {
		variances[k] = noise.Along(g.Gather(alpha, s.Dim(), func(j int) int { return j*s.Outputs + k }))
	}
	return g.Join(variances...)
}

// Direct is the output of the shallow net or the linear model, which have no dynamics.
func (s *Spec) Direct(g *graph.Graph, x *graph.Node) *graph.Node {
	return s.Drift.Apply(g, "direct", x, Head{Outputs: s.Outputs, Gain: startGain})
}

// Spread is the standard deviation that a baseline predicts from its last state.
func (s *Spec) Spread(g *graph.Graph, x *graph.Node) *graph.Node {
	return s.bounded(g, s.Diffusion.Apply(g, "spread", x, Head{Outputs: s.Outputs, Gain: startGain, Bias: s.startLevel()}))
}
