package series

import (
	"context"
	"maps"
	"math"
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
func (c *course) choose(ctx context.Context, settings family.Settings, keep func() error) (family.Model, error) {
	c.Choice.met = 0
	s := newSearch(ctx, c, settings, keep)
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

// modelFor is a candidate as a model of some kind, with the box that its survey found.
func (s *search) modelFor(c *candidate, kind string) *Model {
	found := s.surveyOf(c)
	if found == nil {
		return nil
	}
	d := c.design
	if !isStochastic(kind) {
		d.Scheme = ""
		d.MaxStep = min(s.base.Timing.MaxStep, d.MaxStep/float64(s.base.Spec.Steps))
	}
	scales := c.Scales
	if !c.Parts.nonlinear() {
		scales = found.scales(c.model, false)
	}
	m, err := s.base.plain(kind, d, scales, nil)
	if s.fail(err); err != nil {
		return nil
	}
	m.Members = [][]float32{m.takeOver(make([]float32, m.Layout.Size), c.model, c.Weights)}
	m.Typical = &found.typical
	rate, err := c.model.fastestRate(found)
	s.fail(err)
	if rate > 1/m.Timing.Span {
		m.Timing.Relaxation = 1 / rate
	}
	return m
}

// refit is a model with its weights fitted to some lanes, if there are any.
func (s *search) refit(m *Model, sizes sizes, lanes []lane) *Model {
	weights := slices.Clone(m.Members[0])
	if lanes != nil {
		o := s.course.of(m).newObjective(lanes)
		var err error
		weights, _, err = o.minimise(s.ctx,
			m.descentFrom(weights, sizes, o.affordable(mostLegs, leastIterations, mostIterations)))
		s.fail(err)
	}
	other := m.with([][]float32{weights})
	other.setBrakes()
	return other
}

// fitted is a candidate that has been fitted on all rows, with its weights for the training rows alone.
type fitted struct {
	whole *Model
	trial []float32
}

func (s *search) settle(c *candidate, kind string) fitted {
	m := s.modelFor(c, kind)
	if s.err != nil {
		return fitted{}
	}
	own := s.course.of(m)
	m = s.refit(m, c.surveyed.sizes, own.forFitting(own.runsOf(everyRow, true)))
	trial := s.refit(m, c.surveyed.sizes, own.forFitting(own.trainingRuns(s.held)))
	if c.Parts.Cubic && s.err == nil {
		m = s.extended(m, c.surveyed)
	}
	return fitted{m, trial.Members[0]}
}

// extended lets a model's cubic part go on beyond the data, if paths from out there come back, and the
// data do not mind.
func (s *search) extended(m *Model, found *survey) *Model {
	const extent, outwards, mostAstray = 0.85, 1.7, 0.01
	own := m.stored
	own.Architecture.Scales.Extent = extent
	core := m.Sibling()
	core.Members = m.Members
	wider, err := build(core, own)
	if s.fail(err); err != nil {
		return m
	}
	scales := &own.Architecture.Scales
	var starts []gaussian
	for _, x := range found.states {
		start := gaussian{make([]float32, m.all), make([]float32, m.triangle())}
		for j := range m.moving {
			start.Mean[j] = float32(scales.Middle[j] + outwards*(x[j]-scales.Middle[j]))
		}
		starts = append(starts, start)
	}
	const relaxations, mostSteps = 30, 300
	ends, err := wider.endsOf(s.ctx, starts, min(relaxations*m.Timing.Relaxation, mostSteps*m.Timing.MaxStep))
	s.fail(err)
	astray := 0
	for _, x := range ends {
		for j, v := range x {
			if !(math.Abs(float64(v)-scales.Middle[j]) < extent*scales.Reach[j]) && m.Measuring.angleAt(j) == nil {
				astray++
				break
			}
		}
	}
	loss := func(m *Model) float64 {
		total, err := s.course.of(m).newObjective(lanesOf(s.windows(m))).total(s.ctx, m.Members[0], nil)
		s.fail(err)
		return total
	}
	if float64(astray) <= mostAstray*float64(len(ends)) && loss(wider) < loss(m)+1 {
		return wider
	}
	return m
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
	if p := has; p.Reversion != "" {
		p.Reversion = ""
		p.Trend = false
		p.Cubic = false
		all[reversionName] = p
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
