package series

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

// move lists the parts that are worth a fit, beside those of a surveyed candidate.
type move func(c *candidate) []Parts

// flip drops a toggle, or adds it if that is possible and the survey gives a reason.
func (s *search) flip(t toggle, possible bool, hinted func(*survey) bool) move {
	return func(c *candidate) []Parts {
		p := c.Parts
		there := t.of(&p)
		if s.settled(t) != "" || !*there && (!possible || hinted != nil && !hinted(c.surveyed)) {
			return nil
		}
		*there = !*there
		return []Parts{p}
	}
}

// reverting makes a move whose part needs a state that reverts.
func (s *search) reverting(m move, needs func(Parts) bool, kind Reversion) move {
	return func(c *candidate) (all []Parts) {
		for _, p := range m(c) {
			if needs(p) && p.Reversion != Coupled {
				p.Reversion = kind
			}
			if p.Reversion == "" || s.settings.Reversion != family.Off {
				all = append(all, p)
			}
		}
		return all
	}
}

// hasFreeForm reports whether the model's forms can take further coordinates and inputs.
func (s *search) hasFreeForm() bool { return !hasFixedForm(s.settings, s.base.Options.Custom) }

// A state of more than cheap coordinates tries a costly part only if its residuals are correlated.
const cheap = 3

func (s *search) mayRemember(found *survey) bool {
	return s.base.measured <= cheap || found.areCorrelated()
}

func (s *search) linearMoves(mostHidden int) []move {
	m := s.base
	varies := func(f data.Feature) bool {
		return f.Kind != data.Category && slices.Contains(m.Measuring.Varying, f.Name)
	}
	const fewLevels = 4
	hasLevels := m.Measuring.ManySeries && s.hasFreeForm() && m.measured <= fewLevels
	return []move{
		s.flip(weekdays, s.skipsWeekends(), nil),
		s.seasonMove,
		s.reversionMove,
		s.flip(interpolation, slices.ContainsFunc(m.Inputs, varies), nil),
		s.flip(levels, hasLevels, nil),
		s.flip(measurementNoise, true, s.mayRemember),
		s.trendMove(),
		s.hiddenMove(mostHidden),
	}
}

func (s *search) trendMove() move {
	possible := s.hasFreeForm() && s.base.Measuring.Angles == nil
	return s.reverting(s.flip(trend, possible, s.mayRemember), func(p Parts) bool { return p.Trend }, Own)
}

func (s *search) volatilityMove() move { return s.flip(volatility, true, (*survey).haveClusters) }
func (s *search) burstMove() move      { return s.flip(bursts, true, (*survey).haveHeavyTails) }

func (s *search) allMoves() []move {
	const fewCurves = 12
	curves := s.settings.Noise != model.Additive && s.base.measured <= fewCurves
	scales := []move{s.volatilityMove(), s.burstMove(), s.flip(curvedNoise, curves, nil)}
	return slices.Concat(scales, []move{s.cubicMove}, s.linearMoves(mostHidden))
}

func (s *search) cubicMove(c *candidate) []Parts {
	const mostFeatures = 6
	kind := Own
	if s.base.measured > 1 {
		kind = Coupled
	}
	few := len(c.surveyed.low) <= mostFeatures
	return s.reverting(s.flip(cubic, few, nil), func(p Parts) bool { return p.Cubic }, kind)(c)
}

func (s *search) skipsWeekends() bool {
	t := &s.base.Timing
	const weeks = 4
	return t.Dated && t.Gap < 2 && t.Last-t.First > weeks*week && !slices.ContainsFunc(s.course.times, onWeekend)
}

func (s *search) reversionMove(c *candidate) (all []Parts) {
	for _, kind := range []Reversion{"", Own, Coupled} {
		p := c.Parts.withReversion(kind)
		ruledOut := kind != "" && s.settings.Reversion == family.Off || kind == Coupled && s.base.measured == 1
		if kind != c.Parts.Reversion && !ruledOut && s.respects(p) {
			all = append(all, p)
		}
	}
	return all
}

// A model gets at most mostHidden coordinates by itself, and fewer if it is large, or if it is the
// linear one, which adds them to mimic what it lacks.
const (
	mostHidden         = 4
	mostHiddenIfLinear = 2
)

func (s *search) hiddenMove(most int) move {
	if s.base.measured > cheap {
		most = mostHiddenIfLinear
	}
	return func(c *candidate) (all []Parts) {
		if s.settings.Hidden != nil || !s.hasFreeForm() {
			return nil
		}
		p := c.Parts
		// Beyond those of the linear model, one needs a reason.
		hinted := p.Hidden < mostHiddenIfLinear && !p.nonlinear() && s.mayRemember(c.surveyed) ||
			c.surveyed.areCorrelated()
		if p.Hidden < most && s.base.measured <= largeState && hinted {
			p.Hidden++
			all = append(all, p)
		}
		if p.Hidden = c.Parts.Hidden - 1; p.Hidden >= 0 {
			all = append(all, p)
		}
		return all
	}
}

// seasonMove proposes the seasons that the residuals show, and drops each that the settings did not ask for.
func (s *search) seasonMove(c *candidate) (all []Parts) {
	if !s.hasFreeForm() {
		return nil
	}
	with := func(seasons []Season) {
		p := c.Parts
		p.Seasons = nil
		p.Seasons = append(p.Seasons, seasons...)
		slices.SortFunc(p.Seasons, func(a, b Season) int { return cmp.Compare(a.Period, b.Period) })
		if !reflect.DeepEqual(p, c.Parts) {
			all = append(all, p)
		}
	}
	has := c.Parts.Seasons
	for i, season := range has {
		season.Harmonics = c.surveyed.harmonicsOf(season)
		with(slices.Replace(slices.Clone(has), i, i+1, season))
		if s.settings.Period == nil {
			with(slices.Delete(slices.Clone(has), i, i+1))
		}
	}
	const mostSeasons = 4
	if s.settings.Period == nil && len(has) < mostSeasons {
		for _, season := range c.surveyed.seasons(has) {
			with(season.joining(has))
		}
	}
	return all
}
