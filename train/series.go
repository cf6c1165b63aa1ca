package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/solver"
)

const (
	maxStates = 64
	// stepShare is the default step as a share of the relaxation time. Euler's method
	// then biases rates by about half of it.
	stepShare = 0.025
)

func (t *task) prepareSeries(table *data.Table, o Options) error {
	s := &t.settings
	named, err := findColumns(table, s)
	if err != nil {
		return err
	}
	if len(s.State) > maxStates {
		return predict.Refusef("%d states are more than the limit of %d", len(s.State), maxStates)
	}
	info := predict.Info{Series: &predict.SeriesInfo{Clock: data.Clock{Time: s.Time, Step: s.Dt, ID: s.ID}}}
	if info.Targets, err = named.outputs(true); err != nil {
		return err
	}
	if info.Inputs, err = named.inputs(named.covariates, o); err != nil {
		return err
	}
	var skipped int
	if t.rows, skipped, err = info.Labelled(table); err != nil {
		return err
	}
	if t.rows.Len() < minRows {
		return fmt.Errorf("%s, line %d: the series that starts here is too short: the file has %d transition(s), and a fit needs at least %d",
			table.Source, int(t.rows.Line[0]), t.rows.Len(), minRows)
	}
	t.holdOutSeries()

	training := t.trainingRows(0)
	increments, err := measureIncrements(&info, t.rows, training)
	if err != nil {
		return fmt.Errorf("%s: %w", table.Source, err)
	}
	if err := t.seriesDefaults(&info, increments, o); err != nil {
		return err
	}
	o.Notifyf("%d transitions in %d series; time is in %s; the median gap is %.4g, taken in %d step(s)",
		t.rows.Len(), countDistinct(t.rows.Series, math.MaxInt), info.Series.Unit(), info.Series.Gap, s.Steps)
	if skipped > 0 {
		o.Notifyf("%d row(s) without a time or a whole state are passed over", skipped)
	}

	if err := t.build(info, o, func(m *predict.Model) graph.Rollout { return solver.Likelihood(&m.Spec) }); err != nil {
		return err
	}
	for row := range t.rows.Len() {
		t.encoded = t.model.AppendTransition(t.encoded, t.rows, row, s.Steps)
	}
	t.model.Sample = &predict.Sample{HeldOut: t.heldOutRows(sampleRows), Spread: t.rows.Thin(sampleRows)}
	t.scored = withoutBreaks(t.heldOutRows(scoredRows), info.Series)
	t.excludeLongGaps(training, o)
	t.indifference = 2 / float64(len(t.heldOut[0])) // 2 nats in all are no evidence
	t.plan(256, min(4000, max(1000, len(training)/2)))
	if s.MaxGrowth == nil && o.Custom.Drift == nil {
		increments.startLinear(t.model)
	}
	return nil
}

// holdOutSeries holds out a fifth, or less of long data: whole series if there are many, else the last stretch of each.
func (t *task) holdOutSeries() {
	var starts []int
	for row, series := range t.rows.Series {
		if row == 0 || series != t.rows.Series[row-1] {
			starts = append(starts, row)
		}
	}
	count, n := len(starts), t.rows.Len()
	starts = append(starts, n)
	wanted, longest := min(n/5, max(2000, n/10), 20_000), 0
	for i := range count {
		longest = max(longest, starts[i+1]-starts[i])
	}
	var held []int32
	for _, i := range rand.New(rand.NewPCG(t.key(splitStream), 0)).Perm(count) {
		from, to := starts[i], starts[i+1]
		if longest > wanted/2 {
			from = to - ((to-from)*wanted+n-1)/n
		}
		for row := from; row < to && (row > from || len(held) < wanted); row++ {
			held = append(held, int32(row))
		}
	}
	t.heldOut = [][]int32{held}
}

// withoutBreaks drops the gaps that are long enough to forget the state, and slow to cross. No
// setting changes which these are, so that the runs of a sweep are scored on the same transitions.
func withoutBreaks(rows *predict.Rows, s *predict.SeriesInfo) *predict.Rows {
	longest := max(10*s.Relaxation, 10*s.Gap, slices.Min(rows.Gap))
	return rows.Select(rows.Where(func(row int) bool { return rows.Gap[row] <= longest }))
}

// excludeLongGaps keeps out of training the gaps over which its steps would be unstable.
func (t *task) excludeLongGaps(training []int32, o Options) {
	longest := float64(t.settings.Steps) * max(t.model.Series.MaxStep, t.model.Series.Relaxation/2) * (1 + 1e-9)
	tooLong := func(row int32) bool { return t.model.Spec.Continuous() && t.rows.Gap[row] > longest }
	t.excluded = slices.DeleteFunc(slices.Clone(training), func(row int32) bool { return !tooLong(row) })
	if stable := slices.DeleteFunc(slices.Clone(t.heldOut[0]), tooLong); len(stable) > 0 {
		t.excluded = append(t.excluded, slices.DeleteFunc(t.heldOut[0], func(row int32) bool { return !tooLong(row) })...)
		t.heldOut[0] = stable
	}
	if len(t.excluded) > 0 {
		o.Notifyf("%d gap(s) longer than %.4g are left out of training; more --steps would take them in", len(t.excluded), longest)
	}
}

func (t *task) seriesDefaults(info *predict.Info, measured *increments, o Options) error {
	s, spec, d := &t.settings, &info.Spec, len(info.Targets)
	if s.Noise == "" && d >= 2 && d <= 6 {
		s.Noise = model.Full
	}
	s.Noise, s.Activation, s.Members = cmp.Or(s.Noise, model.Diagonal), model.Tanh, cmp.Or(s.Members, 1)
	s.Rate, s.Decay = cmp.Or(s.Rate, 0.02), new(valueOr(s.Decay, min(max(2000/float64(t.rows.Len()), 0.1), 3)))
	spec.Inputs, spec.Outputs = d, d
	spec.SigmaMin, spec.SigmaMax, spec.SigmaStart = 0.02, 12, 1
	spec.Diffusion = model.MLP{Width: 16, Depth: 1, Activation: model.Tanh, Decay: 0.1}

	relaxation := info.Series.Relaxation
	steps, _ := solver.Grid(min(measured.longGap, 2*relaxation), stepShare*relaxation)
	if err := t.architecture(info, o, 32, min(steps, 32), 8); err != nil {
		return err
	}
	spec.Drift.Sharpness = 2
	if s.Steps == 1 {
		s.Paths = 1 // one step has a density in closed form
	}
	t.stepChoices = []int{s.Steps}
	info.Series.MaxStep = max(measured.longGap/float64(s.Steps), stepShare*relaxation)
	return nil
}

// startFromLinear fits the linear SDE that a series model is scored beside, and starts from it.
func (t *task) startFromLinear(ctx context.Context, table *data.Table, o Options) error {
	s := t.settings
	if len(s.State) == 0 || s.Model == model.Linear {
		return nil
	}
	s.Model, s.Solver, s.MaxGrowth, s.Members, s.Decay = model.Linear, "", nil, 1, nil
	s.Epochs, s.Batch, s.Paths, s.Steps, s.Rate = 0, 0, 0, 0, 0
	fitted, err := Fit(ctx, table, s, Options{Options: predict.Options{Engine: o.Engine, Threads: o.Threads}, unscored: true})
	if err != nil {
		return fmt.Errorf("fitting the linear SDE: %w", err)
	}
	linear := fitted.Model
	t.model.Linear = linear
	for _, p := range linear.Layout.Parameters {
		if own, shared := t.model.Layout.Find(p.Name); shared {
			for _, weights := range t.model.Members {
				copy(own.In(weights), p.In(linear.Members[0]))
			}
		}
	}
	return nil
}
