package series

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/model"
)

// vetted is a candidate whose nonlinear parts pass their tests. Where one fails, the search goes on without it.
func (s *search) vetted(c, linear *candidate) *candidate {
	for s.err == nil {
		passed := s.vet(c, linear)
		if passed == c {
			break
		}
		allowed := func(p Parts) bool {
			isUnfit := func(name string) bool { return slices.Contains(s.unfit, name) }
			return s.respects(p) && s.withAsked(p).equals(p) && !slices.ContainsFunc(p.names(), isUnfit) &&
				(p.Hidden == c.Parts.Hidden || s.settings.Hidden == nil)
		}
		c = s.climb(s.resolved(cmp.Or(s.best(allowed), passed)), s.allMoves())
	}
	return c
}

// vet takes from a candidate the nonlinear parts that the likelihood of the next row likes, but that
// fail on rows that they were not fitted on, or that send paths astray.
func (s *search) vet(c, linear *candidate) *candidate {
	if !c.Parts.nonlinear() || s.surveyOf(c) == nil {
		return c
	}
	own := s.course.of(c.model)
	training := own.lanesFor(thinned(own.cut(own.trainingRuns(s.held)), sampleRows))
	held := own.lanesFor(thinned(own.cut(own.heldOutRuns(s.held)), sampleRows))
	try := func(c *candidate) (m *Model, losses []float64, rows float64) {
		if m = s.modelFor(c, model.SDE); s.err != nil {
			return nil, nil, 0
		}
		m = s.refit(m, c.surveyed.sizes, training)
		o := s.course.of(m).newObjective(held)
		losses, err := o.byLane(s.ctx, m.Members)
		s.fail(err)
		return m, losses, o.rows
	}
	m, losses, rows := try(c)
	for _, t := range []toggle{cubic, curvedNoise} {
		p := c.Parts
		there := t.of(&p)
		if !*there || s.err != nil {
			continue
		}
		*there = false
		simpler := s.vary(c, p, nil)
		if simpler.Loss >= failed {
			continue
		}
		simplerModel, simplerLosses, _ := try(simpler)
		if s.err != nil {
			break
		}
		// The few weights of a single state have paid for themselves already, and need only do no harm.
		const harm = 0.15
		holds := floats.Sum(losses) <= floats.Sum(simplerLosses)+harm*rows
		if m.moving > 1 {
			holds = clearlyBelow(losses, simplerLosses, rows)
		}
		if !holds || s.strays(m, s.modelFor(linear, model.Linear)) {
			c, m, losses = simpler, simplerModel, simplerLosses
			s.unfit = append(s.unfit, t.name)
		}
	}
	return c
}

// clearlyBelow compares the losses of the same held-out lanes, which have so many rows. A
// small gain is no evidence, as those rows have had a say already.
func clearlyBelow(losses, others []float64, rows float64) bool {
	const least, leastOfARow, standardErrors, plentyOfARow = 3, 0.002, 2.5, 0.15
	gains := floats.SubTo(make([]float64, len(losses)), others, losses)
	needed := least + leastOfARow*rows
	if len(gains) > 1 {
		chance := standardErrors * stat.StdDev(gains, nil) * math.Sqrt(float64(len(gains)))
		needed = max(needed, min(chance, 3*least+plentyOfARow*rows))
	}
	return floats.Sum(gains) > needed
}

func (s *search) strays(m, baseline *Model) bool {
	if s.err != nil {
		return false
	}
	strays, err := s.course.of(m).strays(s.ctx, baseline)
	s.fail(err)
	return strays
}

// strays reports whether the model's paths do clearly worse than the baseline's, far ahead. A Gaussian
// filter does not see where the odd path goes, so a model can have a fine likelihood and still run away.
func (c *course) strays(ctx context.Context, baseline *Model) (bool, error) {
	const origins, ahead, paths, clearly = 24, 100, 128, 1.25
	b := backtest{paths: paths}
	for _, w := range thinned(c.cut(c.runsOf(everyRow, true)), origins*ahead/2) {
		origin := w.scored - 1
		if w.first == origin { // the filter has had no time
			origin += min(w.length()/3, c.warmUp())
		}
		w.scored = origin + 1
		w.end = min(w.end, w.scored+ahead)
		b.windows = append(b.windows, w)
		for row := w.scored; row < w.end; row++ {
			if c.isSeen(row) {
				b.scored = append(b.scored, row)
				b.origins = append(b.origins, origin)
			}
		}
	}
	if b.scored == nil {
		return false, nil
	}
	own, err := c.score(ctx, b, false)
	if _, far := errors.AsType[notFinite](err); far {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	theirs, err := c.of(baseline).score(ctx, b, false)
	return err == nil && own.RMSE > clearly*theirs.RMSE, err
}
