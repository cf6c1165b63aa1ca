package series

import (
	"math"
	"slices"
)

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
		total, err := s.course.of(m).newObjective(lanesOf(s.windows(m, false))).total(s.ctx, m.Members[0], nil)
		s.fail(err)
		return total
	}
	if float64(astray) <= mostAstray*float64(len(ends)) && loss(wider) < loss(m)+1 {
		return wider
	}
	return m
}
