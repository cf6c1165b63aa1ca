package train

import (
	"cmp"
	"fmt"
	"math"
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

func (t *task) designSeries(table *data.Table, o Options) error {
	s := &t.settings
	named, err := findColumns(table, s)
	if err != nil {
		return err
	}
	if len(s.State) > maxStates {
		return predict.Refusef("%d states are more than the limit of %d", len(s.State), maxStates)
	}
	clock := data.Clock{Time: s.Time, Step: s.Dt, ID: s.ID, Ignore: s.Ignore}
	if d := clock.FindDisorder(table, slices.Concat(s.State, s.Covariates)); d != nil {
		const advice = "say --time %[2]s to sort them by it, or --ignore %[2]s if it is no time"
		return fmt.Errorf("%s: the rows run backwards in %s, and --dt takes them in the file's order; "+advice, d.Place, d.Columns)
	}
	info := predict.Info{Series: &predict.SeriesInfo{Clock: clock}, Missing: s.Missing}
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

	training := rowsOutside(t.rows.Len(), predict.HoldOutSeries(t.rows, *s.Seed)...)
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
		o.Notifyf("%d row(s) without a time of their own or a whole state are passed over", skipped)
	}
	if t.rows.Remark != "" {
		o.Notifyf("%s", t.rows.Remark)
	}

	if err := t.build(info, o); err != nil {
		return err
	}
	if t.startsFitted() {
		increments.startLinear(t.model)
	}
	return nil
}

// startsFitted reports whether the starting weights are a model of the data already: the linear SDE.
func (t *task) startsFitted() bool {
	return t.model.Series != nil && t.settings.MaxGrowth == nil && t.model.Spec.Custom.Drift == nil
}

// arrangeSeries returns the objective.
func (t *task) arrangeSeries(o Options) graph.Rollout {
	m, steps, training := t.model, t.settings.Steps, t.trainingRows(0)
	t.stepChoices = []int{steps}
	t.encode = func(out []float32, row int) []float32 { return m.AppendTransition(out, t.rows, row, steps) }
	t.scored = withoutBreaks(t.scored, m.Series)
	t.excludeLongGaps(training, o)
	t.indifference = 2 / float64(len(t.heldOut[0])) // 2 nats in all are no evidence
	t.plan(256, min(4000, max(1000, len(training)/2)))
	return solver.Likelihood(&m.Spec)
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
	info.Series.MaxStep = max(measured.longGap/float64(s.Steps), stepShare*relaxation)
	return nil
}
