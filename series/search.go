package series

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

// design is what tells the candidates of a search apart.
type design struct {
	Parts   Parts   `json:"parts"`
	Scheme  string  `json:"scheme"`
	MaxStep float64 `json:"max_step"`
	// Whole is set for a fit on all rows of a record that is longer than the search's sample.
	Whole bool `json:"whole,omitempty"`
	// Start picks one of the hiddenRates, for a fit that adds a hidden coordinate.
	Start int `json:"start,omitempty"`
}

// candidate is a fitted design without a network.
type candidate struct {
	design
	Scales  model.Scales `json:"scales"`
	Weights []float32    `json:"weights"`
	// Loss is minus the log-likelihood of the search's rows.
	Loss float64 `json:"loss"`

	model    *Model
	surveyed *survey
}

// failed is the Loss of a candidate whose likelihood was never finite.
const failed = math.MaxFloat32

// search chooses a model's parts by their penalised likelihood. It is a function of the data and the settings
// alone, and keeps every fit in the model's choice, so a search that was cut short goes the same way again.
type search struct {
	ctx      context.Context
	base     *Model
	course   *course
	settings family.Settings
	keep     func() error
	held     []bool
	// unfit names the parts that have failed their tests, and are not tried again.
	unfit []string
	// most bounds the scored rows of the sample, and rows counts those in use.
	most, rows int
	whole      bool
	// err is the first error. After it, every fit fails at once.
	err error
}

// A candidate's fit takes at most searchIterations, and that of the chosen one mostIterations.
const (
	searchIterations = 150
	mostIterations   = 400
	leastIterations  = 40
	// They take fewer if those would be as slow as so many legs of a random walk.
	searchLegs = 2e8
	mostLegs   = 4e8
)

// sampleRows is how many rows of a long record most parts are chosen on.
const sampleRows = 10_000

func newSearch(ctx context.Context, c *course, s family.Settings, held []bool, keep func() error) *search {
	const mostWork = 1 << 27
	d := c.measured
	own := &search{ctx: ctx, base: c.Model, course: c, settings: s, keep: keep, held: held}
	own.most = min(sampleRows, max(mostWork/(d*d*d), 40*d))
	own.rows = totalLength(own.windows(c.Model, false))
	return own
}

// windows are those of the search's sample, or of the whole record.
func (s *search) windows(m *Model, whole bool) []window {
	c := s.course.of(m)
	all := c.cut(c.runsOf(everyRow, true))
	if whole {
		return all
	}
	return thinned(all, s.most)
}

func (s *search) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// plain builds a model of some kind that has a design, and no form of the user's.
func (m *Model) plain(kind string, d design, scales model.Scales, weights []float32) (*Model, error) {
	own := m.stored
	own.Choice = nil
	own.Review = nil
	own.Typical = nil
	own.Timing.MaxStep = d.MaxStep
	a := &own.Architecture
	if !isStochastic(a.Kind) && isStochastic(kind) {
		a.Steps = 1
	}
	a.Kind = kind
	a.MaxGrowth = nil
	a.Parts = &d.Parts
	a.Scheme = d.Scheme
	a.Scales = scales
	core := m.Sibling()
	core.Baseline = nil
	core.Options.Custom = model.Custom{}
	core.Members = [][]float32{weights}
	return build(core, own)
}

func (s *search) modelOf(c *candidate) *Model {
	if c.model == nil {
		var err error
		c.model, err = s.base.plain(model.SDE, c.design, c.Scales, c.Weights)
		s.fail(err)
	}
	return c.model
}

// surveyOf is nil if the search has failed.
func (s *search) surveyOf(c *candidate) *survey {
	if c.Loss >= failed {
		s.fail(errors.New("the likelihood was never finite; check the data for extreme values"))
		return nil
	}
	if m := s.modelOf(c); c.surveyed == nil && s.err == nil {
		var err error
		c.surveyed, err = s.course.of(m).survey(s.ctx, s.windows(m, c.Whole))
		s.fail(err)
	}
	if s.err != nil {
		return nil
	}
	return c.surveyed
}

// value is what the search minimises.
func (s *search) value(c *candidate) float64 { return c.Loss + s.cost(c.Parts) }

func (s *search) better(a, b *candidate) *candidate {
	if a == nil || b != nil && s.value(b) < s.value(a) {
		return b
	}
	return a
}

// best is that of the candidates so far whose parts are accepted, or nil.
func (s *search) best(accepted func(Parts) bool) (best *candidate) {
	for _, c := range s.base.Choice.Tried[:s.base.Choice.met] {
		if accepted(c.Parts) && c.Whole == s.whole && c.Loss < failed {
			best = s.better(best, c)
		}
	}
	return best
}

// walk is the first candidate, a random walk with drift.
func (s *search) walk() *candidate {
	first := &candidate{Scales: s.base.Architecture.Scales, design: s.coarsest()}
	if m := s.modelOf(first); s.err == nil {
		first.Weights = m.walkWeights()
		m.Members = [][]float32{first.Weights}
	}
	return s.fit(first.design, first, nil)
}

// fit finds the weights of a design from those of a parent, unless that has been done. It
// may give up once the value cannot fall below the rival's.
func (s *search) fit(d design, parent, rival *candidate) *candidate {
	choice := s.base.Choice
	d.Whole = s.whole
	if at := slices.IndexFunc(choice.Tried, func(c *candidate) bool {
		return reflect.DeepEqual(c.design, d)
	}); at >= 0 {
		choice.met = max(choice.met, at+1)
		return choice.Tried[at]
	}
	c := &candidate{design: d, Loss: failed}
	found := s.surveyOf(parent)
	if found == nil {
		return c
	}
	note := fmt.Sprintf("%d fitted; trying %s", len(choice.Tried), d.Parts.words())
	s.base.Options.Report(family.Progress{Phase: "choosing the model's parts", Note: note})
	if found.isFinite() {
		s.optimise(c, parent, rival)
	}
	if c.Loss >= failed { // its numbers may not be finite
		c = &candidate{design: d, Loss: failed}
	}
	if s.err == nil {
		choice.Tried = append(choice.Tried, c)
		choice.met = len(choice.Tried)
		s.fail(s.keep())
	}
	return c
}

// optimise goes on in new units after a great gain, as that changes what matters to a row.
func (s *search) optimise(c, parent, rival *candidate) {
	const greatGain, mostRounds = 0.15, 4
	c.Scales = s.scalesFor(c.Parts, parent)
	m := s.modelOf(c)
	if s.err != nil {
		return
	}
	o := s.course.of(m).newObjective(lanesOf(s.windows(m, c.Whole)))
	start, sizes := m.inherit(parent.model, parent.surveyed, hiddenRates[c.Start])
	if m.measured > largeState && c.Parts.Reversion == Coupled && parent.Parts.Reversion != Coupled {
		s.course.of(m).startFromSlopes(start)
	}
	before := parent.Loss
	if parent.Whole != c.Whole {
		before = -failed
	}
	for range mostRounds {
		plan := m.descentFrom(start, sizes, o.affordable(searchLegs, leastIterations, searchIterations))
		plan.tolerance = 0.3
		if rival != nil {
			plan.needed = new(s.value(rival) - s.cost(c.Parts))
		}
		var err error
		c.Weights, c.Loss, err = o.minimise(s.ctx, plan)
		s.fail(err)
		c.Loss = min(c.Loss, failed)
		m.Members = [][]float32{c.Weights}
		if s.err != nil || c.Loss > before-greatGain*float64(s.rows) || s.surveyOf(c) == nil || !c.surveyed.isFinite() {
			break
		}
		before, start, sizes = c.Loss, c.Weights, c.surveyed.sizes
		c.surveyed = nil
	}
	c.model = nil // its engines hold much memory
	c.surveyed = nil
}

// scalesFor keeps those that a parent's weights depend on, and otherwise takes them from its survey.
func (s *search) scalesFor(p Parts, parent *candidate) model.Scales {
	has := parent.Parts
	if p.Hidden == has.Hidden && (has.Cubic || has.CurvedNoise && !p.Cubic) {
		return parent.Scales
	}
	scales := parent.surveyed.scales(parent.model, p.Cubic)
	if p.Hidden > has.Hidden {
		const reach = 8
		scales.Middle = slices.Insert(scales.Middle, parent.model.moving, 0)
		scales.Reach = slices.Insert(scales.Reach, parent.model.moving, reach)
	}
	return scales
}

// vary fits other parts, with the steps that the current candidate needs.
func (s *search) vary(current *candidate, p Parts, rival *candidate) *candidate {
	d := s.stepsFor(current)
	d.Parts = p
	if p.Hidden == current.Parts.Hidden {
		return s.fit(d, current, rival)
	}
	parent := s.best(func(other Parts) bool { return other.Hidden == p.Hidden })
	if p.Hidden > current.Parts.Hidden && (parent == nil || !p.nonlinear()) {
		grown := s.grow(current, p, rival)
		if !p.nonlinear() || grown.Loss >= failed {
			return grown
		}
		parent = grown
	}
	if parent == nil {
		return &candidate{design: d, Loss: failed}
	}
	return s.fit(d, parent, rival)
}

// grow fits the linear version of some parts, which have one more hidden coordinate than a candidate.
func (s *search) grow(from *candidate, p Parts, rival *candidate) (best *candidate) {
	if p.nonlinear() {
		rival = nil
	}
	p.Cubic = false
	p.CurvedNoise = false
	const fewStates = 3
	d := s.stepsFor(from)
	d.Parts = p
	for d.Start = range hiddenRates {
		if d.Start == 0 || s.base.measured <= fewStates {
			best = s.better(best, s.fit(d, from, s.better(rival, best)))
		}
	}
	return best
}
