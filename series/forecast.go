package series

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/setting"
)

const (
	forecastPaths = 1024
	shapeBins     = 32
	// blockRows is how many transitions a thread takes at a time.
	blockRows = 32
)

// stepsFor is the number of steps over a gap: that of training, doubled until they are short enough.
func (m *Model) stepsFor(gap float64) (int, error) {
	steps := m.Spec.Steps
	for m.Continuous() && gap/float64(steps) > m.Timing.MaxStep*(1+1e-9) {
		steps *= 2
		if steps > family.MaxSteps {
			const format = "a time of %g %s takes more than the limit of %d steps"
			return 0, fmt.Errorf(format, gap, m.Timing.Unit(), family.MaxSteps)
		}
	}
	return steps, nil
}

// pass is one rollout over some transitions, for every member.
type pass struct {
	pool *engine.Pool[float32]
	// With 0 steps, each transition takes what it needs. paths are those of all members together.
	steps, paths int
	// shared gives every transition the same noise.
	shared bool
	// visit gets a transition's row, and its place among the paths.
	visit func(row, at int, paths *law.Paths)
}

// run takes blocks of transitions that have the same number of steps.
func (m *Model) run(ctx context.Context, t Transitions, p pass) error {
	p.paths = shapeBins * max(1, p.paths/shapeBins/len(m.Members))
	if !m.Stochastic {
		p.paths = 1
	}
	return m.Options.InBlocks(ctx, "predicting", t.Len(), blockRows, func(from, to int) error {
		bySteps := map[int][]int{}
		for row := from; row < to; row++ {
			needed, err := m.stepsFor(t.Gap[row])
			if err != nil && p.steps == 0 {
				return fmt.Errorf("%s: %w", t.Place(row), err)
			}
			if steps := cmp.Or(p.steps, needed); t.From.Complete(row) {
				bySteps[steps] = append(bySteps[steps], row)
			}
		}
		for steps, block := range bySteps {
			if err := m.runBlock(t, p, block, steps, uint32(from*p.paths)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (m *Model) runBlock(t Transitions, p pass, block []int, steps int, firstID uint32) error {
	batch := engine.Batch[float32]{Paths: p.paths, Steps: m.turns(steps), FirstID: firstID}
	if batch.Steps == 0 {
		batch.Paths = 1 // a single step is exact
	}
	if p.shared {
		batch.Shared = engine.IDs(0, batch.Paths)
	}
	for _, row := range block {
		batch.Inputs = m.pack(batch.Inputs, t, row, steps)
	}
	paths, err := m.Gather(nil, len(block), batch.Paths, p.pool.On(batch))
	if err != nil {
		return err
	}
	for at, row := range block {
		if !paths.Finite(at) {
			return t.TooFar(row)
		}
		p.visit(row, at, paths)
	}
	return nil
}

// Predict implements [family.Model]. Every row gets the same noise paths, so its
// forecast does not depend on the other rows.
func (m *Model) Predict(
	ctx context.Context, rows *family.Rows, r family.Request, visit func(row int, p family.Prediction),
) error {
	if !(r.Horizon >= 0) || math.IsInf(r.Horizon, 0) {
		return setting.Refusef("{horizon} must be above 0")
	}
	if err := m.CheckSteps(r.Steps); err != nil {
		return err
	}
	forecast := func(row, at int, paths *law.Paths) {
		var p family.Prediction
		for k, s := range paths.Summaries(at, 1, min(shapeBins, paths.PerRow*len(paths.Outputs))) {
			p.Laws = append(p.Laws, forecastLaw(s, m.Targets[k]))
		}
		visit(row, p)
	}
	return m.run(ctx, TransitionsOf(rows), pass{m.forecast, r.Steps, forecastPaths, true, forecast})
}

// forecastLaw keeps the variance as it is. The last step alone is too narrow to give the
// law tails, so the bumps take more of the variance: the more, the more Gaussian the shape.
func forecastLaw(s law.Summary, state data.Feature) law.Law {
	var distance float64 // squared, from the Gaussian's shape
	for i := 0; i < shapeBins && len(s.Shape) == shapeBins; i++ {
		miss := s.Shape[i] - gaussianShape[i]
		distance += miss * miss / shapeBins
	}
	total := s.Paths + s.LastStep
	bumps := max(s.LastStep, total*min(max(0.03/math.Sqrt(distance), 0.08), 0.7))
	return s.Law(math.Sqrt(total-bumps), math.Sqrt(bumps), 0, state, s.Shape)
}

var gaussianShape = func() []float64 {
	quantiles := make([]float64, forecastPaths)
	for i := range quantiles {
		quantiles[i] = distuv.UnitNormal.Quantile((float64(i) + 0.5) / forecastPaths)
	}
	return law.Summarise(quantiles, nil, 1, shapeBins).Shape
}()
