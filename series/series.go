// Package series is the family of models of time series. The state is observed, and each
// transition from one observation to the next is a row to learn from.
//
// Programs that only use models need packages train and predict, not this one.
package series

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

const maxStates = 64

// Family implements [family.Family].
var Family family.Family = timeSeries{}

type timeSeries struct{}

func (timeSeries) Name() string                  { return "series" }
func (timeSeries) Claims(s family.Settings) bool { return len(s.State) > 0 && len(s.Target) == 0 }
func (timeSeries) ScoresWholeEnsemble() bool     { return true }

func (timeSeries) Check(s family.Settings, _ model.Custom) error {
	positive := func(count *int) bool { return count != nil && *count > 0 }
	switch {
	case (s.Time != "") == (s.Dt != 0):
		return setting.Refusef("a time series needs either {time} or {dt}")
	case !(s.Dt >= 0) || math.IsInf(s.Dt, 0):
		return setting.Refusef("{dt} must be above 0")
	case positive(s.Augment) || positive(s.Bins) || s.Loss != "":
		return setting.Refusef("{augment}, {bins} and {loss} apply to tables; a series is fitted by its likelihood")
	case s.Activation != "" && s.Activation != model.Tanh:
		return setting.Refusef("a series model takes {activation tanh}, which keeps long simulations finite")
	case len(s.State) > maxStates:
		return setting.Refusef("{state} has %d columns, more than the limit of %d", len(s.State), maxStates)
	}
	return nil
}

func (timeSeries) Open(c *family.Core, text json.RawMessage) (family.Model, error) {
	var s stored
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	return build(c, s)
}

// Architecture is that of a series model.
type Architecture struct {
	model.Spec
	Scales model.Scales `json:"series"`
}

// Timing is what a model of a time series knows of time, in the data's unit.
type Timing struct {
	Clock data.Clock `json:"clock"`
	Dated bool       `json:"dated"`
	// Gap is the median time between observations, and Span their sum.
	Gap  float64 `json:"gap"`
	Span float64 `json:"span"`
	// Relaxation is about how long the fastest coordinate takes to forget its start.
	Relaxation float64 `json:"relaxation"`
	// MaxStep is the longest solver step that the model takes.
	MaxStep float64 `json:"max_step"`
	// Walk is the covariance of a random walk's standardised increments, per unit of time.
	Walk []float64 `json:"walk"`
}

// Unit names the unit of time.
func (t *Timing) Unit() string {
	switch {
	case t.Dated:
		return "days"
	case t.Clock.Time == "":
		return "units of dt"
	}
	return fmt.Sprintf("units of %q", t.Clock.Time)
}

type stored struct {
	Architecture Architecture `json:"spec"`
	Timing       Timing       `json:"series"`
}

// Model is a model of a time series. It implements [family.Model].
type Model struct {
	*family.Core
	stored

	input                                  input
	forecast, likelihood, advance, members *engine.Pool[float32]
	fields                                 *engine.Pool[float64]
}

func isStochastic(kind string) bool { return kind == model.SDE || kind == model.Linear }

func build(c *family.Core, s stored) (*Model, error) {
	m := &Model{Core: c, stored: s, input: newInput(len(c.Targets), c.Inputs.Width())}
	a := &m.Architecture
	c.Spec = &a.Spec
	c.Clock, c.Dated = &m.Timing.Clock, m.Timing.Dated
	c.Stochastic = isStochastic(a.Kind)
	c.StartsFitted = a.MaxGrowth == nil && c.Options.Custom.Drift == nil
	c.Equation = model.Equation{Dim: len(c.Targets), Covariates: c.Inputs.Width()}
	c.SetDrift(&a.Scales, m.builtInDrift)
	c.SetNoise(&a.Scales, model.Scaled{Noise: a.NewNoise(0), By: a.Scales.NoiseScale})
	if err := c.Declare(m.forecastRollout()); err != nil {
		return nil, err
	}
	backend := c.Options.Engine
	m.forecast = engine.NewPool[float32](m.forecastRollout(), c.Layout, backend)
	m.likelihood = engine.NewPool[float32](m.likelihoodRollout(), c.Layout, backend)
	m.advance = engine.NewPool[float32](m.advanceRollout(), c.Layout, backend)
	m.members = engine.NewPool[float32](m.fieldRollout(model.Diffusion.Variances), c.Layout, backend)
	m.fields = engine.NewPool[float64](m.unitsRollout(), c.Layout, backend)
	return m, nil
}

// builtInDrift is a linear part, a cubic one and a network, of which the last two start at zero.
func (m *Model) builtInDrift(name string) model.Drift {
	a := &m.Architecture
	switch {
	case a.MaxGrowth != nil:
		return model.Walled{Scales: &a.Scales, Inside: model.Capped{MLP: a.Drift, Growth: *a.MaxGrowth}}
	case a.Kind == model.Linear:
		return model.Confined{Scales: &a.Scales}
	}
	return model.Confined{Scales: &a.Scales, Parts: []model.Drift{
		model.Cubic{Scales: &a.Scales, Name: name},
		model.Network{MLP: a.Drift, Name: name, Dim: m.Equation.Dim},
	}}
}

// Stored implements [family.Model].
func (m *Model) Stored() any { return m.stored }

// Noun implements [family.Model].
func (*Model) Noun() string { return "transition" }

// Remarks implements [family.Model].
func (m *Model) Remarks() []string { return []string{fmt.Sprintf("Time is in %s.", m.Timing.Unit())} }

// Finish implements [family.Model]. Forecasts are the model's own law, with no calibration.
func (*Model) Finish(context.Context, family.Settings) error { return nil }
