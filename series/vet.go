package series

import (
	"context"
	"errors"

	"github.com/nsde/nsde/model"
)

// fitted is a candidate that has been fitted on all rows, with its weights for the training rows alone.
type fitted struct {
	*candidate
	whole *Model
	trial []float32
}

// vet takes from a candidate the nonlinear parts that the likelihood of the next row likes, but that
// fail on rows that they were not fitted on, or that send paths astray. It returns the names of those too.
func (s *search) vet(c *candidate, baseline *Model) (best fitted, failed []string) {
	best = s.settle(c, s.base.Spec.Kind)
	for _, t := range []toggle{cubic, curvedNoise} {
		p := best.Parts
		if there := t.of(&p); *there && s.err == nil {
			*there = false
			simpler := s.settle(s.vary(best.candidate, p, nil), model.SDE)
			if s.err == nil && (s.failsHeldOut(best, simpler) || s.strays(best.whole, baseline)) {
				best = simpler
				failed = append(failed, t.name)
			}
		}
	}
	return best, failed
}

func (s *search) failsHeldOut(f, simpler fitted) bool {
	const clearly = 0.15
	held := holdOut(s.course.record, s.base.Source.Seed)
	c := s.course.of(f.whole)
	lanes := c.forFitting(c.runsOf(func(row int) bool { return held[row] }, true))
	loss := func(f fitted) float64 {
		o := s.course.of(f.whole).newObjective(lanes)
		total, err := o.total(s.ctx, f.trial, nil)
		s.fail(err)
		return total / o.rows
	}
	return lanes != nil && !(loss(f) < loss(simpler)+clearly)
}

func (s *search) strays(m, baseline *Model) bool {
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
