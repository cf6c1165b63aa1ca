package model

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
)

const (
	// wallStrength is how hard a drift pulls back from beyond its reach.
	wallStrength = 2
	// dataShare is the part of the reach that the data span.
	dataShare = 0.5
)

// Scales relate an equation to the data that it is fitted on, with an entry for each coordinate of its state.
type Scales struct {
	// A state is Centre + Spread·x in the data's units, and the model's unit of time
	// is TimeUnit of the data's.
	Centre   []float64 `json:"centre"`
	Spread   []float64 `json:"spread"`
	TimeUnit float64   `json:"time_unit"`
	// The networks' outputs are multiplied by these, so that they stay of order 1.
	DriftScale []float64 `json:"drift_scale"`
	NoiseScale []float64 `json:"noise_scale"`
	// The data span Middle ± Reach/2.
	Middle []float64 `json:"middle"`
	Reach  []float64 `json:"reach"`
	// Basis, by rows, turns the [Monomials] into features that are uncorrelated over the
	// data, with each other and with the linear part, so that training converges.
	Basis []float64 `json:"basis"`
	// Extent is the share of the reach within which the cubic part goes on. With 0 it ends with the data.
	Extent float64 `json:"extent,omitempty"`
}

// Spans reports whether a value of one coordinate lies within the range of the data.
func (s *Scales) Spans(j int, x float64) bool { return math.Abs(x-s.Middle[j]) <= dataShare*s.Reach[j] }

// shares is how far x is from the middle, in reaches.
func (s *Scales) shares(g *graph.Graph, x *graph.Node) *graph.Node {
	return g.Div(g.Sub(x, g.Constant(s.Middle...)), g.Constant(s.Reach...))
}

// clamped limits x to a share of the reach.
func (s *Scales) clamped(g *graph.Graph, x *graph.Node, share float64) *graph.Node {
	return g.Add(g.Constant(s.Middle...), g.Mul(g.Constant(s.Reach...), g.Clamp(s.shares(g, x), -share, share)))
}

// wall pulls x back to where it is clamped.
func wall(g *graph.Graph, x, within *graph.Node) *graph.Node {
	return g.Scale(wallStrength, g.Sub(within, x))
}

// wallTerm is the wall plus a matrix that acts on the clamped state. Clamping is a layer with slopes in [0, 1].
func wallTerm(d int, onClamped *mat.Dense) Term {
	last := Identity(d, wallStrength)
	last.Add(last, onClamped)
	return Term{Linear: Identity(d, -wallStrength), Layers: []*mat.Dense{Identity(d, 1), last}, High: 1}
}

// scaled multiplies each output of a term by its DriftScale, in place.
func (s *Scales) scaled(term Term) Term {
	for j, scale := range s.DriftScale {
		floats.Scale(scale, term.Linear.RawRowView(j))
		if term.Layers != nil {
			floats.Scale(scale, term.Layers[len(term.Layers)-1].RawRowView(j))
		}
		if term.Slopes != nil {
			term.Slopes[j] *= scale
		}
	}
	return term
}

// Confined is the drift of a series in a run of format 1. It is linear within the reach
// and has a wall beyond it. Further bounded parts add to it.
type Confined struct {
	*Scales
	Parts []Drift
}

// The parameters of a drift's linear part.
const (
	LinearWeight = "drift.linear.weight"
	LinearBias   = "drift.linear.bias"
)

// At implements [Drift].
func (c Confined) At(g *graph.Graph, x, covariates *graph.Node) *graph.Node {
	d := graph.Width(x)
	within := c.clamped(g, x, 1)
	input := g.Join(within, covariates)
	linear := g.MatMul(input, g.Parameter(LinearWeight, graph.Width(input), d, graph.Init{}))
	f := g.Add(linear, g.Broadcast(g.Parameter(LinearBias, 1, d, graph.Init{})), wall(g, x, within))
	for _, part := range c.Parts {
		f = g.Add(f, part.At(g, x, covariates))
	}
	return g.Mul(g.Constant(c.DriftScale...), f)
}

// Bound implements [Drift].
func (c Confined) Bound(w Weights) (b Bound) {
	d := len(c.Middle)
	for _, part := range c.Parts {
		b.Terms = append(b.Terms, part.Bound(w).Terms...)
	}
	b.Terms = append(b.Terms, wallTerm(d, w.acting(LinearWeight, d)))
	for i, term := range b.Terms {
		b.Terms[i] = c.scaled(term)
	}
	return b
}

// Walled adds the wall of [Confined] to another drift.
type Walled struct {
	*Scales
	Inside Drift
}

// At implements [Drift].
func (d Walled) At(g *graph.Graph, x, covariates *graph.Node) *graph.Node {
	pull := g.Mul(g.Constant(d.DriftScale...), wall(g, x, d.clamped(g, x, 1)))
	return g.Add(d.Inside.At(g, x, covariates), pull)
}

// Bound implements [Drift]. A wall only ever brings states closer, so a bound on the growth still holds.
func (d Walled) Bound(w Weights) Bound {
	dim := len(d.Middle)
	b := d.Inside.Bound(w)
	b.Terms = append(b.Terms, d.scaled(wallTerm(dim, Identity(dim, 0))))
	return b
}
