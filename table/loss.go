package table

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/graph"
)

// The losses of a table model for numbers. Classes take the log loss.
const (
	// CRPS fits the whole law.
	CRPS = "crps"
	// Mean fits F(x) alone.
	Mean = "mean"
)

// loss scores the model's output, followed by its targets, over some paths per row.
func (m *Model) loss(kind string, paths int) func(*graph.Graph, node) node {
	k := m.Architecture.Outputs
	return func(g *graph.Graph, output node) node {
		if m.Architecture.Classes {
			return classLoss(g, g.Columns(output, 0, k), g.Columns(output, k, k))
		}
		parts := g.Split(output, k, k, k)
		residual := g.Sub(parts[0], parts[2])
		if kind == Mean {
			return g.Sum(meanLoss(g, residual, paths))
		}
		return g.Sum(crpsLoss(g, residual, parts[1], paths))
	}
}

// meanLoss is unbiased for (F(x) − y)². It is the mean product of the residuals of
// distinct paths, which equals (Z̄ − y)² − s²/N; a plain square would punish the noise.
func meanLoss(g *graph.Graph, residual node, paths int) node {
	if paths == 1 {
		return g.Square(residual)
	}
	n := float64(paths)
	others := g.Sub(g.Scale(n/(n-1), overPaths(g, residual)), g.Scale(1/(n-1), residual))
	return g.Mul(residual, others)
}

// maxPartners bounds how many later paths each path is compared with. Any number
// leaves the loss unbiased, and up to 9 paths this covers every pair.
const maxPartners = 4

// crpsLoss is E|Z − y| − E|Z − Z′|/2 for the paths' last-step Gaussians. Z′ comes from
// another path: pairing a path with itself would reward too small a spread. With a
// single path, the Gaussian is the whole law and is its own partner.
func crpsLoss(g *graph.Graph, residual, variance node, paths int) node {
	loss := meanAbsolute(g, residual, variance)
	partners := max(1, min(paths/2, maxPartners))
	weights := slices.Repeat([]float64{1}, partners)
	if 2*partners == paths { // opposite paths meet twice
		weights[partners-1] = 0.5
	}
	for i, weight := range weights {
		roll := graph.Mix{Kind: graph.Roll, By: i + 1}
		apart := meanAbsolute(g, g.Sub(residual, g.Mix(residual, roll)), g.Add(variance, g.Mix(variance, roll)))
		loss = g.Sub(loss, g.Scale(weight/floats.Sum(weights)/2, apart))
	}
	return loss
}

// meanAbsolute is E|X| for a Gaussian X.
func meanAbsolute(g *graph.Graph, mean, variance node) node {
	scale := g.Sqrt(g.Shift(g.Scale(2, variance), 1e-12))
	z := g.Div(mean, scale)
	return g.Add(g.Mul(mean, g.Erf(z)), g.Scale(1/math.SqrtPi, g.Mul(scale, g.Exp(g.Scale(-1, g.Square(z))))))
}

// largestLogit keeps the exponentials finite in float32.
const largestLogit = 80

// classLoss is −ln of the paths' mean probability of the true class.
func classLoss(g *graph.Graph, logits, indicators node) node {
	logits = g.Clamp(logits, -largestLogit, largestLogit)
	return g.Scale(-1, g.LogMeanExp(g.Sub(g.Sum(g.Mul(logits, indicators)), g.Log(g.Sum(g.Exp(logits))))))
}
