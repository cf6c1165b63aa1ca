package series

import (
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

// holdOut takes a fifth, or less of long data: whole series if there are many, else the last stretch of each.
func holdOut(t Transitions, seed int) (held []int32) {
	var starts []int
	for row, series := range t.Series {
		if row == 0 || series != t.Series[row-1] {
			starts = append(starts, row)
		}
	}
	count := len(starts)
	n := t.Len()
	starts = append(starts, n)
	wanted := min(n/5, max(2000, n/10), 20_000)
	longest := 0
	for i := range count {
		longest = max(longest, starts[i+1]-starts[i])
	}
	for _, i := range rand.New(rand.NewPCG(family.SplitStream.Key(seed), 0)).Perm(count) {
		from, to := starts[i], starts[i+1]
		if longest > wanted/2 {
			from = to - ((to-from)*wanted+n-1)/n
		}
		for row := from; row < to && (row > from || len(held) < wanted); row++ {
			held = append(held, int32(row))
		}
	}
	return held
}

// NewSample implements [family.Model].
func (m *Model) NewSample(rows *family.Rows) *family.Sample {
	held := holdOut(TransitionsOf(rows), m.Source.Seed)
	return &family.Sample{
		HeldOut:  rows.InFolds([][]int32{held}, family.SampleRows),
		Overview: rows.Thin(family.SampleRows),
	}
}

// Plan implements [family.Model].
func (m *Model) Plan(rows *family.Rows, s family.Settings, o family.Options) *family.Plan {
	t := TransitionsOf(rows)
	held := holdOut(t, m.Source.Seed)
	training := rows.Outside(held)
	pack := m.Cached(rows.Len(), m.input.Width, func(batch []float32, row int) []float32 {
		return m.pack(batch, t, row, s.Steps)
	})
	p := &family.Plan{
		Objective: m.likelihoodRollout(),
		Pack:      func(batch []float32, row, _ int) []float32 { return pack(batch, row) },
		Steps:     []int{s.Steps},
		Turns:     m.turns,
		Scored:    m.withoutBreaks(TransitionsOf(rows.InFolds([][]int32{held}, family.ScoredRows))),
		Batch:     256,
		Updates:   min(4000, max(1000, len(training)/2)),
		Baseline:  linearSettings(s),
	}
	held, p.Excluded = m.excludeLongGaps(t, training, held, o)
	p.HeldOut = [][]int32{held}
	p.Indifference = 2 / float64(len(held)) // 2 nats in all are no evidence
	return p
}

// linearSettings are those of the linear SDE that a model is scored beside, or nil if it is that itself.
func linearSettings(s family.Settings) *family.Settings {
	if s.Model == model.Linear {
		return nil
	}
	s.Model, s.Members = model.Linear, 1
	s.Solver = ""
	s.MaxGrowth = nil
	s.Decay = nil
	s.Epochs = 0
	s.Batch = 0
	s.Paths = 0
	s.Steps = 0
	s.Rate = 0
	return &s
}

// withoutBreaks drops the gaps that are long enough to forget the state, and slow to cross. No
// setting changes which these are, so that the runs of a sweep are scored on the same transitions.
func (m *Model) withoutBreaks(t Transitions) *family.Rows {
	longest := max(10*m.Timing.Relaxation, 10*m.Timing.Gap, slices.Min(t.Gap))
	return t.Where(func(row int) bool { return t.Gap[row] <= longest })
}

// excludeLongGaps keeps out of training the gaps over which its steps would be unstable. Some held-out ones stay.
func (m *Model) excludeLongGaps(t Transitions, training, held []int32, o family.Options) (kept, excluded []int32) {
	longest := float64(m.Spec.Steps) * max(m.Timing.MaxStep, m.Timing.Relaxation/2) * (1 + 1e-9)
	tooLong := func(row int32) bool { return m.Continuous() && t.Gap[row] > longest }
	candidates := training
	kept = slices.DeleteFunc(slices.Clone(held), tooLong)
	if len(kept) > 0 {
		candidates = slices.Concat(training, held)
	} else {
		kept = held
	}
	for _, row := range candidates {
		if tooLong(row) {
			excluded = append(excluded, row)
		}
	}
	if len(excluded) > 0 {
		const format = "%d gap(s) longer than %.4g are left out of training; more {steps} would take them in"
		o.Notifyf(format, len(excluded), longest)
	}
	return kept, excluded
}
