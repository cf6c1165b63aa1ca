package solver

import (
	"errors"
	"fmt"

	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/model"
)

// SDE is the Itô equation dX = f(X) dt + g(X) dW, with the way to solve it.
type SDE struct {
	Dim int
	// Drift is f. Diffusion gives the Dim entries of a diagonal g, or all Dim² by
	// rows; nil means no noise. Both may declare parameters.
	Drift, Diffusion model.Field
	Horizon          float64
	Steps            int
	// Scheme defaults to [Euler].
	Scheme Scheme
}

// Layer is a compiled [SDE]. It is not safe for concurrent use.
type Layer struct {
	// Seed selects the noise. Change it between updates.
	Seed uint64

	sde    SDE
	layout graph.Layout
	engine engine.Engine[float64]
}

// NewLayer compiles an equation.
func NewLayer(e SDE) (*Layer, error) {
	if e.Dim < 1 || e.Steps < 1 || !(e.Horizon > 0) || e.Drift == nil {
		return nil, errors.New("an SDE needs a drift, and a dimension, horizon and step count above 0")
	}
	equation := model.Equation{Dim: e.Dim, Drift: model.GivenDrift{Field: e.Drift}}
	if e.Diffusion != nil {
		equation.Noise = model.GivenNoise{Field: e.Diffusion}
	}
	switch {
	case e.Scheme.Step != nil:
	case e.Scheme.Name == "":
		e.Scheme = Euler
	default:
		return nil, fmt.Errorf("the scheme %s has no Step", e.Scheme.Name)
	}
	body := func(g *graph.Graph, x *graph.Node) *graph.Node {
		return Dynamics{Graph: g, Equation: equation, H: g.Constant(e.Horizon / float64(e.Steps))}.Solve(e.Scheme, x)
	}
	l := &Layer{sde: e}
	compiled, err := engine.Compile(graph.Rollout{Inputs: e.Dim, Body: body}, &l.layout)
	if err != nil {
		return nil, err
	}
	l.engine, err = engine.New[float64](compiled, engine.Options{})
	return l, err
}

// InitialWeights draws the fields' parameters, as one row.
func (l *Layer) InitialWeights(seed uint64) *tensor.Dense {
	return graph.NewTensor(tensor.Float64, 1, l.layout.Size, graph.Convert[float64](l.layout.Initial(seed)))
}

func (l *Layer) batch(starts []float64) engine.Batch[float64] {
	return engine.Batch[float64]{Inputs: starts, Paths: 1, Steps: l.sde.Steps, Key: kernel.Key(l.Seed, 0)}
}

// Solve takes one path from each start, given by rows, and returns where they end.
func (l *Layer) Solve(weights, starts []float64) ([]float64, error) {
	if len(weights) != l.layout.Size || len(starts)%l.sde.Dim != 0 {
		return nil, errors.New("the weights or the starting states have the wrong size")
	}
	ends := make([]float64, len(starts))
	return ends, l.engine.Forward(weights, l.batch(starts), ends)
}

// Apply adds [Layer.Solve] to a Gorgonia graph as one differentiable operation. x has
// a start in each row, and weights has the shape of [Layer.InitialWeights].
func (l *Layer) Apply(x, weights *graph.Node) (out *graph.Node, err error) {
	err = graph.Try(func() {
		rows := x.Shape()[0]
		size := x.Shape().TotalSize()
		// An operation has one result, so both gradients come packed and are then picked out.
		packed := graph.Custom{Rows: 1, Columns: size + l.layout.Size,
			Compute: func(out []float64, in [][]float64) error {
				return l.engine.Pullback(in[1], l.batch(in[0]), in[2], out[size:], out[:size])
			}}
		pick := func(from *graph.Node, offset, rows, columns int) *graph.Node {
			return graph.Custom{Rows: rows, Columns: columns, Compute: func(out []float64, in [][]float64) error {
				copy(out, in[0][offset:])
				return nil
			}}.Apply(from)
		}
		out = graph.Custom{
			Rows: rows, Columns: l.sde.Dim,
			Compute: func(out []float64, in [][]float64) error {
				ends, err := l.Solve(in[1], in[0])
				copy(out, ends)
				return err
			},
			Gradients: func(grad *graph.Node) []*graph.Node {
				both := packed.Apply(x, weights, grad)
				return []*graph.Node{pick(both, 0, rows, l.sde.Dim), pick(both, size, 1, l.layout.Size)}
			},
		}.Apply(x, weights)
	})
	return out, err
}
