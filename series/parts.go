package series

import (
	"fmt"
	"math"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// Parts are what a model has beyond a random walk with drift.
type Parts struct {
	// Reversion says which measured states act on the drift linearly.
	Reversion Reversion `json:"reversion,omitempty"`
	// Trend makes time an input of the drift, and Seasons its sines and cosines.
	Trend   bool     `json:"trend,omitempty"`
	Seasons []Season `json:"seasons,omitempty"`
	// Hidden counts the coordinates that are not measured. Levels adds a constant one for each that is.
	Hidden int  `json:"hidden,omitempty"`
	Levels bool `json:"levels,omitempty"`

	MeasurementNoise bool `json:"measurement_noise,omitempty"`
	Volatility       bool `json:"volatility,omitempty"`
	Bursts           bool `json:"bursts,omitempty"`

	// Interpolated covariates move between their samples. Weekdays stops the clock at weekends.
	Interpolated bool `json:"interpolated,omitempty"`
	Weekdays     bool `json:"weekdays,omitempty"`

	Cubic       bool `json:"cubic,omitempty"`
	CurvedNoise bool `json:"curved_noise,omitempty"`
	Network     bool `json:"network,omitempty"`
}

// Reversion is how the measured states act on the drift.
type Reversion string

// With Own, each acts on itself and on the hidden ones, and with Coupled on all.
const (
	Own     Reversion = "own"
	Coupled Reversion = "coupled"
)

// Season is a cycle, with its number of harmonics.
type Season struct {
	Period    float64 `json:"period"`
	Harmonics int     `json:"harmonics"`
	// Sought is set if the period was picked from a periodogram.
	Sought bool `json:"sought,omitempty"`
}

func (p Parts) nonlinear() bool { return p.Cubic || p.CurvedNoise || p.Network }

// withReversion also drops, where that is none, the parts that need one.
func (p Parts) withReversion(kind Reversion) Parts {
	p.Reversion = kind
	if kind == "" {
		p.Trend = false
		p.Cubic = false
	}
	return p
}

// remembers reports whether more than the last row tells of the state.
func (p Parts) remembers() bool {
	return p.Hidden > 0 || p.Levels || p.MeasurementNoise || p.Volatility
}

// shape counts a model's coordinates. The measured ones come first, then the hidden ones, then the levels.
type shape struct{ measured, moving, levels, all int }

func (s shape) triangle() int { return graph.Triangle(s.all) }

// The inputs of the drift, beside the seasons.
const (
	covariateInput = "covariates"
	trendInput     = "trend"
	levelInput     = "levels"
)

// inputs lists the equation's covariates.
func (m *Model) inputs() (all []model.Input) {
	if width := m.Inputs.Width(); width > 0 {
		all = append(all, model.Input{Name: covariateInput, Width: width})
	}
	for _, s := range m.parts.Seasons {
		all = append(all, model.Input{Name: fmt.Sprintf("season%g", s.Period), Width: 2 * s.Harmonics})
	}
	if m.parts.Trend {
		all = append(all, model.Input{Name: trendInput, Width: 1, Unbounded: true})
	}
	if m.levels > 0 {
		all = append(all, model.Input{Name: levelInput, Width: m.levels})
	}
	return all
}

// appendTimely appends the inputs that are functions of time. At an unknown time, NaN,
// the seasons are at their mean and the trend is where training ended.
func (m *Model) appendTimely(out []float32, time float64) []float32 {
	known := !math.IsNaN(time)
	for _, s := range m.parts.Seasons {
		for k := 1; k <= s.Harmonics; k++ {
			var sine, cosine float64
			if known {
				sine, cosine = math.Sincos(2 * math.Pi * float64(k) * math.Mod(time/s.Period, 1))
			}
			out = append(out, float32(sine), float32(cosine))
		}
	}
	if m.parts.Trend {
		share := 1.0
		if known {
			share = (time - m.Timing.First) / (m.Timing.Last - m.Timing.First)
		}
		out = append(out, float32(math.Sqrt(12)*(share-0.5))) // of variance 1 over the data
	}
	return out
}

// AtRest completes encoded covariates to those of the equation, for no particular time or series.
func (m *Model) AtRest(covariates []float32) []float32 {
	return append(m.appendTimely(covariates, math.NaN()), make([]float32, m.levels)...)
}
