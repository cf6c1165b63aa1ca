package analysis

import (
	"math"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/setting"
)

// coordinates convert between a model's state and the data's units. Indicators and
// augmented coordinates have no units, and stay as they are.
type coordinates []data.Feature

func (c coordinates) restore(x []float64) []float64 {
	out := make([]float64, len(x))
	for j, v := range x {
		out[j] = c[j].Restore(v)
	}
	return out
}

// standardise converts the first coordinates of a state, which a setting gives.
func (c coordinates) standardise(name setting.Name, values []float64) ([]float64, error) {
	x := make([]float64, len(values))
	for j, v := range values {
		x[j] = c[j].Standardise(v)
		if !(math.Abs(x[j]) < 1e6) {
			return nil, setting.Errorf("%s: %s cannot be %g in this model", name, c[j].Name, v)
		}
	}
	return x, nil
}

// wrongLength is the error for a state that should have had these coordinates, and perhaps some more.
func (c coordinates) wrongLength(name setting.Name, values []float64, more ...string) error {
	names := strings.Join(append(data.Encoder(c).Names(), more...), ", ")
	return setting.Errorf("%s needs %d value(s), not %d: %s", name, len(c), len(values), names)
}
