package model

import (
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
)

// Drift is a form of f.
type Drift interface {
	// At is f at x. Covariates may be nil.
	At(g *graph.Graph, x, covariates *graph.Node) *graph.Node
	// Bound describes f for some weights, so that its constants can be certified.
	Bound(w Weights) Bound
}

// Bound is what can be proved of a drift.
type Bound struct {
	// Terms add up to the drift. Without any, nothing is known of it.
	Terms []Term
	// Growth, if set, bounds its growth M by construction.
	Growth *float64
}

// Term is Linear·x + Layers[n]·σ(… σ(Layers[0]·x + b) …) + c, with every slope of σ in [Low, High].
type Term struct {
	Linear    *mat.Dense
	Layers    []*mat.Dense
	Low, High float64
	// Slopes has, for a term without layers, the Lipschitz constant of each output.
	Slopes []float64
}

// Weights are one member's parameters.
type Weights struct {
	Layout *graph.Layout
	Values []float32
}

// Matrix copies a parameter, which must exist.
func (w Weights) Matrix(name string) *mat.Dense {
	p, _ := w.Layout.Find(name)
	return mat.NewDense(p.Rows, p.Columns, graph.Convert[float64](p.In(w.Values)))
}

// acting is a layer as it acts on a column vector of its first inputs, which leaves out the covariates.
func (w Weights) acting(name string, inputs int) *mat.Dense {
	m := w.Matrix(name)
	return mat.DenseCopyOf(m.Slice(0, inputs, 0, m.RawMatrix().Cols).T())
}

// Identity is a times the d×d identity.
func Identity(d int, a float64) *mat.Dense {
	m := mat.NewDense(d, d, nil)
	for j := range d {
		m.Set(j, j, a)
	}
	return m
}

// SmallGain starts a last layer small, so that a model begins near the identity.
const SmallGain = 0.1

// Network is a drift that is a multilayer perceptron.
type Network struct {
	MLP
	Name string
	Dim  int
	// Gain scales the starting weights of the last layer.
	Gain float64
}

// At implements [Drift].
func (n Network) At(g *graph.Graph, x, covariates *graph.Node) *graph.Node {
	return n.Apply(g, n.Name, g.Join(x, covariates), Head{Outputs: n.Dim, Gain: n.Gain})
}

// Bound implements [Drift].
func (n Network) Bound(w Weights) Bound {
	activation := activations[n.Activation]
	term := Term{Linear: Identity(n.Dim, 0), Low: activation.low, High: activation.high}
	inputs := n.Dim
	for layer := range n.Depth {
		term.Layers = append(term.Layers, w.acting(hiddenName(n.Name, layer)+".weight", inputs))
		inputs = n.Width
	}
	term.Layers = append(term.Layers, w.acting(n.Name+".out.weight", inputs))
	return Bound{Terms: []Term{term}}
}
