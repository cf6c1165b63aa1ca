package model

import (
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
)

// Capped is the drift M·x + (S − Sᵀ)x − RRᵀx/4 + (R − Wᵀ)σ(Wx + b) + c, with σ rescaled
// to slopes in [0, 1]. Whatever the weights, its growth is at most M: see docs/analysis.md.
type Capped struct {
	MLP
	Growth float64
}

// The layers of [Capped]: W, R and S.
const (
	cappedFirst = "drift.0"
	cappedMix   = "drift.mix"
	cappedTurn  = "drift.turn"
)

// At implements [Drift].
func (c Capped) At(g *graph.Graph, x, covariates *graph.Node) *graph.Node {
	d := graph.Width(x)
	first := c.weights(g, cappedFirst, d, c.Width, 1)
	mix := c.weights(g, cappedMix, d, c.Width, 1)
	turn := c.weights(g, cappedTurn, d, d, SmallGain)
	z := g.Add(g.MatMul(x, first), bias(g, cappedFirst, c.Width, graph.Init{Spread: hiddenBiasSpread}))
	offset := bias(g, "drift.out", d, graph.Init{})
	if covariates != nil {
		count := graph.Width(covariates)
		z = g.Add(z, g.MatMul(covariates, c.weights(g, "drift.covariates.0", count, c.Width, 1)))
		offset = g.Add(offset, g.MatMul(covariates, c.weights(g, "drift.covariates.out", count, d, 0)))
	}
	activation := activations[c.Activation]
	hidden := g.Scale(1/(activation.high-activation.low), g.Sub(activation.apply(g, z), g.Scale(activation.low, z)))
	rotation := g.Sub(g.MatMul(x, turn), g.MatMul(x, g.Transpose(turn)))
	mixed := g.MatMul(g.Sub(hidden, g.Scale(0.25, g.MatMul(x, mix))), g.Transpose(mix))
	return g.Add(g.Scale(c.Growth, x), offset, rotation, g.Sub(mixed, g.MatMul(hidden, g.Transpose(first))))
}

// Bound implements [Drift].
func (c Capped) Bound(w Weights) Bound {
	first := w.Matrix(cappedFirst + ".weight")
	mix := w.Matrix(cappedMix + ".weight")
	turn := w.Matrix(cappedTurn + ".weight")
	var linear, last mat.Dense
	linear.Mul(mix, mix.T())
	linear.Scale(-0.25, &linear)
	linear.Add(&linear, Identity(turn.RawMatrix().Rows, c.Growth))
	linear.Add(&linear, turn.T())
	linear.Sub(&linear, turn)
	last.Sub(mix, first)
	term := Term{Linear: &linear, Layers: []*mat.Dense{mat.DenseCopyOf(first.T()), &last}, High: 1}
	return Bound{Terms: []Term{term}, Growth: &c.Growth}
}
