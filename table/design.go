package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

func (tables) Design(d *family.Draft) (family.Model, *family.Rows, error) {
	rows, err := findRows(d)
	if err != nil {
		return nil, nil, err
	}
	a, err := architecture(d, rows)
	if err != nil {
		return nil, nil, err
	}
	m, err := New(d.NewCore(), a)
	if err != nil {
		return nil, nil, err
	}
	return m, rows, d.DrawWeights(m.Core)
}

// findRows encodes the columns, and finds the rows to train on.
func findRows(d *family.Draft) (*family.Rows, error) {
	t := d.Table
	if t.Rows < family.MinRows {
		return nil, fmt.Errorf("%s has %d row(s), and a fit needs at least %d", t.Source, t.Rows, family.MinRows)
	}
	if err := d.EncodeTargets(true); err != nil {
		return nil, err
	}
	if err := d.EncodeOtherColumns(); err != nil {
		return nil, err
	}
	if len(d.Info.Inputs) == 0 {
		return nil, fmt.Errorf("%s has no column to use as an input", t.Source)
	}
	rows, err := labelled(d.NewCore(), t)
	if err != nil {
		return nil, err
	}
	if rows.Skipped > 0 {
		d.Options.Notifyf("%d row(s) without a target are left out", rows.Skipped)
	}
	if rows.Len() < family.MinRows {
		const format = "%s has %d row(s) with a target, and a fit needs at least %d"
		return nil, fmt.Errorf(format, t.Source, rows.Len(), family.MinRows)
	}
	const fewValues = 12
	target := d.Info.Targets[0]
	if distinct := countDistinct(rows.Targets[0], fewValues+1); target.Kind != data.Category && distinct <= fewValues {
		const format = "%q has only %d distinct values and is fitted as a number; to classify, add {category %[1]s}"
		d.Options.Notifyf(format, target.Name, distinct)
	}
	return rows, nil
}

func countDistinct(values []float64, limit int) int {
	seen := map[float64]bool{}
	for i := 0; i < len(values) && len(seen) < limit; i++ {
		seen[values[i]] = true
	}
	return len(seen)
}

// size is what a table model's defaults take from the number of rows.
type size struct{ width, bins, batch, updates int }

func sizeFor(rows int) size {
	switch {
	case rows < 4000:
		return size{32, 32, 64, 3000}
	case rows < 30_000:
		return size{48, 64, 128, 4000}
	}
	return size{64, 64, 256, min(25_000, rows/6)}
}

// architecture resolves the settings that are left open, and the architecture with them.
func architecture(d *family.Draft, rows *family.Rows) (Architecture, error) {
	s := &d.Settings
	info := &d.Info
	size := sizeFor(rows.Len())
	a := Architecture{Inputs: info.Inputs.Width(), Outputs: info.Targets.Width()}
	a.Classes = info.Targets[0].Kind == data.Category
	if a.Classes && s.Loss != "" {
		return a, setting.Refusef("{loss} does not apply to classes, which take the log loss")
	}
	if !a.Classes {
		s.Loss = cmp.Or(s.Loss, CRPS)
	}
	s.Activation = cmp.Or(s.Activation, model.SiLU)
	s.Noise = cmp.Or(s.Noise, model.Diagonal)
	s.Members = cmp.Or(s.Members, 8)
	s.Rate = cmp.Or(s.Rate, 0.02)
	s.Decay = cmp.Or(s.Decay, new(0.01))

	s.Augment = cmp.Or(s.Augment, new(min(max(8, 2*a.Outputs), 1024)))
	s.Bins = cmp.Or(s.Bins, new(max(2, min(size.bins, rows.Len()/20, 512/len(info.Inputs)))))
	if s.Model == model.Linear || *s.Augment == 0 {
		s.Augment = new(0)
		s.Bins = new(0)
	}
	a.Augment = *s.Augment
	a.Ramps = ramps(info.Inputs, rows, *s.Bins)

	a.Sigma = model.Sigma{Min: 0.003, Max: 2, Start: 0.08}
	a.Diffusion = model.MLP{Width: 16, Depth: 1, Activation: s.Activation}
	stochastic := s.Kind() == model.SDE
	if stochastic {
		// The loss leaves most of the noise free. Without a strong decay it wanders over its
		// whole range, and the density of the model can no longer be sampled.
		a.Diffusion.Decay = 30
	}
	if s.MaxGrowth == nil {
		s.Depth = cmp.Or(s.Depth, 2)
	} else {
		size.width *= 2
	}
	count := func(spec model.Spec) (int, error) {
		other := a
		other.Spec = spec
		core := &family.Core{Info: *info}
		if _, err := New(core, other); err != nil {
			return 0, err
		}
		return core.Parameters(), nil
	}
	defaults := family.Defaults{Width: size.width, Steps: 8, Paths: 4, Stochastic: stochastic, Count: count}
	err := d.Resolve(&a.Spec, defaults)
	return a, err
}

// ramps cuts each number input at its quantiles.
func ramps(inputs data.Encoder, rows *family.Rows, bins int) (all []ramp) {
	rows = rows.Thin(20_000)
	column := 0
	for j, f := range inputs {
		values := slices.DeleteFunc(rows.Inputs[j], math.IsNaN)
		slices.Sort(values)
		var edges []float64
		for bin := 0; bin <= bins && bins > 0 && len(values) > 0 && f.Kind != data.Category; bin++ {
			edge := f.Standardise(values[bin*(len(values)-1)/bins])
			if bin == 0 || edge > edges[len(edges)-1]+1e-3 {
				edges = append(edges, edge)
			}
		}
		for i := 1; i < len(edges) && len(edges) > 2; i++ {
			all = append(all, ramp{Column: column, From: edges[i-1], To: edges[i]})
		}
		column += f.Width()
	}
	return all
}
