// Package table is the family of models of tables. A row's inputs start the state, the
// equation runs for a time of 1, and ⟨α, X⟩ at its end is the target.
//
// Programs that only use models need packages train and predict, not this one.
package table

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

// Family implements [family.Family].
var Family family.Family = tables{}

type tables struct{}

func (tables) Name() string                  { return "table" }
func (tables) Claims(s family.Settings) bool { return len(s.Target) > 0 && len(s.State) == 0 }
func (tables) ScoresWholeEnsemble() bool     { return false }

func (tables) Check(s family.Settings, custom model.Custom) error {
	hasDynamics := s.Kind() != model.Shallow && s.Kind() != model.Linear
	ofSeries := family.Settings{Angle: s.Angle, Impulse: s.Impulse, Parts: s.Parts}.Names()
	switch {
	case ofSeries != nil:
		return setting.Refusef("%s goes with {state}", ofSeries[0])
	case s.Time != "" || s.Dt != 0 || s.ID != "" || len(s.Covariates) > 0:
		return setting.Refusef("{time}, {dt}, {id} and {covariates} go with {state}")
	case s.Loss != "" && s.Loss != CRPS && s.Loss != Mean:
		return setting.Refusef("{loss} is one of %s, %s, not %q", CRPS, Mean, s.Loss)
	case s.Kind() == model.SDE && s.Paths == 1:
		return setting.Refusef("an SDE's loss needs {paths} of at least 2")
	case s.Augment != nil && *s.Augment == 0 && s.Bins != nil && *s.Bins > 0:
		return setting.Refusef("{bins} needs {augment} above 0")
	case custom.Drift != nil && !hasDynamics:
		return setting.Refusef("with {model %s} a table model has no drift, so it cannot take Custom.Drift", s.Model)
	case custom.Diffusion != nil && s.Kind() != model.SDE:
		return setting.Refusef("with {model %s} a table model has no noise, so it cannot take Custom.Diffusion",
			s.Model)
	}
	return nil
}

func (tables) Open(c *family.Core, text json.RawMessage) (family.Model, error) {
	var s stored
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	return build(c, s)
}

// Splits defaults to disjoint tenths at random.
func (tables) Splits(t *data.Table, _ family.Settings, tests [][]int, rng *rand.Rand) ([]family.Split, error) {
	if tests == nil {
		order := rng.Perm(t.Rows)
		for i := range family.DefaultSplits {
			tests = append(tests, order[i*t.Rows/10:(i+1)*t.Rows/10])
		}
	}
	return family.Complements(t.Rows, tests), nil
}

// Architecture is that of a table model.
type Architecture struct {
	model.Spec
	// Inputs counts the encoded columns that start the state, which Augment extends.
	Inputs  int `json:"inputs"`
	Augment int `json:"augment"`
	// Outputs counts the targets, or the classes of the one target.
	Outputs int  `json:"outputs"`
	Classes bool `json:"classes"`
	// Ramps is the learned encoding that starts the augmented coordinates.
	Ramps []ramp `json:"ramps,omitempty"`
}

type stored struct {
	Architecture Architecture `json:"spec"`
	// Calibration has an entry for each target that is a number; classes have a Temperature.
	Calibration []calibration `json:"calibration,omitempty"`
	Temperature float64       `json:"temperature,omitempty"`
}

// Model is a model of a table. It implements [family.Model].
type Model struct {
	*family.Core
	stored

	input   input
	outputs *engine.Pool[float32]
}

// New makes an uncalibrated model without members.
func New(c *family.Core, a Architecture) (*Model, error) {
	s := stored{Architecture: a, Temperature: 1}
	if !a.Classes {
		s = stored{Architecture: a, Calibration: slices.Repeat([]calibration{uncalibrated}, a.Outputs)}
	}
	return build(c, s)
}

func build(c *family.Core, s stored) (*Model, error) {
	m := &Model{Core: c, stored: s, input: newInput(s.Architecture.Inputs, 0)}
	a := &m.Architecture
	c.Spec = &a.Spec
	c.Stochastic = a.Kind == model.SDE
	c.Equation.Dim = a.Inputs + a.Augment
	c.SetDrift(nil, func(name string) model.Drift {
		if a.MaxGrowth != nil {
			return model.Capped{MLP: a.Drift, Growth: *a.MaxGrowth}
		}
		return model.Network{MLP: a.Drift, Name: name, Dim: c.Equation.Dim, Gain: model.SmallGain}
	})
	if a.MaxGrowth != nil && a.Noise == model.Diagonal {
		c.SetNoise(nil, model.Banded{MLP: a.Diffusion, Sigma: a.Sigma})
	} else {
		c.SetNoise(nil, a.NewNoise(model.SmallGain))
	}
	rollout := m.rollout(m.input)
	if err := c.Declare(rollout); err != nil {
		return nil, err
	}
	m.outputs = engine.NewPool[float32](rollout, c.Layout, c.Options.Engine)
	return m, nil
}

// Stored implements [family.Model].
func (m *Model) Stored() any { return m.stored }

// Noun implements [family.Model].
func (*Model) Noun() string { return "row" }

// Remarks implements [family.Model].
func (*Model) Remarks() []string { return nil }

// Queries implements [family.Model].
func (m *Model) Queries(t *data.Table, _ family.Request) (*family.Rows, error) {
	rows, _, err := m.FindInputs(t)
	return rows, err
}

// Labelled implements [family.Model]: the rows that have their targets. A class that training did not
// see has the code NaN.
func (m *Model) Labelled(t *data.Table) (*family.Rows, error) { return labelled(m.Core, t) }

func labelled(c *family.Core, t *data.Table) (*family.Rows, error) {
	rows, t, err := c.FindInputs(t)
	if err != nil {
		return nil, err
	}
	if rows.Targets, err = c.Targets.Codes(t); err != nil {
		return nil, err
	}
	hasTargets := rows.Targets.Complete
	if c.Targets[0].Kind == data.Category {
		labels, _ := t.Column(c.Targets[0].Name) // its codes were found
		hasTargets = func(row int) bool { return labels.Label(row) != "" }
	}
	for row := range t.Rows {
		if !hasTargets(row) {
			rows = rows.Where(hasTargets)
			break
		}
	}
	if rows.Len() == 0 {
		return nil, fmt.Errorf("%s has no row with a value for %q", t.Source, c.Targets[0].Name)
	}
	rows.Skipped = t.Rows - rows.Len()
	return rows, nil
}

// Hash implements [family.Model].
func (m *Model) Hash(rows *family.Rows) family.Hashes {
	return m.HashColumns(rows.Len(), rows.Inputs, rows.Targets)
}
