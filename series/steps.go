package series

import (
	"math"

	"github.com/nsde/nsde/solver"
)

// A step may be so many times the drift's fastest time, with Heun's scheme and with RK4.
// The usual gap takes at most finest steps, and a long one finestIfLong.
const (
	heunReach    = 0.35
	rk4Reach     = 1.8
	finest       = 2
	finestIfLong = 16
)

func (s *search) coarsest() design {
	if s.base.Stochastic {
		return design{Scheme: solver.Heun.Name, MaxStep: s.base.Timing.MaxStep}
	}
	return design{Scheme: solver.Heun.Name, MaxStep: slack * s.base.Timing.LongGap}
}

// stepsFor is the cheapest scheme and step that can follow a candidate's drift.
func (s *search) stepsFor(c *candidate) design {
	t := &s.base.Timing
	d := s.coarsest()
	found := s.surveyOf(c)
	if found == nil {
		return d
	}
	rate, err := c.model.fastestRate(found)
	s.fail(err)
	for rate*d.MaxStep/slack > rk4Reach && d.MaxStep > 1.01*slack*max(t.Gap/finest, t.LongGap/finestIfLong) {
		if usual := slack * t.Gap; d.MaxStep > 1.01*usual {
			d.MaxStep = max(d.MaxStep/2, usual)
		} else {
			d.MaxStep /= 2
		}
	}
	for _, season := range c.Parts.Seasons { // to follow one is easier than to follow a state
		rate = max(rate, 2*math.Pi*float64(season.Harmonics)/season.Period/3)
	}
	if rate*d.MaxStep/slack > heunReach {
		d.Scheme = solver.RK4.Name
	}
	return d
}

// resolved fits a candidate again with a better scheme or shorter steps, while its drift is too fast for
// those that it has.
func (s *search) resolved(c *candidate) *candidate {
	for c.Loss < failed && s.err == nil {
		d := s.stepsFor(c)
		d.Parts = c.Parts
		if d.MaxStep > c.MaxStep || d.MaxStep == c.MaxStep && (d.Scheme == c.Scheme || d.Scheme == solver.Heun.Name) {
			break
		}
		finer := s.fit(d, c, nil)
		if finer.Loss >= failed {
			break
		}
		c = finer
	}
	return c
}
