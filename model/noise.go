package model

import (
	"math"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/program"
)

// Noise is a form of g.
type Noise interface {
	// At is g at x. Covariates may be nil.
	At(g *graph.Graph, x, covariates *graph.Node) Diffusion
	// Normals is the number of standard normals that one step takes, for a state of some dimension.
	Normals(dim int) int
}

// NoiseBounds returns λ0 and λ1 with λ0·I ≤ g·gᵀ ≤ λ1·I wherever g is defined. They follow from the
// range that each entry of the noise's own graph can take, so no form states them a second time.
func (e Equation) NoiseBounds(w Weights) (lambda0, lambda1 float64) {
	diagonals := 0
	body := func(g *graph.Graph, input *graph.Node) *graph.Node {
		parts := g.Split(input, e.Dim, e.Covariates)
		noise := e.Noise.At(g, parts[0], parts[1])
		if noise.Diagonal != nil {
			diagonals = e.Dim
		}
		return g.Square(g.Join(noise.Diagonal, noise.Matrix))
	}
	lowered, err := program.Lower(w.Layout, graph.Rollout{Inputs: e.Dim + e.Covariates, Body: body})
	if err != nil {
		return 0, math.Inf(1)
	}
	squares := lowered.Ranges(w.Values)
	for j, square := range squares[:diagonals] {
		if j == 0 || square.Low < lambda0 {
			lambda0 = square.Low
		}
		lambda1 = max(lambda1, square.High)
	}
	for _, square := range squares[diagonals:] { // G·Gᵀ is at most the squared Frobenius norm
		lambda1 += square.High
	}
	return lambda0, lambda1
}

// Sigma is the range of a noise's strength, and where in it that starts.
type Sigma struct {
	Min   float64 `json:"sigma_min"`
	Max   float64 `json:"sigma_max"`
	Start float64 `json:"sigma_start"`
}

// Squash maps any number into the range.
func (s Sigma) Squash(g *graph.Graph, raw *graph.Node) *graph.Node {
	return g.Shift(g.Scale(s.Max-s.Min, g.Sigmoid(raw)), s.Min)
}

// StartLevel is the bias that [Sigma.Squash] maps to Start.
func (s Sigma) StartLevel() []float64 {
	return []float64{math.Log((s.Start - s.Min) / (s.Max - s.Start))}
}

// NewNoise is the noise that the spec names. The gain scales the starting weights of its last layer.
func (s *Spec) NewNoise(gain float64) Noise {
	raw := rawNoise{s.Diffusion, s.Noise == Additive || s.Kind == Linear}
	if s.Noise == Full {
		return fullNoise{raw, s.Sigma, gain}
	}
	return diagonalNoise{raw, s.Sigma, gain}
}

// rawNoise is a network, or only the bias of its last layer.
type rawNoise struct {
	network  MLP
	constant bool
}

func (r rawNoise) entries(g *graph.Graph, x, covariates *graph.Node, head Head) *graph.Node {
	if r.constant {
		return bias(g, "diffusion.out", head.Outputs, graph.Init{Mean: head.Bias})
	}
	return r.network.Apply(g, "diffusion", g.Join(x, covariates), head)
}

// diagonalNoise gives each coordinate a noise of its own, within the range.
type diagonalNoise struct {
	rawNoise
	Sigma
	gain float64
}

func (n diagonalNoise) At(g *graph.Graph, x, covariates *graph.Node) Diffusion {
	head := Head{Outputs: graph.Width(x), Gain: n.gain, Bias: n.StartLevel()}
	return Diffusion{Graph: g, Diagonal: n.Squash(g, n.entries(g, x, covariates, head))}
}

func (diagonalNoise) Normals(dim int) int { return dim }

// fullNoise is a bounded matrix, and a floor that keeps the covariance definite.
type fullNoise struct {
	rawNoise
	Sigma
	gain float64
}

func (n fullNoise) At(g *graph.Graph, x, covariates *graph.Node) Diffusion {
	d := graph.Width(x)
	head := Head{Outputs: d * d, Gain: n.gain * n.Start, Bias: make([]float64, d*d)}
	for j := range d {
		head.Bias[j*d+j] = n.Start
	}
	matrix := g.SoftClamp(n.entries(g, x, covariates, head), n.Max)
	return Diffusion{Graph: g, Diagonal: g.Tile(g.Constant(n.Min), d), Matrix: matrix}
}

func (fullNoise) Normals(dim int) int { return 2 * dim }

// Banded is a diagonal noise that the state can move only a little about one level. The
// lower bound on the action loses the ratio of the largest noise to the actual.
type Banded struct {
	MLP
	Sigma
}

// band is how far the state can move the logit of [Banded].
const band = 0.1

// At implements [Noise].
func (n Banded) At(g *graph.Graph, x, _ *graph.Node) Diffusion {
	level := bias(g, "diffusion.level", 1, graph.Init{Mean: n.StartLevel()})
	shift := g.SoftClamp(n.Apply(g, "diffusion", x, Head{Outputs: graph.Width(x), Gain: SmallGain}), band)
	return Diffusion{Graph: g, Diagonal: n.Squash(g, g.Add(level, shift))}
}

// Normals implements [Noise].
func (Banded) Normals(dim int) int { return dim }

// Scaled multiplies each row of another noise by a constant.
type Scaled struct {
	Noise
	By []float64
}

// At implements [Noise].
func (n Scaled) At(g *graph.Graph, x, covariates *graph.Node) Diffusion {
	noise := n.Noise.At(g, x, covariates)
	scale := g.Constant(n.By...)
	noise.Diagonal = g.Mul(noise.Diagonal, scale)
	if noise.Matrix != nil {
		noise.Matrix = g.Mul(noise.Matrix, g.Repeat(scale, len(n.By)))
	}
	return noise
}
