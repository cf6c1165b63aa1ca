package series

import (
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/model"
)

// angle is a state that wraps. Its column has values from Low up to Low + Period.
type angle struct {
	model.Angle
	Low    float64 `json:"low"`
	Period float64 `json:"period"`
}

// turn is the period in the model's units.
func (a angle) turn() float64 { return 2 * math.Pi / a.PerUnit }

// wrap moves a value in the data's units into the column's range.
func (a angle) wrap(v float64) float64 { return v - a.Period*math.Floor((v-a.Low)/a.Period) }

// angleOf takes a column as radians if its values allow that, and otherwise as degrees.
func angleOf(coordinate int, f data.Feature, values []float64) angle {
	const slack = 1.01
	low, high := extremes(values)
	a := angle{Period: 360}
	if high-low <= slack*2*math.Pi && max(-low, high) <= slack*2*math.Pi {
		a.Period = 2 * math.Pi
	}
	if low < 0 {
		a.Low = -a.Period / 2
	}
	radians := 2 * math.Pi / a.Period
	a.Angle = model.Angle{Coordinate: coordinate, Zero: radians * f.Mean, PerUnit: radians * f.Scale}
	return a
}

// wraps reports whether a column fills an angle's range, and moves mostly by jumping from one end to the other.
func (a angle) wraps(r *record, values []float64) bool {
	const slack, share = 0.005, 0.9
	low, high := extremes(values)
	if low < a.Low-slack*a.Period || high > a.Low+(1+slack)*a.Period || high-low < share*a.Period {
		return false
	}
	var straight, around float64
	for row := range values {
		if r.begins(row) {
			continue
		}
		if move := values[row] - values[row-1]; !math.IsNaN(move) {
			straight += move * move
			around += math.Pow(math.Remainder(move, a.Period), 2)
		}
	}
	return around < straight/4
}

func extremes(values []float64) (low, high float64) {
	known := slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	if len(known) == 0 {
		return 0, 0
	}
	return slices.Min(known), slices.Max(known)
}

// angleAt is the angle that a column holds, or nil.
func (m *Measuring) angleAt(column int) *angle {
	at := slices.IndexFunc(m.Angles, func(a angle) bool { return a.Coordinate == column })
	if at < 0 {
		return nil
	}
	return &m.Angles[at]
}

// Restore converts a standardised value of a column to the data's units, and an angle to its range.
func (m *Model) Restore(column int, z float64) float64 {
	v := m.Targets[column].Restore(z)
	if a := m.Measuring.angleAt(column); a != nil {
		return a.wrap(v)
	}
	return v
}
