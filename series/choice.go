package series

import (
	"context"
	"maps"
	"slices"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

// choice is how far the search for a model's parts has come.
type choice struct {
	// Tried has every fit so far, until the search has ended. Of those, this call has come to the first met.
	Tried []*candidate `json:"tried,omitempty"`
	met   int

	// Chosen is the best candidate, fitted on all rows, or nil until the search has ended.
	Chosen *candidate `json:"chosen,omitempty"`
	Sizes  sizes      `json:"sizes,omitzero"`
	// Trial and LinearTrial are its weights and the baseline's, fitted without the held-out rows.
	Trial       []float32 `json:"trial,omitempty"`
	LinearTrial []float32 `json:"linear_trial,omitempty"`
	// Gains has what the log-likelihood loses without a part, by its name. Asked names those that a
	// setting switched on.
	Gains map[string]float64 `json:"gains,omitempty"`
	Asked []string           `json:"asked,omitempty"`
	// Networks is known once training has finished.
	Networks verdict `json:"networks,omitzero"`
	// Declined names the parts that were fitted and did not earn their place, and Failed those that then
	// failed their tests.
	Failed   []string `json:"failed,omitempty"`
	Declined []string `json:"declined,omitempty"`
}

// choose runs the search, and returns the model to train.
func (c *course) choose(
	ctx context.Context, settings family.Settings, held []bool, keep func() error,
) (family.Model, error) {
	c.Choice.met = 0
	s := newSearch(ctx, c, settings, held, keep)
	linear, best, err := s.run()
	if err != nil {
		return nil, err
	}
	chosen := &choice{Gains: s.gains(best), Asked: s.asked(true).names()}
	linear, best = s.confirm(linear, best)
	maps.Copy(chosen.Gains, s.gains(best))
	chosen.Declined = s.declined(best)
	chosen.Failed = s.unfit
	c.Options.Begin("fitting the chosen parts")
	baseline := s.settle(linear, model.Linear)
	settled := baseline
	if best != linear || !c.Stochastic {
		settled = s.settle(best, c.Spec.Kind)
	}
	found := s.surveyOf(best)
	if s.err != nil {
		return nil, s.err
	}
	plain := settled.whole
	chosen.Chosen = &candidate{Scales: plain.Architecture.Scales, Weights: plain.Members[0]}
	chosen.Chosen.design = design{Parts: best.Parts, Scheme: plain.Architecture.Scheme, MaxStep: plain.Timing.MaxStep}
	chosen.Sizes = found.sizes
	chosen.Trial = settled.trial
	chosen.LinearTrial = baseline.trial

	own := plain.stored
	own.Choice = chosen
	own.Architecture.Spec = c.Architecture.Spec
	core := c.Sibling()
	if c.Spec.Kind != model.Linear {
		core.Baseline = baseline.whole
	}
	return trainee(core, own, settings)
}

// hasNetwork reports whether the training loop gets networks, for a model of so many measured coordinates.
func hasNetwork(s family.Settings, custom model.Custom, measured int) bool {
	switch {
	case s.Kind() == model.Linear:
		return false
	case s.Kind() != model.SDE || s.Nonlinear == family.On:
		return true
	}
	return s.Nonlinear != family.Off && (measured <= largeState || hasFixedForm(s, custom))
}

// trainee is the model with its chosen parts and its networks, at the weights from which training starts.
func trainee(core *family.Core, own stored, s family.Settings) (*Model, error) {
	chosen := own.Choice.Chosen
	parts := chosen.Parts
	parts.Network = hasNetwork(s, core.Options.Custom, len(own.Architecture.Scales.NoiseScale))
	own.Architecture.Parts = &parts
	own.Review = nil
	m, err := build(core, own)
	if err != nil {
		return nil, err
	}
	plain, err := m.chosenModel()
	if err != nil {
		return nil, err
	}
	for member := range s.Members {
		m.Members = append(m.Members, m.takeOver(m.StartingWeights(member), plain, own.Choice.Trial))
	}
	m.setBrakes()
	return m, nil
}

// chosenModel is that of the search, fitted on all rows.
func (m *Model) chosenModel() (*Model, error) {
	chosen := m.Choice.Chosen
	return m.plain(m.Spec.Kind, chosen.design, chosen.Scales, slices.Clone(chosen.Weights))
}

// without lists, by the name of each part that a candidate has, its parts without that one.
func without(has Parts) map[string]Parts {
	all := map[string]Parts{}
	for _, t := range toggles {
		p := has
		if there := t.of(&p); *there {
			*there = false
			all[t.name] = p
		}
	}
	if has.Reversion != "" {
		all[reversionName] = has.withReversion("")
	}
	if p := has; p.Hidden > 0 {
		p.Hidden--
		all[hiddenName] = p
	}
	for i, season := range has.Seasons {
		p := has
		p.Seasons = append([]Season(nil), slices.Delete(slices.Clone(has.Seasons), i, i+1)...)
		all[season.name()] = p
	}
	return all
}

// gains looks up the fits that lack one of a candidate's parts, and nothing else.
func (s *search) gains(c *candidate) map[string]float64 {
	gains := map[string]float64{}
	for name, p := range without(c.Parts) {
		if other := s.best(p.equals); other != nil && other.Whole == c.Whole {
			gains[name] = other.Loss - c.Loss
		}
	}
	return gains
}

func (s *search) declined(c *candidate) (names []string) {
	has := slices.Concat(c.Parts.names(), s.unfit)
	for _, other := range s.base.Choice.Tried {
		for _, name := range other.Parts.names() {
			if !slices.Contains(has, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
