package series

import (
	"slices"
)

// climb takes each move that pays, until none does.
func (s *search) climb(current *candidate, moves []move) *candidate {
	const mostRounds = 8
	for range mostRounds {
		before := current
		for _, m := range moves {
			current = s.take(current, m)
		}
		if current == before {
			break
		}
	}
	return current
}

// take makes the best of a move's changes, if that pays.
func (s *search) take(current *candidate, m move) *candidate {
	if s.surveyOf(current) == nil {
		return current
	}
	best := current
	for _, p := range m(current) {
		best = s.challenge(best, current, p)
	}
	if best != current { // its engines hold much memory
		current.model = nil
		current.surveyed = nil
	}
	return best
}

// challenge fits some parts from a candidate, and returns the better of that and the best so far.
func (s *search) challenge(best, from *candidate, p Parts) *candidate {
	if c := s.vary(from, p, best); s.value(c) < s.value(best) {
		return s.better(best, s.resolved(c))
	}
	return best
}

// run returns the best linear model, and the best of all.
func (s *search) run() (linear, best *candidate, err error) {
	current := s.walk()
	asked := s.asked(false)
	for hidden := 0; hidden <= asked.Hidden && s.err == nil; hidden++ {
		p := asked
		p.Hidden = hidden
		current = s.resolved(s.vary(current, p, nil))
	}
	linear = s.climb(current, s.linearMoves(mostHiddenIfLinear))
	if !s.base.Stochastic {
		return linear, linear, s.err
	}
	best = s.resolved(s.vary(linear, s.withAsked(linear.Parts), nil))
	best = s.climb(s.branch(best, linear.Parts.Hidden), s.allMoves())
	return linear, s.vetted(best, linear), s.err
}

// confirm looks for the parts of the drift again on all rows, and returns the best linear model and the best of all.
// What is known of a drift grows with the time that the rows cover, of which a sample may have too little.
func (s *search) confirm(linear, best *candidate) (_, _ *candidate) {
	sampled := s.rows
	s.rows = totalLength(s.windows(s.base, true))
	if s.rows == sampled {
		return linear, best
	}
	s.whole = true
	adding := func(m move) move {
		return func(c *candidate) []Parts {
			return slices.DeleteFunc(m(c), func(p Parts) bool { return s.cost(p) < s.cost(c.Parts) })
		}
	}
	again := func(c *candidate, moves ...move) *candidate {
		if c.Parts.Hidden > 0 && c.Parts.Reversion != "" { // it has shown what it has
			return c
		}
		for i, m := range moves {
			moves[i] = adding(m)
		}
		return s.climb(s.vary(c, c.Parts, nil), moves)
	}
	linear = again(linear, s.reversionMove, s.trendMove())
	if !s.base.Stochastic {
		return linear, linear
	}
	confirmed := again(best, s.reversionMove, s.trendMove(), s.cubicMove)
	if confirmed.Parts.Cubic && !best.Parts.Cubic {
		confirmed = s.vet(confirmed, linear)
	}
	return linear, confirmed
}

// branch tries a random scale and a cubic drift with each number of hidden coordinates up to the linear
// model's. Each of those three can mimic the others, so the first that pays need not be the right one.
func (s *search) branch(best *candidate, most int) *candidate {
	var linear []*candidate
	for hidden := s.asked(false).Hidden; hidden <= most; hidden++ {
		if c := s.best(func(p Parts) bool { return p.Hidden == hidden && s.respects(p) }); c != nil {
			linear = append(linear, c)
		}
	}
	for _, m := range []move{s.volatilityMove(), s.burstMove(), s.cubicMove} {
		for _, from := range linear {
			if s.surveyOf(from) == nil {
				return best
			}
			for _, p := range m(from) {
				if p = s.withAsked(p); p.Volatility || p.Bursts || p.Cubic {
					best = s.challenge(best, from, p)
				}
			}
		}
	}
	return best
}
