package predict

import (
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/engine"
)

// Local is a series model's drift and noise at one state: Itô, in the data's units.
type Local struct {
	// Diffusion is the root of the diagonal of g·gᵀ.
	State, Drift, Diffusion []float64
}

func (m *Model) needPaths(what string) error {
	if m.Series == nil {
		return fmt.Errorf("%s needs a model of a time series, fitted with --state", what)
	}
	if !m.Spec.Stochastic() {
		return fmt.Errorf("%s needs an SDE, and this is a %s model", what, m.Spec.Kind)
	}
	return nil
}

// Field evaluates the members' mean drift and noise at each row's state. A row
// without a whole state gets NaN.
func (m *Model) Field(t *data.Table) ([]Local, error) {
	if err := m.needPaths("field"); err != nil {
		return nil, err
	}
	rows, err := m.Unlabelled(t)
	if err != nil {
		return nil, err
	}
	return m.FieldAt(rows)
}

// FieldAt is [Model.Field] for rows that are already found.
func (m *Model) FieldAt(rows *Rows) ([]Local, error) {
	if err := m.needPaths("field"); err != nil {
		return nil, err
	}
	d, unit, locals := len(m.Targets), m.Spec.Series.TimeUnit, make([]Local, rows.Len())
	mean := make([]float64, 2*d*len(locals)) // of f, and of g²
	err := m.Options.Doing("evaluating the fields").Blocks(rows.Len(), blockRows, func(from, to int) error {
		batch := engine.Batch[float32]{Paths: 1}
		for row := from; row < to; row++ {
			batch.Inputs = m.AppendState(batch.Inputs, rows, row)
		}
		for _, weights := range m.Members {
			out, err := m.fields.Forward(weights, batch)
			if err != nil {
				return err
			}
			for i, v := range out {
				mean[2*d*from+i] += math.Pow(float64(v), float64(1+i/d%2)) / float64(len(m.Members))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for row, values := range slices.Collect(slices.Chunk(mean, 2*d)) {
		l := &locals[row]
		for k, f := range m.Targets {
			x, drift, noise := rows.From[k][row], values[k]*f.Scale/unit, f.Scale*math.Sqrt(values[d+k]/unit)
			if f.Log { // Itô's formula
				drift, noise = x*(drift+noise*noise/2), x*noise
			}
			if !rows.From.Complete(row) {
				drift, noise = math.NaN(), math.NaN()
			}
			l.State, l.Drift, l.Diffusion = append(l.State, x), append(l.Drift, drift), append(l.Diffusion, noise)
		}
	}
	return locals, nil
}
