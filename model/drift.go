package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/graph"
)

const (
	// startGain starts a table model's last layers small, so that it begins near the identity.
	startGain = 0.1
	// wallStrength is how hard a series' drift pulls back from beyond its reach.
	wallStrength = 2
	// dataShare is the part of the reach that the data span.
	dataShare = 0.5
)

// Spans reports whether a value of one coordinate lies within the range of the data.
func (s *Series) Spans(j int, x float64) bool { return math.Abs(x-s.Middle[j]) <= dataShare*s.Reach[j] }

// DriftAt is f at x. Covariates may be nil. Only a ResNet's blocks differ.
func (s *Spec) DriftAt(g *graph.Graph, x, covariates *graph.Node, block int) *graph.Node {
	name := "drift"
	if s.Kind == ResNet {
		name = fmt.Sprint("block", block)
	}
	switch {
	case s.Custom.Drift != nil:
		return s.inDataUnits(g, s.Custom.Drift, x, covariates, 1)
	case s.Series != nil:
		return s.seriesDrift(g, name, x, covariates)
	case s.MaxGrowth != nil:
		return s.cappedDrift(g, x, nil)
	}
	return s.Drift.Apply(g, name, x, Head{Outputs: s.Dim(), Gain: startGain})
}

// seriesDrift is bounded within the reach and has a wall beyond it, so that every
// path stays finite. It is a linear part, a cubic one and a network; the last two start at zero.
func (s *Spec) seriesDrift(g *graph.Graph, name string, x, covariates *graph.Node) *graph.Node {
	middle, reach, scale := g.Constant(s.Series.Middle...), g.Constant(s.Series.Reach...), g.Constant(s.Series.DriftScale...)
	clamped := func(share float64) *graph.Node {
		return g.Add(middle, g.Mul(reach, g.Clamp(g.Div(g.Sub(x, middle), reach), -share, share)))
	}
	within := clamped(1)
	wall := g.Scale(wallStrength, g.Sub(within, x))
	if s.MaxGrowth != nil {
		return g.Add(s.cappedDrift(g, x, covariates), g.Mul(scale, wall))
	}
	input := g.Join(within, covariates)
	linear := g.Parameter(LinearWeight, graph.Width(input), s.Dim(), graph.Init{})
	f := g.Add(g.MatMul(input, linear), bias(g, "drift.linear", s.Dim(), graph.Init{}), wall)
	if s.Kind != Linear {
		f = g.Add(f, s.cubic(g, name, clamped(dataShare)), s.Drift.Apply(g, name, g.Join(x, covariates), Head{Outputs: s.Dim()}))
	}
	return g.Mul(scale, f)
}

// The parameters of the linear part of a series model's drift.
const (
	LinearWeight = "drift.linear.weight"
	LinearBias   = "drift.linear.bias"
)

// cappedDrift is M·x + (S − Sᵀ)x − RRᵀx/4 + (R − Wᵀ)σ(Wx + b) + c, with σ rescaled
// to slopes in [0, 1]. Whatever the weights, its growth is at most M: see docs/analysis.md.
func (s *Spec) cappedDrift(g *graph.Graph, x, covariates *graph.Node) *graph.Node {
	d, width, act := s.Dim(), s.Drift.Width, activations[s.Drift.Activation]
	w, r, turn := s.Drift.weights(g, "drift.0", d, width, 1), s.Drift.weights(g, "drift.mix", d, width, 1), s.Drift.weights(g, "drift.turn", d, d, startGain)
	z := g.Add(g.MatMul(x, w), bias(g, "drift.0", width, graph.Init{Spread: hiddenBiasSpread}))
	offset := bias(g, "drift.out", d, graph.Init{})
	if covariates != nil {
		z = g.Add(z, g.MatMul(covariates, s.Drift.weights(g, "drift.covariates.0", s.Covariates(), width, 1)))
		offset = g.Add(offset, g.MatMul(covariates, s.Drift.weights(g, "drift.covariates.out", s.Covariates(), d, 0)))
	}
	hidden := g.Scale(1/(act.high-act.low), g.Sub(act.apply(g, z), g.Scale(act.low, z)))
	return g.Add(
		g.Scale(*s.MaxGrowth, x), offset,
		g.Sub(g.MatMul(x, turn), g.MatMul(x, g.Transpose(turn))),
		g.Sub(g.MatMul(g.Sub(hidden, g.Scale(0.25, g.MatMul(x, r))), g.Transpose(r)), g.MatMul(hidden, g.Transpose(w))),
	)
}

// Checked runs a user's field, which must return d columns, or for a diffusion d or d².
// Like the methods of [graph.Graph], it reports a mistake by a panic that [graph.Try] turns into an error.
func (f Field) Checked(g *graph.Graph, x *graph.Node, d int, diffusion bool) *graph.Node {
	out := f(g, x)
	if width := graph.Width(out); width != d && (!diffusion || width != d*d) {
		panic(fmt.Errorf("a custom field returned %d columns for a state of %d", width, d))
	}
	return out
}

// inDataUnits runs a user's field. Its result scales with time to the given power.
func (s *Spec) inDataUnits(g *graph.Graph, field Field, x, covariates *graph.Node, power float64) *graph.Node {
	if s.Series != nil {
		x = g.Add(g.Constant(s.Series.Centre...), g.Mul(g.Constant(s.Series.Spread...), x))
	}
	d := s.Dim()
	out := field.Checked(g, g.Join(x, covariates), d, power != 1)
	if s.Series == nil {
		return out
	}
	var factors []float64
	for _, spread := range s.Series.Spread {
		factors = append(factors, slices.Repeat([]float64{math.Pow(s.Series.TimeUnit, power) / spread}, graph.Width(out)/d)...)
	}
	return g.Mul(out, g.Constant(factors...))
}
