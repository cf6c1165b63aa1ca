package train

import (
	"cmp"
	"math"
	"sort"

	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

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

// tableBudget is the batch size and the number of updates of a default fit. An update
// costs more with many inputs, so there are fewer.
func (t *task) tableBudget() (batch, updates int) {
	size := sizeFor(t.rows.Len())
	return size.batch, max(size.updates/3, min(size.updates, size.updates*24/t.model.Spec.Inputs))
}

// tableDefaults resolves the settings that are left open, and the architecture with them.
func (t *task) tableDefaults(info *predict.Info, o Options) error {
	s, spec, size := &t.settings, &info.Spec, sizeFor(t.rows.Len())
	s.Activation, s.Noise, s.Members = cmp.Or(s.Activation, model.SiLU), cmp.Or(s.Noise, model.Diagonal), cmp.Or(s.Members, 8)
	s.Rate, s.Decay = cmp.Or(s.Rate, 0.02), new(valueOr(s.Decay, 0.01))
	if !spec.Classes {
		s.Loss = cmp.Or(s.Loss, CRPS)
	}
	if s.Model == model.Linear {
		s.Augment = new(0)
	}
	s.Augment = new(valueOr(s.Augment, min(max(8, 2*spec.Outputs), 1024)))
	s.Bins = new(valueOr(s.Bins, max(2, min(size.bins, t.rows.Len()/20, 512/len(info.Inputs)))))
	if *s.Augment == 0 {
		s.Bins = new(0)
	}
	spec.Augment, spec.Ramps = *s.Augment, ramps(info.Inputs, t.rows, *s.Bins)
	spec.SigmaMin, spec.SigmaMax, spec.SigmaStart = 0.003, 2, 0.08
	spec.Diffusion = model.MLP{Width: 16, Depth: 1, Activation: s.Activation}
	if s.Model == "" || s.Model == model.SDE {
		// The loss leaves most of the noise free. Without a strong decay it wanders over its
		// whole range, and the density of the model can no longer be sampled.
		spec.Diffusion.Decay = 30
	}
	if s.MaxGrowth == nil {
		s.Depth = cmp.Or(s.Depth, 2)
	} else {
		size.width *= 2
	}
	return t.architecture(info, o, size.width, 8, 4)
}

// architecture resolves what tables and series share, given the SDE's defaults.
func (t *task) architecture(info *predict.Info, o Options, width, steps, paths int) (err error) {
	s, spec := &t.settings, &info.Spec
	s.Model, s.Solver, s.Depth = cmp.Or(s.Model, model.SDE), cmp.Or(s.Solver, model.Euler), cmp.Or(s.Depth, 1)
	spec.Kind, spec.Noise, spec.Solver, spec.MaxGrowth = s.Model, s.Noise, s.Solver, s.MaxGrowth
	spec.Drift = model.MLP{Width: cmp.Or(s.Width, width), Depth: s.Depth, Activation: s.Activation}
	switch {
	case s.Model == model.ResNet:
		steps = 4
	case s.Solver == model.RK4:
		steps = (steps + 1) / 2
	case !spec.Continuous():
		s.Steps = 1
	}
	s.Steps, s.Paths = cmp.Or(s.Steps, steps), cmp.Or(s.Paths, paths)
	if spec.Steps = s.Steps; !spec.Stochastic() {
		s.Paths = 1
	}

	switch s.Model {
	case model.Linear:
		spec.Drift.Depth, spec.Diffusion.Depth = 0, 0
	case model.Shallow:
		spec.Drift.Depth = 1
		fallthrough
	case model.ODE, model.ResNet:
		if s.Width == 0 || o.matchSize {
			spec.Drift.Width, err = matchedWidth(*info, cmp.Or(s.Width, width), s.Depth, o.sdeParameters)
		}
	}
	s.Width = spec.Drift.Width
	return err
}

// matchedWidth is the width at which a baseline has about as many parameters as an SDE: one
// with sdeParameters if that is above 0, and else one of the given width and depth.
func matchedWidth(info predict.Info, sdeWidth, sdeDepth, sdeParameters int) (int, error) {
	var failure error
	size := func(info predict.Info, width int) float64 {
		info.Spec.Drift.Width = width
		m, err := predict.New(info, predict.Options{})
		if err != nil {
			failure = err
			return math.Inf(1)
		}
		return float64(m.Parameters())
	}
	sde := info
	sde.Spec.Kind, sde.Spec.Drift.Depth = model.SDE, sdeDepth
	wanted, limit := cmp.Or(float64(sdeParameters), size(sde, sdeWidth)), 1
	for size(info, limit) < wanted {
		limit *= 2
	}
	width := 1 + sort.Search(limit, func(i int) bool { return size(info, i+1) >= wanted })
	if width > 1 && wanted-size(info, width-1) < size(info, width)-wanted {
		width--
	}
	return width, failure
}
