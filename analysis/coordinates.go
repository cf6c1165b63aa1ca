package analysis

import (
	"fmt"
	"math"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/predict"
)

// coordinates convert between a model's state and the data's units. Indicators and
// augmented coordinates have no units, and stay as they are.
type coordinates []data.Feature

func coordinatesOf(m *predict.Model) (c coordinates) {
	if m.Series != nil {
		return coordinates(m.Targets)
	}
	plain := func(name string) { c = append(c, data.Feature{Name: name, Scale: 1}) }
	for _, f := range m.Inputs {
		if f.Kind != data.Category {
			c = append(c, f)
		}
		for _, level := range f.Levels {
			plain(f.Name + "=" + level)
		}
		if f.Flagged {
			plain(f.Name + " missing")
		}
	}
	for i := range m.Spec.Augment {
		plain(fmt.Sprint("augmented ", i+1))
	}
	return c
}

func (c coordinates) restore(x []float64) []float64 {
	out := make([]float64, len(x))
	for j, v := range x {
		out[j] = c[j].Restore(v)
	}
	return out
}

// state standardises a state. For a table, the inputs alone stand for their X₀.
func (a *analyst) state(flag string, values []float64) ([]float64, error) {
	spec := &a.model.Spec
	if len(values) != spec.Dim() && len(values) != spec.Inputs {
		names := data.Encoder(a.coordinates[:spec.Inputs]).Names()
		if spec.Augment > 0 {
			names = append(names, fmt.Sprintf("and optionally %d augmented coordinates", spec.Augment))
		}
		return nil, fmt.Errorf("%s needs %d value(s), not %d: %s", flag, spec.Inputs, len(values), strings.Join(names, ", "))
	}
	x := make([]float64, len(values))
	for j, v := range values {
		if x[j] = a.coordinates[j].Standardise(v); !(math.Abs(x[j]) < 1e6) {
			return nil, fmt.Errorf("%s: %s cannot be %g in this model", flag, a.coordinates[j].Name, v)
		}
	}
	if len(x) == spec.Dim() {
		return x, nil
	}
	return starts(a.model, a.member, graph.Convert[float32](x))
}
