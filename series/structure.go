package series

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/nsde/nsde/model"
)

// Structure is what a model is made of, in the data's units.
type Structure struct {
	// MeasurementNoise has the standard deviation for each state, which is 0 without that part. On a log
	// scale it is a share.
	MeasurementNoise map[string]float64 `json:"measurement_noise"`
	Hidden           int                `json:"hidden"`
	Volatility       bool               `json:"volatility"`
	HeavyTails       bool               `json:"heavy_tails"`
	Periods          []float64          `json:"periods"`
	// Nonlinear is set if the drift is not linear, or the noise depends on the state.
	Nonlinear bool `json:"nonlinear"`
	// Neural is set if the model has kept its networks.
	Neural bool `json:"neural"`
	// Stationary is set if the states revert to a fixed level, or to a fixed cycle.
	Stationary  bool     `json:"stationary"`
	Trend       bool     `json:"trend"`
	Levels      bool     `json:"levels"`
	Interpolate bool     `json:"interpolate"`
	Weekdays    bool     `json:"weekdays"`
	Components  int      `json:"components"`
	Angles      []string `json:"angles"`
	// Reasons say in words what was chosen, and why.
	Reasons []string `json:"reasons"`
}

// Structure describes the model.
func (m *Model) Structure() *Structure {
	p := m.parts
	s := &Structure{
		MeasurementNoise: map[string]float64{}, Hidden: p.Hidden, Volatility: p.Volatility, HeavyTails: p.Bursts,
		Periods: []float64{}, Stationary: m.isStationary(), Trend: p.Trend, Levels: p.Levels,
		Nonlinear:   p.nonlinear() || m.Architecture.Parts == nil && m.Spec.Kind != model.Linear,
		Interpolate: p.Interpolated, Weekdays: p.Weekdays, Angles: []string{}, Reasons: []string{},
	}
	s.Neural = p.Network || s.Nonlinear && m.Architecture.Parts == nil
	variances := m.errorVariances()
	for k, f := range m.Targets {
		s.MeasurementNoise[f.Name] = f.Scale * math.Sqrt(throughLoadings(m.loadings(k), variances))
	}
	for _, season := range p.Seasons {
		s.Periods = append(s.Periods, season.Period)
	}
	for _, a := range m.Measuring.Angles {
		s.Angles = append(s.Angles, m.Targets[a.Coordinate].Name)
	}
	if m.Measuring.Readout != nil {
		s.Components = m.measured
	}
	if m.Choice != nil && m.Choice.Chosen != nil {
		s.Reasons = m.reasons(s)
	}
	return s
}

func (m *Model) isStationary() bool {
	if m.Architecture.Parts == nil { // its wall makes it so
		return true
	}
	if m.parts.Reversion == "" || m.parts.Trend {
		return false
	}
	_, open := m.Equation.Drift.(model.Open)
	return !open || m.parts.Cubic || m.growth(m.Members[0]) < 0
}

const (
	reversionName = "reversion"
	hiddenName    = "a hidden state"
)

func (s Season) name() string { return fmt.Sprintf("a season of period %.6g", s.Period) }

func (p Parts) equals(other Parts) bool { return reflect.DeepEqual(p, other) }

// names lists the parts that are there.
func (p Parts) names() (names []string) {
	if p.Reversion != "" {
		names = append(names, reversionName)
	}
	for _, season := range p.Seasons {
		names = append(names, season.name())
	}
	if p.Hidden > 0 {
		names = append(names, hiddenName)
	}
	for _, t := range toggles {
		if *t.of(&p) {
			names = append(names, t.name)
		}
	}
	return names
}

func (p Parts) words() string {
	if names := p.names(); names != nil {
		return strings.Join(names, ", ")
	}
	return "a random walk"
}

// meanings say what each part does, by its name.
func (m *Model) meanings(s *Structure) map[string]string {
	p := m.parts
	var errors []string
	for _, f := range m.Targets[:min(len(m.Targets), 4)] {
		errors = append(errors, fmt.Sprintf("%.3g for %s", s.MeasurementNoise[f.Name], f.Name))
	}
	all := map[string]string{
		reversionName:         "Reversion: each state is pulled by its own value",
		hiddenName:            "A hidden state, such as a velocity or a slow level",
		measurementNoise.name: "Measurement noise, with a standard deviation of " + strings.Join(errors, ", "),
		levels.name:           "A level of its own for each series",
		trend.name:            "A trend: the level that the states revert to moves steadily",
		interpolation.name:    "Covariates that move from row to row, rather than hold their values",
		weekdays.name:         "A clock that stops at weekends",
		bursts.name:           "Heavy tails: the noise has bursts that last for one gap",
		cubic.name:            "A cubic drift",
		curvedNoise.name:      "Noise whose strength depends on the state",
	}
	if p.Reversion == Coupled {
		all[reversionName] = "Reversion, with states that act on each other"
	}
	if p.Hidden > 1 {
		all[hiddenName] = fmt.Sprintf("%d hidden states, such as velocities or slow levels", p.Hidden)
	}
	if p.Volatility {
		lasts := m.Architecture.Scales.TimeUnit / math.Exp(float64(m.block(m.Members[0], volatilityShape).values[0]))
		all[volatility.name] = fmt.Sprintf("Volatility: calm and wild stretches that last for about %.3g", lasts)
	}
	for _, season := range p.Seasons {
		all[season.name()] = fmt.Sprintf("A season of %.6g %s, with %d harmonic(s)",
			season.Period, m.Timing.Unit(), season.Harmonics)
	}
	return all
}

func (m *Model) reasons(s *Structure) (reasons []string) {
	say := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	if out := m.Measuring.Readout; out != nil {
		say("The %d columns are read out from %d principal components.", len(m.Targets), out.Kept)
	}
	for _, a := range m.Measuring.Angles {
		say("%s is an angle, which wraps after %.4g.", m.Targets[a.Coordinate].Name, a.Period)
	}
	if m.parts.Reversion == "" {
		say("A random walk with drift, which returns to no level.")
	}
	meanings := m.meanings(s)
	for _, name := range m.parts.names() {
		gain, earned := m.Choice.Gains[name]
		switch {
		case name == measurementNoise.name && m.Measuring.Replicated:
			say("%s: many rows share a time.", meanings[name])
		case !earned || gain < 1 || slices.Contains(m.Choice.Asked, name):
			say("%s.", meanings[name])
		case name == hiddenName && m.parts.Hidden > 1:
			say("%s. The last adds %.0f to the log-likelihood.", meanings[name], gain)
		default:
			say("%s. It adds %.0f to the log-likelihood.", meanings[name], gain)
		}
	}
	declined := m.Choice.Declined
	switch v := m.Choice.Networks; {
	case v.Gain > 0 && v.Drift:
		say("Neural networks. They add %.0f to the log-likelihood of the held-out rows.", v.Gain)
	case v.Gain > 0:
		say("A neural network for the noise. It adds %.0f to the log-likelihood of the held-out rows.", v.Gain)
	case v.Declined:
		declined = append(slices.Clone(declined), "neural networks")
	}
	failed := m.Choice.Failed
	if m.Choice.Networks.Strayed {
		failed = append(slices.Clone(failed), "neural networks")
	}
	if len(failed) > 0 {
		say("Good at the next row, but not on held-out rows or far ahead, and so left out: %s.",
			strings.Join(failed, ", "))
	}
	if len(declined) > 0 {
		say("Tried, and not worth their weights: %s.", strings.Join(declined, ", "))
	}
	return reasons
}
