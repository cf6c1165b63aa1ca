package series

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/solver"
)

// stepShare is the default step as a share of the relaxation time. Euler's method
// then biases rates by about half of it.
const stepShare = 0.025

func (timeSeries) Design(d *family.Draft) (family.Model, *family.Rows, error) {
	var own stored
	s := &d.Settings
	own.Timing.Clock = data.Clock{Time: s.Time, Step: s.Dt, ID: s.ID, Ignore: s.Ignore}
	rows, err := findRows(d, &own.Timing)
	if err != nil {
		return nil, nil, err
	}
	t := TransitionsOf(rows)
	measured, err := measureIncrements(d.Info, t, rows.Outside(holdOut(t, *s.Seed)), &own)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", d.Table.Source, err)
	}
	if err := resolve(d, &own, measured.longGap, rows.Len()); err != nil {
		return nil, nil, err
	}
	describe(d, t, &own.Timing)

	m, err := build(d.NewCore(), own)
	if err != nil {
		return nil, nil, err
	}
	if err := d.DrawWeights(m.Core); err != nil {
		return nil, nil, err
	}
	if m.StartsFitted {
		measured.startLinear(m)
	}
	return m, rows, nil
}

// findRows encodes the columns, and finds the transitions to train on.
func findRows(d *family.Draft, timing *Timing) (rows *family.Rows, err error) {
	if err := checkOrder(timing.Clock, d.Table, d.Settings); err != nil {
		return nil, err
	}
	if err := d.EncodeTargets(false); err != nil {
		return nil, err
	}
	if err := d.EncodeCovariates(); err != nil {
		return nil, err
	}
	rows, timing.Dated, err = findTransitions(d.NewCore(), timing.Clock, d.Table)
	if err != nil {
		return nil, err
	}
	if rows.Len() < family.MinRows {
		const format = "%s: the series that starts here is too short: " +
			"the file has %d transition(s), and a fit needs at least %d"
		return nil, fmt.Errorf(format, rows.Place(0), rows.Len(), family.MinRows)
	}
	return rows, nil
}

func describe(d *family.Draft, t Transitions, timing *Timing) {
	count := len(slices.Compact(slices.Clone(t.Series)))
	const format = "%d transitions in %d series; time is in %s; the median gap is %.4g, taken in %d step(s)"
	d.Options.Notifyf(format, t.Len(), count, timing.Unit(), timing.Gap, d.Settings.Steps)
	if t.Skipped > 0 {
		d.Options.Notifyf("%d row(s) without a time of their own or a whole state are passed over", t.Skipped)
	}
	if t.Remark != "" {
		d.Options.Notifyf("%s", t.Remark)
	}
}

// resolve settles the settings that are left open, and the architecture with them.
func resolve(d *family.Draft, own *stored, longGap float64, transitions int) error {
	s := &d.Settings
	a := &own.Architecture
	states := len(d.Info.Targets)
	if s.Noise == "" && states >= 2 && states <= 6 {
		s.Noise = model.Full
	}
	s.Noise = cmp.Or(s.Noise, model.Diagonal)
	s.Activation = model.Tanh
	s.Members = cmp.Or(s.Members, 1)
	s.Rate = cmp.Or(s.Rate, 0.02)
	s.Decay = cmp.Or(s.Decay, new(min(max(2000/float64(transitions), 0.1), 3)))
	a.Sigma = model.Sigma{Min: 0.02, Max: 12, Start: 1}
	a.Diffusion = model.MLP{Width: 16, Depth: 1, Activation: model.Tanh, Decay: 0.1}

	relaxation := own.Timing.Relaxation
	steps, _ := solver.Grid(min(longGap, 2*relaxation), stepShare*relaxation)
	count := func(spec model.Spec) (int, error) {
		other := *own
		other.Architecture.Spec = spec
		core := &family.Core{Info: d.Info}
		if _, err := build(core, other); err != nil {
			return 0, err
		}
		return core.Parameters(), nil
	}
	defaults := family.Defaults{
		Width:      32,
		Steps:      min(steps, 32),
		Paths:      8,
		Stochastic: isStochastic(s.Kind()),
		Count:      count,
	}
	if err := d.Resolve(&a.Spec, defaults); err != nil {
		return err
	}
	a.Drift.Sharpness = 2
	if s.Steps == 1 {
		s.Paths = 1 // one step has a density in closed form
	}
	own.Timing.MaxStep = max(longGap/float64(s.Steps), stepShare*relaxation)
	return nil
}
