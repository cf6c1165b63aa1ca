package model

import (
	"math"

	"github.com/nsde/nsde/graph"
)

// Diffusion is g at one state for each path. The covariance of the noise is
// a = diag(Diagonal)² + G·Gᵀ, where G is Matrix by rows. Either part may be nil.
type Diffusion struct {
	Graph            *graph.Graph
	Diagonal, Matrix *graph.Node
}

// NewDiffusion wraps a value with the d entries of a diagonal g, or all d² of a matrix.
func NewDiffusion(g *graph.Graph, entries *graph.Node, d int) Diffusion {
	if graph.Width(entries) == d {
		return Diffusion{Graph: g, Diagonal: entries}
	}
	return Diffusion{Graph: g, Matrix: entries}
}

// cappedBand is how far the state can move the logit of the noise under MaxGrowth.
// The lower bound on the action loses the ratio of the largest noise to the actual.
const cappedBand = 0.1

// NoiseWidth is the number of standard normals that one step takes.
func (s *Spec) NoiseWidth() int {
	if s.Noise == Full && s.Custom.Diffusion == nil {
		return 2 * s.Dim()
	}
	return s.Dim()
}

// DiffusionAt is g at x. Covariates may be nil.
func (s *Spec) DiffusionAt(g *graph.Graph, x, covariates *graph.Node) Diffusion {
	d := s.Dim()
	if s.Custom.Diffusion != nil {
		return NewDiffusion(g, s.inDataUnits(g, s.Custom.Diffusion, x, covariates, 0.5), d)
	}
	head := Head{Outputs: d, Gain: startGain, Bias: s.startLevel()}
	if s.Noise == Full {
		head.Outputs, head.Bias = d*d, make([]float64, d*d)
		for j := range d {
			head.Bias[j*d+j] = s.SigmaStart
		}
		head.Gain *= s.SigmaStart
	}
	if s.Series != nil {
		head.Gain = 0
	}

	var raw *graph.Node
	switch {
	case s.constantNoise():
		raw = bias(g, "diffusion.out", head.Outputs, graph.Init{Mean: head.Bias})
	case s.bandedNoise():
		level := bias(g, "diffusion.level", 1, graph.Init{Mean: head.Bias})
		raw = g.Add(level, g.SoftClamp(s.Diffusion.Apply(g, "diffusion", x, Head{Outputs: d, Gain: startGain}), cappedBand))
	default:
		raw = s.Diffusion.Apply(g, "diffusion", g.Join(x, covariates), head)
	}

	noise := Diffusion{Graph: g}
	if s.Noise == Full {
		noise.Diagonal, noise.Matrix = g.Tile(g.Constant(s.SigmaMin), d), g.SoftClamp(raw, s.SigmaMax)
	} else {
		noise.Diagonal = s.bounded(g, raw)
	}
	if s.Series != nil {
		scale := g.Constant(s.Series.NoiseScale...)
		noise.Diagonal = g.Mul(noise.Diagonal, scale)
		if noise.Matrix != nil {
			noise.Matrix = g.Mul(noise.Matrix, g.Repeat(scale, d))
		}
	}
	return noise
}

func (s *Spec) constantNoise() bool { return s.Noise == Additive || s.Kind == Linear }
func (s *Spec) bandedNoise() bool {
	return s.MaxGrowth != nil && s.Series == nil && s.Noise == Diagonal
}

func (s *Spec) bounded(g *graph.Graph, raw *graph.Node) *graph.Node {
	return g.Shift(g.Scale(s.SigmaMax-s.SigmaMin, g.Sigmoid(raw)), s.SigmaMin)
}

// startLevel is the raw value that bounded maps to SigmaStart.
func (s *Spec) startLevel() []float64 {
	return []float64{math.Log((s.SigmaStart - s.SigmaMin) / (s.SigmaMax - s.SigmaStart))}
}

func (n Diffusion) dim() int {
	if n.Diagonal != nil {
		return graph.Width(n.Diagonal)
	}
	return int(math.Round(math.Sqrt(float64(graph.Width(n.Matrix)))))
}

// sum adds what each part that is present contributes.
func (n Diffusion) sum(diagonal, matrix func() *graph.Node) *graph.Node {
	switch {
	case n.Matrix == nil:
		return diagonal()
	case n.Diagonal == nil:
		return matrix()
	}
	return n.Graph.Add(diagonal(), matrix())
}

// Kick is g·w. With both parts, w has 2d columns.
func (n Diffusion) Kick(w *graph.Node) *graph.Node {
	g, d := n.Graph, n.dim()
	return n.sum(
		func() *graph.Node { return g.Mul(n.Diagonal, g.Columns(w, 0, d)) },
		func() *graph.Node { return g.MatVec(n.Matrix, g.Columns(w, graph.Width(w)-d, d)) },
	)
}

// Along is vᵀav.
func (n Diffusion) Along(v *graph.Node) *graph.Node {
	g, d := n.Graph, n.dim()
	return g.Sum(n.sum(
		func() *graph.Node { return g.Square(g.Mul(n.Diagonal, v)) },
		func() *graph.Node {
			return g.Square(g.MatVec(g.Gather(n.Matrix, d*d, func(i int) int { return i%d*d + i/d }), v))
		},
	))
}

// Variances is the diagonal of a.
func (n Diffusion) Variances() *graph.Node {
	g, d := n.Graph, n.dim()
	return n.sum(
		func() *graph.Node { return g.Square(n.Diagonal) },
		func() *graph.Node { return g.Route(g.Square(n.Matrix), graph.Summing(d*d, d)) },
	)
}

// Covariance is all of a, by rows.
func (n Diffusion) Covariance() *graph.Node {
	g, d := n.Graph, n.dim()
	return n.sum(
		func() *graph.Node {
			return g.Route(g.Square(n.Diagonal), graph.NewRouting(d*d, d, func(j int) []int { return []int{j*d + j} }).Transposed())
		},
		func() *graph.Node {
			rows := make([]*graph.Node, d)
			for j := range rows {
				rows[j] = g.MatVec(n.Matrix, g.Columns(n.Matrix, j*d, d))
			}
			return g.Join(rows...)
		},
	)
}
