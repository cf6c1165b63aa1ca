package series

import (
	"slices"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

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
