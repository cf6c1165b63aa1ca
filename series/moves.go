package series

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

// move lists the parts that are worth a fit, beside those of a surveyed candidate.
type move func(c *candidate) []Parts

// toggle is a part that is either there or not.
type toggle struct {
	name    string
	of      func(*Parts) *bool
	setting func(family.Settings) string
}

var (
	measurementNoise = toggle{
		"measurement noise", func(p *Parts) *bool { return &p.MeasurementNoise },
		func(s family.Settings) string { return s.MeasurementNoise },
	}
	levels = toggle{
		"a level for each series", func(p *Parts) *bool { return &p.Levels },
		func(s family.Settings) string { return s.Levels },
	}
	trend = toggle{
		"a trend", func(p *Parts) *bool { return &p.Trend }, func(s family.Settings) string { return s.Trend },
	}
	interpolation = toggle{
		"covariates that move between rows", func(p *Parts) *bool { return &p.Interpolated },
		func(s family.Settings) string { return s.Interpolate },
	}
	weekdays = toggle{
		"a clock that stops at weekends", func(p *Parts) *bool { return &p.Weekdays },
		func(s family.Settings) string { return s.Weekdays },
	}
	volatility = toggle{
		"volatility", func(p *Parts) *bool { return &p.Volatility },
		func(s family.Settings) string { return s.Volatility },
	}
	bursts = toggle{
		"heavy tails", func(p *Parts) *bool { return &p.Bursts }, func(s family.Settings) string {
			return s.HeavyTails
		},
	}
	cubic       = toggle{"a cubic drift", func(p *Parts) *bool { return &p.Cubic }, ifLinear}
	curvedNoise = toggle{"noise that depends on the state", func(p *Parts) *bool { return &p.CurvedNoise }, ifLinear}

	toggles = []toggle{weekdays, interpolation, measurementNoise, levels, trend, volatility, bursts, cubic, curvedNoise}
)

// ifLinear switches the nonlinear parts off where the settings rule them out. It never switches one on.
func ifLinear(s family.Settings) string {
	if s.Nonlinear == family.Off || s.Kind() != model.SDE {
		return family.Off
	}
	return ""
}

// settled is what the settings or the data say of a toggle, or "".
func (s *search) settled(t toggle) string {
	if t.name == measurementNoise.name && s.base.Measuring.Replicated {
		return family.On
	}
	if slices.Contains(s.unfit, t.name) {
		return family.Off
	}
	return t.setting(s.settings)
}

// asked are the parts that the settings switch on: all, or only those of a linear Gaussian model.
func (s *search) asked(all bool) (p Parts) {
	for _, t := range toggles {
		*t.of(&p) = s.settled(t) == family.On
	}
	if !all {
		p.Volatility = false
		p.Bursts = false
	}
	if s.settings.Reversion == family.On || p.Trend {
		p.Reversion = Own
	}
	if s.settings.Hidden != nil {
		p.Hidden = *s.settings.Hidden
	}
	for i := 0; i < len(s.settings.Period) && hasPeriods(s.settings); i++ {
		if period := s.settings.Period[i]; !slices.Contains(s.settings.Period[:i], period) {
			p.Seasons = append(p.Seasons, Season{Period: period, Harmonics: 1})
		}
	}
	return p
}

// withAsked adds to some parts the random scales that the settings switch on.
func (s *search) withAsked(p Parts) Parts {
	asked := s.asked(true)
	p.Volatility = p.Volatility || asked.Volatility
	p.Bursts = p.Bursts || asked.Bursts
	return p
}

// respects reports whether some parts have the linear ones that the settings switch on.
func (s *search) respects(p Parts) bool {
	asked := s.asked(false)
	lacks := slices.ContainsFunc(toggles, func(t toggle) bool { return *t.of(&asked) && !*t.of(&p) })
	return !lacks && len(p.Seasons) >= len(asked.Seasons) && (p.Reversion != "" || asked.Reversion == "")
}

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
		p := c.Parts
		p.Reversion = kind
		if kind == "" {
			p.Trend = false
			p.Cubic = false
		}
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

// cost is the gain in log-likelihood that some parts must bring, to be more than chance.
func (s *search) cost(p Parts) (total float64) {
	d := s.base.measured
	n := d + p.Hidden
	// Chance gives k weights a gain of k/2, with a spread of √(k/2), and they cost new rows k/2 again. In a long
	// record, a part must also be worth a little to each row, as no model is exactly right, and more if
	// it makes the model slow.
	weights := func(k int) float64 { return float64(k) + 2*math.Sqrt(float64(k)) + 2 }
	rows := float64(min(s.rows, sampleRows))
	const perRow, perRowIfCostly = 2e-4, 5e-3
	part := func(there bool, k int) {
		if there {
			total += weights(k) + perRow*rows
		}
	}
	if p.Reversion != "" { // a random walk seems to revert far more often than χ² says (Dickey and Fuller)
		total += 1.5*float64(d) + 4.5*math.Sqrt(float64(d))
	}
	inputs := s.base.Inputs.Width()
	for _, season := range p.Seasons {
		total += weights(2 * season.Harmonics * d)
		inputs += 2 * season.Harmonics
		if season.Sought {
			total += math.Log(rows) + perRowIfCostly*rows
		}
	}
	for hidden := range p.Hidden {
		part(true, 2*d+min(hidden, 1)*(d-1)+inputs)
		total += perRowIfCostly * rows
	}
	if p.Hidden > 0 && p.Cubic {
		total += perRowIfCostly * rows
	}
	features := n + len(s.base.Measuring.Angles)
	part(p.Reversion == Coupled, d*d-d)
	part(p.Trend, n)
	part(p.Levels, d*n)
	part(p.MeasurementNoise, d)
	part(p.Volatility, 2)
	part(p.Bursts, 1)
	part(p.Cubic, (len(model.Monomials(features))-features-1)*n)
	part(p.CurvedNoise, (2*features+inputs)*n)
	part(p.Interpolated, 0)
	part(p.Weekdays, 0)
	return total
}
