package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
)

// Input is some consecutive covariates that have weights of their own.
type Input struct {
	Name  string
	Width int
	// Unbounded inputs, such as time, act only through the linear part of a drift.
	Unbounded bool
}

// Angle is a coordinate that wraps: it is at Zero + PerUnit·x radians.
type Angle struct {
	Coordinate int     `json:"coordinate"`
	Zero       float64 `json:"zero"`
	PerUnit    float64 `json:"per_unit"`
}

// Sight is how the forms of a latent equation see its state and its covariates.
type Sight struct {
	// Scales has a Middle and a Reach for each feature.
	*Scales
	Dim    int
	Angles []Angle
	Inputs []Input
}

// The share of the reach within which a network follows its input, and what that input is at the edge of the data.
const (
	NetworkShare = 0.6
	networkEdge  = 3
)

// features are the state with each angle replaced by its sine, and then the angles' cosines.
func (s Sight) features(g *graph.Graph, x *graph.Node) *graph.Node {
	if s.Angles == nil {
		return x
	}
	columns := g.Split(x, slices.Repeat([]int{1}, s.Dim)...)
	for _, a := range s.Angles {
		radians := g.Shift(g.Scale(a.PerUnit, columns[a.Coordinate]), a.Zero)
		columns[a.Coordinate] = g.Sin(radians)
		columns = append(columns, g.Sin(g.Shift(radians, math.Pi/2)))
	}
	return g.Join(columns...)
}

// Features is what the forms see of a state: each angle's sine in its place, and then the angles' cosines.
func (s Sight) Features(x []float64) []float64 {
	features := slices.Clone(x[:s.Dim])
	for _, a := range s.Angles {
		sine, cosine := math.Sincos(a.Zero + a.PerUnit*x[a.Coordinate])
		features[a.Coordinate] = sine
		features = append(features, cosine)
	}
	return features
}

// boxed is what a network sees: the features, of order 1 and frozen beyond the data, and the bounded inputs.
func (s Sight) boxed(g *graph.Graph, features, covariates *graph.Node) (state, inputs *graph.Node) {
	shares := g.Clamp(s.shares(g, features), -NetworkShare, NetworkShare)
	var bounded []*graph.Node
	for i, part := range s.split(g, covariates) {
		if !s.Inputs[i].Unbounded {
			bounded = append(bounded, part)
		}
	}
	if bounded != nil {
		inputs = g.Join(bounded...)
	}
	return g.Scale(networkEdge/dataShare, shares), inputs
}

func (s Sight) split(g *graph.Graph, covariates *graph.Node) []*graph.Node {
	var widths []int
	for _, in := range s.Inputs {
		widths = append(widths, in.Width)
	}
	return g.Split(covariates, widths...)
}

// times maps a value to one for each coordinate, by weights that start at zero.
func (s Sight) times(g *graph.Graph, x *graph.Node, name string) *graph.Node {
	return g.MatMul(x, g.Parameter(name, graph.Width(x), s.Dim, graph.Init{}))
}

// The parameters of [Open], beside [LinearWeight] and [LinearBias].
const (
	CosineWeight = "drift.cosine.weight"
	Brake        = "drift.brake"
)

// InputWeight names the weights with which an [Input] acts on the drift.
func InputWeight(input string) string { return "drift." + input + ".weight" }

// Open is a drift whose linear part goes on beyond the data, while its other parts freeze.
type Open struct {
	Sight
	// Name is that of the cubic part and of the network.
	Name  string
	Cubic bool
	// Network, unless nil, starts at zero.
	Network *MLP
	// Braked adds a pull on what lies beyond the reach, which stops an unstable linear part from running away.
	Braked bool
}

// At implements [Drift].
func (o Open) At(g *graph.Graph, x, covariates *graph.Node) *graph.Node {
	features := o.features(g, x)
	parts := g.Split(features, o.Dim, len(o.Angles))
	f := g.Add(o.times(g, parts[0], LinearWeight), g.Broadcast(g.Parameter(LinearBias, 1, o.Dim, graph.Init{})))
	if parts[1] != nil {
		f = g.Add(f, o.times(g, parts[1], CosineWeight))
	}
	for i, input := range o.split(g, covariates) {
		f = g.Add(f, o.times(g, input, InputWeight(o.Inputs[i].Name)))
	}
	if o.Braked {
		beyond := g.Columns(g.Sub(o.clamped(g, features, 1), features), 0, o.Dim)
		f = g.Add(f, g.Mul(beyond, g.Broadcast(g.Parameter(Brake, 1, 1, graph.Init{}))))
	}
	if o.Cubic {
		f = g.Add(f, o.cubic().At(g, features, nil))
	}
	if o.Network != nil {
		f = g.Add(f, o.Network.Apply(g, o.Name, g.Join(o.boxed(g, features, covariates)), Head{Outputs: o.Dim}))
	}
	return f
}

func (o Open) cubic() Cubic { return Cubic{Scales: o.Scales, Name: "drift", Outputs: o.Dim} }

// Bound implements [Drift]. It knows nothing of a drift of angles.
func (o Open) Bound(w Weights) (b Bound) {
	if o.Angles != nil {
		return b
	}
	linear := Term{Linear: w.acting(LinearWeight, o.Dim)}
	if o.Braked { // clamping is a layer with slopes in [0, 1]
		brake := w.Matrix(Brake).At(0, 0)
		linear.Linear.Sub(linear.Linear, Identity(o.Dim, brake))
		linear.Layers = []*mat.Dense{Identity(o.Dim, 1), Identity(o.Dim, brake)}
		linear.High = 1
	}
	b.Terms = []Term{linear}
	if o.Cubic {
		b.Terms = append(b.Terms, o.cubic().Bound(w).Terms...)
	}
	if o.Network != nil {
		term := Network{MLP: *o.Network, Name: o.Name, Dim: o.Dim}.Bound(w).Terms[0]
		box := Identity(o.Dim, networkEdge/dataShare)
		for j := range o.Dim {
			floats.Scale(1/o.Reach[j], box.RawRowView(j))
		}
		term.Layers = slices.Insert(term.Layers, 0, box)
		b.Terms = append(b.Terms, term)
	}
	return b
}

// The parameters of [Free].
const (
	NoiseRoot   = "diffusion.root"
	NoiseCurve  = "diffusion.curve.weight"
	NoiseInputs = "diffusion.inputs.weight"
)

// Free is a noise that may be correlated, and may be zero in any direction. It is a lower-triangular
// matrix whose rows can be scaled by the state.
type Free struct {
	Sight
	Correlated bool
	// Curved makes the logarithm of each row's scale a quadratic of each feature.
	Curved bool
	// Network, unless nil, adds to that logarithm, and for a small state to the matrix too.
	Network *MLP
}

const (
	// mostLogScale bounds how far the state can move the logarithm of a row's scale.
	mostLogScale = 5
	// mostTurning is the largest state for which the network can change the correlations.
	mostTurning = 6
)

// Turns reports whether the network's outputs, after one for each row, add to the matrix.
func (n Free) Turns() bool { return n.Correlated && n.Dim <= mostTurning }

// At implements [Noise].
func (n Free) At(g *graph.Graph, x, covariates *graph.Node) Diffusion {
	triangle := graph.Triangle(n.Dim)
	root := g.Broadcast(g.Parameter(NoiseRoot, 1, triangle, graph.Init{}))
	var logScale *graph.Node
	add := func(term *graph.Node) {
		if logScale != nil {
			term = g.Add(logScale, term)
		}
		logScale = term
	}
	var state, inputs *graph.Node
	if n.Curved || n.Network != nil {
		state, inputs = n.boxed(g, n.features(g, x), covariates)
	}
	if n.Curved {
		add(n.times(g, g.Join(state, g.Shift(g.Scale(0.5, g.Square(state)), -0.5)), NoiseCurve))
		if inputs != nil {
			add(n.times(g, inputs, NoiseInputs))
		}
	}
	if n.Network != nil {
		if !n.Turns() {
			triangle = 0
		}
		out := n.Network.Apply(g, "diffusion", g.Join(state, inputs), Head{Outputs: n.Dim + triangle})
		parts := g.Split(out, n.Dim, triangle)
		add(parts[0])
		if parts[1] != nil {
			root = g.Add(root, parts[1])
		}
	}
	scaled := func(rows *graph.Node) *graph.Node {
		if logScale == nil {
			return rows
		}
		return g.Mul(rows, g.Repeat(g.Exp(g.SoftClamp(logScale, mostLogScale)), graph.Width(rows)/n.Dim))
	}
	if n.Correlated {
		return Diffusion{Graph: g, Matrix: scaled(g.Entries(graph.Lower(root)))}
	}
	const leastVariance = 1e-20
	size := g.Sqrt(g.Shift(g.Square(g.DiagonalEntries(graph.Lower(root))), leastVariance))
	return Diffusion{Graph: g, Diagonal: scaled(size)}
}

// Normals implements [Noise].
func (Free) Normals(dim int) int { return dim }
