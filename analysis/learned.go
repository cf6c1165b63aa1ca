package analysis

import (
	"context"
	"fmt"
	"slices"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/setting"
)

// learned is one member of a fitted model, in its standardised coordinates. The
// networks run in float32, as they were trained; all else is in float64.
type learned struct {
	dim                 int
	weights, covariates []float32
	factored, steered   *engine.Pool[float32]
}

func newLearned(ctx context.Context, m *family.Core, member int, covariates []float32) (*System, error) {
	switch {
	case !m.Stochastic:
		return nil, setting.Errorf(
			"the analysis needs a model with noise, and this one is of the kind %s; fit with {model sde}", m.Spec.Kind)
	case member < 0 || member >= len(m.Members):
		return nil, setting.Refusef("{member} must be from 1 to %d", len(m.Members))
	case m.Equation.Dim > MaxDim:
		return nil, fmt.Errorf("the model's state has %d coordinates, and the analysis takes at most %d",
			m.Equation.Dim, MaxDim)
	}
	d := m.Equation.Dim
	own := learned{dim: d, weights: m.Members[member], covariates: covariates}
	own.factored = atState(m, 0, func(g *graph.Graph, f *graph.Node, root graph.Matrix, _ *graph.Node) *graph.Node {
		return g.Join(f, root.Value)
	})
	own.steered = atState(m, d, func(g *graph.Graph, f *graph.Node, root graph.Matrix, u *graph.Node) *graph.Node {
		return g.Add(f, g.Product(root, graph.Vector(u)).Value)
	})
	return (&System{dim: d, fields: own}).WithContext(ctx), nil
}

// atState runs a function of f and the root of g·gᵀ. Its input is a state, its covariates and some controls.
func atState(
	m *family.Core, controls int,
	body func(g *graph.Graph, f *graph.Node, root graph.Matrix, u *graph.Node) *graph.Node,
) *engine.Pool[float32] {
	e := m.Equation
	rollout := graph.Rollout{Inputs: e.Dim + e.Covariates + controls}
	rollout.Body = func(g *graph.Graph, input *graph.Node) *graph.Node {
		parts := g.Split(input, e.Dim, e.Covariates, controls)
		x := parts[0]
		covariates := parts[1]
		u := parts[2]
		return body(g, e.Drift.At(g, x, covariates), e.Noise.At(g, x, covariates).Root(), u)
	}
	return engine.NewPool[float32](rollout, m.Layout, m.Options.Engine)
}

func (s learned) batch(states, controls []float64, paths int) engine.Batch[float32] {
	d := s.dim
	inputs := make([]float32, 0, len(states)/d*len(s.covariates)+len(states)+len(controls))
	for i := 0; i < len(states); i += d {
		for _, v := range states[i:][:d] {
			inputs = append(inputs, float32(v))
		}
		inputs = append(inputs, s.covariates...)
		for _, v := range controls[min(i, len(controls)):min(i+d, len(controls))] {
			inputs = append(inputs, float32(v))
		}
	}
	return engine.Batch[float32]{Inputs: inputs, Paths: paths}
}

func (s learned) at(states []float64) (drift []float64, noise roots, err error) {
	out, err := s.factored.Forward(s.weights, s.batch(states, nil, 1))
	if err != nil {
		return nil, noise, err
	}
	d := s.dim
	width := len(out) * d / len(states)
	drift = make([]float64, len(states))
	noise = roots{d, true, make([]float64, len(states))}
	if width > 2*d {
		noise = roots{d, false, make([]float64, len(states)*d)}
	}
	for i := range len(states) / d {
		entries := out[i*width+d:]
		for j := range d {
			drift[i*d+j] = float64(out[i*width+j])
			if noise.diagonal {
				noise.entries[i*d+j] = float64(entries[j])
				continue
			}
			for k, v := range entries[graph.Triangle(j):][:j+1] {
				noise.entries[(i*d+j)*d+k] = float64(v)
			}
		}
	}
	return drift, noise, nil
}

// jacobians gives each state d lanes, one for each row of its Jacobian.
func (s learned) jacobians(states, controls []float64) ([]float64, error) {
	d, width := s.dim, 2*s.dim+len(s.covariates)
	seeds := make([]float32, len(states)*d)
	grads := make([]float32, len(states)*width)
	for lane := range states {
		seeds[lane*d+lane%d] = 1
	}
	err := s.steered.With(func(e engine.Engine[float32]) error {
		return e.Pullback(s.weights, s.batch(states, controls, d), seeds, nil, grads)
	})
	all := make([]float64, 0, len(seeds))
	for row := range slices.Chunk(grads, width) {
		for _, v := range row[:d] {
			all = append(all, float64(v))
		}
	}
	return all, err
}
