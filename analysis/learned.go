package analysis

import (
	"fmt"
	"slices"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/solver"
)

// learned is one member of a fitted model, in its standardised coordinates. The
// networks run in float32, as they were trained; all else is in float64.
type learned struct {
	dim                 int
	weights, covariates []float32
	factored, steered   *engine.Pool[float32]
}

func newLearned(m *predict.Model, member int, covariates []float32) (*System, error) {
	switch {
	case !m.Spec.Stochastic():
		return nil, fmt.Errorf("the analysis needs a model with noise, and this is a %s model; fit with --model sde", m.Spec.Kind)
	case member < 0 || member >= len(m.Members):
		return nil, predict.Refusef("--member must be from 1 to %d", len(m.Members))
	case m.Spec.Dim() > MaxDim:
		return nil, fmt.Errorf("the model's state has %d coordinates, and the analysis takes at most %d", m.Spec.Dim(), MaxDim)
	}
	d := m.Spec.Dim()
	return &System{dim: d, fields: learned{d, m.Members[member], covariates, m.Pool(solver.Factored(&m.Spec)), m.Pool(solver.Steered(&m.Spec))}}, nil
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
	drift, noise = make([]float64, len(states)), roots{d, true, make([]float64, len(states))}
	if width > 2*d {
		noise = roots{d, false, make([]float64, len(states)*d)}
	}
	for i := range len(states) / d {
		entries := out[i*width+d:]
		for j := range d {
			if drift[i*d+j] = float64(out[i*width+j]); noise.diagonal {
				noise.entries[i*d+j] = float64(entries[j])
				continue
			}
			for below, v := range entries[:d-j] { // they come by columns
				noise.entries[(i*d+j+below)*d+j] = float64(v)
			}
			entries = entries[d-j:]
		}
	}
	return drift, noise, nil
}

// jacobians gives each state d lanes, one for each row of its Jacobian.
func (s learned) jacobians(states, controls []float64) ([]float64, error) {
	d, width := s.dim, 2*s.dim+len(s.covariates)
	seeds, grads := make([]float32, len(states)*d), make([]float32, len(states)*width)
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

// starts returns X₀ of a table model for encoded rows, by rows.
func starts(m *predict.Model, member int, encoded []float32) ([]float64, error) {
	out, err := m.Pool(solver.Start(&m.Spec)).Forward(m.Members[member], engine.Batch[float32]{Inputs: encoded, Paths: 1})
	return graph.Convert[float64](out), err
}
