// Package series is the family of models of time series: a latent SDE, of which some coordinates
// are measured. A filter gives the likelihood, and a search chooses the model's parts.
//
// Programs that only use models need packages train and predict, not this one.
package series

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

// A filter takes at most maxStates measured coordinates, and a read-out at most maxColumns columns.
const (
	maxStates  = 64
	maxColumns = 256
)

// Family implements [family.Family].
var Family family.Family = timeSeries{}

type timeSeries struct{}

func (timeSeries) Name() string                  { return "series" }
func (timeSeries) Claims(s family.Settings) bool { return len(s.State) > 0 && len(s.Target) == 0 }
func (timeSeries) ScoresWholeEnsemble() bool     { return true }

func positive(count *int) bool { return count != nil && *count > 0 }

func (timeSeries) Check(s family.Settings, custom model.Custom) error {
	impossible := func(period float64) bool { return !(period > 0) || math.IsInf(period, 0) }
	switch {
	case (s.Time != "") == (s.Dt != 0):
		return setting.Refusef("a time series needs either {time} or {dt}")
	case !(s.Dt >= 0) || math.IsInf(s.Dt, 0):
		return setting.Refusef("{dt} must be above 0")
	case positive(s.Augment) || positive(s.Bins) || s.Loss != "":
		return setting.Refusef("{augment}, {bins} and {loss} apply to tables; a series is fitted by its likelihood")
	case s.Activation != "" && s.Activation != model.Tanh:
		return setting.Refusef("a series model takes {activation tanh}, which keeps long simulations finite")
	case len(s.State) > maxColumns:
		return setting.Refusef("{state} has %d columns, more than the limit of %d", len(s.State), maxColumns)
	case len(s.State) > maxStates && s.Components != nil && *s.Components == 0:
		return setting.Refusef("without a read-out ({components 0}), the limit of {state} is %d columns", maxStates)
	case s.Components != nil && *s.Components > len(s.State):
		return setting.Refusef("{components} cannot be more than the %d column(s) of {state}", len(s.State))
	case positive(s.Components) && hasAngles(s):
		return setting.Refusef("{components} cannot mix angles ({angle})")
	case hasPeriods(s) && slices.ContainsFunc(s.Period, impossible):
		return setting.Refusef("each {period} must be above 0; a single 0 means none")
	case s.Nonlinear == family.On && s.Kind() == model.Linear:
		return setting.Refusef("{model linear} cannot have {nonlinear on}")
	case s.Trend == family.On && s.Reversion == family.Off:
		return setting.Refusef("{trend on} is a line to revert to, so it cannot have {reversion off}")
	case s.Levels == family.On && s.ID == "":
		return setting.Refusef("{levels on} gives each series a level, so it needs {id}")
	}
	return checkFixedForm(s, custom)
}

// hasFixedForm reports whether the drift or the noise is of a form that takes only the columns themselves.
func hasFixedForm(s family.Settings, custom model.Custom) bool {
	return custom.Drift != nil || custom.Diffusion != nil || s.MaxGrowth != nil
}

func hasPeriods(s family.Settings) bool {
	return len(s.Period) > 0 && !slices.Equal(s.Period, []float64{0})
}
func hasAngles(s family.Settings) bool {
	return len(s.Angle) > 0 && !slices.Equal(s.Angle, []string{"none"})
}

func checkFixedForm(s family.Settings, custom model.Custom) error {
	extended := positive(s.Hidden) || positive(s.Components) || hasPeriods(s) || hasAngles(s) ||
		s.Trend == family.On || s.Levels == family.On || len(s.State) > maxStates
	if extended && hasFixedForm(s, custom) {
		return setting.Refusef("a custom drift or diffusion, or {max-growth}, takes up to %d states as they are, so "+
			"it cannot have {hidden}, {components}, {period}, {angle}, {trend} or {levels}", maxStates)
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
	// Parts is nil in a run of format 1, which has none, and has the drift [model.Confined].
	Parts *Parts `json:"parts,omitempty"`
	// Scheme names the one that takes an SDE's drift through each half of a step.
	Scheme string `json:"scheme,omitempty"`
}

// Measuring is how a model's columns relate to its coordinates.
type Measuring struct {
	// Rounding is the least variance of each measured coordinate's error.
	Rounding []float64 `json:"rounding,omitempty"`
	Angles   []angle   `json:"angles,omitempty"`
	Readout  *readout  `json:"readout,omitempty"`
	// Impulses are the columns that act at once, each in units of its Scale.
	Impulses data.Encoder `json:"impulses,omitempty"`
	// Varying names the covariates that change within a series.
	Varying []string `json:"varying,omitempty"`
	// Covariance is the lower triangle of that of the measured coordinates.
	Covariance []float32 `json:"covariance,omitempty"`
	// Replicated is set if several readings at one time are measurements of one state.
	Replicated bool `json:"replicated,omitempty"`
	// ManySeries is set if there were enough series to learn how one starts.
	ManySeries bool `json:"many_series,omitempty"`
}

type stored struct {
	Architecture Architecture `json:"spec"`
	Timing       Timing       `json:"series"`
	Measuring    Measuring    `json:"measuring,omitzero"`
	// Typical is the law of the state over the data.
	Typical *gaussian `json:"typical,omitempty"`
	// Choice is nil in a run of format 1, and in a baseline.
	Choice *choice `json:"choice,omitempty"`
	// Review is that of all training rows. It is nil until training has finished, and in a run of format 1.
	Review *family.Review `json:"review,omitempty"`
}

// Model is a model of a time series. It implements [family.Model].
type Model struct {
	*family.Core
	stored
	parts Parts
	// filtered is the equation without the brake, which never acts within the data.
	filtered model.Equation
	shape
	leg legFrame

	likelihood, filter, sloped, smoother, paths, fields, drifts *engine.Pool[float32]
	units                                                       *engine.Pool[float64]
}

func build(c *family.Core, s stored) (*Model, error) {
	m := &Model{Core: c, stored: s}
	a := &m.Architecture
	if a.Parts != nil {
		m.parts = *a.Parts
	}
	c.Spec = &a.Spec
	c.Clock, c.Dated = &m.Timing.Clock, m.Timing.Dated
	c.Stochastic = isStochastic(a.Kind)
	c.StartsFitted = a.MaxGrowth == nil && c.Options.Custom.Drift == nil
	m.setEquation()
	m.leg = m.newLegFrame()
	if err := c.Declare(m.declaration()); err != nil {
		return nil, err
	}
	backend := c.Options.Engine
	m.likelihood = engine.NewPool[float32](m.likelihoodRollout(), c.Layout, backend)
	m.filter = engine.NewPool[float32](m.filterRollout(false), c.Layout, backend)
	m.sloped = engine.NewPool[float32](m.filterRollout(true), c.Layout, backend)
	m.smoother = engine.NewPool[float32](m.smootherRollout(), c.Layout, backend)
	m.paths = engine.NewPool[float32](m.pathRollout(), c.Layout, backend)
	m.drifts = engine.NewPool[float32](m.driftRollout(), c.Layout, backend)
	m.fields = engine.NewPool[float32](m.fieldRollout(false), c.Layout, backend)
	m.units = engine.NewPool[float64](m.unitsRollout(), c.Layout, backend)
	return m, nil
}

func isStochastic(kind string) bool { return kind == model.SDE || kind == model.Linear }

// Stored implements [family.Model].
func (m *Model) Stored() any { return m.stored }

// Noun implements [family.Model].
func (*Model) Noun() string { return "transition" }

// Remarks implements [family.Model].
func (m *Model) Remarks() []string { return []string{fmt.Sprintf("Time is in %s.", m.Unit())} }
