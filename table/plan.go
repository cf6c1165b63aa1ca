package table

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/family"
)

// folds is the number of sets of held-out rows. Members share them in pairs, so that
// calibration sees how far two members differ on rows that neither has seen.
func (m *Model) folds() int { return max(1, len(m.Members)/2) }

// Holding lists the members that predict a row: those that held it out, or all if it is in no fold.
func (m *Model) Holding(rows *family.Rows, row int) (members []int) {
	for member := range m.Members {
		if rows.Fold == nil || member%m.folds() == int(rows.Fold[row]) {
			members = append(members, member)
		}
	}
	return members
}

// holdOut gives each fold a tenth of the rows, at random, up to what a check needs.
func (m *Model) holdOut(rows *family.Rows) [][]int32 {
	order := rand.New(rand.NewPCG(family.SplitStream.Key(m.Source.Seed), 0)).Perm(rows.Len())
	size := min(max(2, len(order)/10), 4000)
	folds := make([][]int32, m.folds())
	for i := range size * len(folds) {
		folds[i/size] = append(folds[i/size], int32(order[i%len(order)]))
	}
	return folds
}

// NewSample implements [family.Model].
func (m *Model) NewSample(rows *family.Rows) *family.Sample {
	return &family.Sample{HeldOut: rows.InFolds(m.holdOut(rows), family.SampleRows)}
}

// Plan implements [family.Model].
func (m *Model) Plan(rows *family.Rows, s family.Settings) (*family.Plan, error) {
	in := newInput(m.Architecture.Inputs, m.Architecture.Outputs)
	size := sizeFor(rows.Len())
	p := &family.Plan{
		Objective: m.rollout(in),
		Pack:      m.trainingPacker(&in, rows),
		Steps:     []int{s.Steps},
		Turns:     m.turns,
		HeldOut:   m.holdOut(rows),
		Batch:     size.batch,
		// An update costs more with many inputs, so there are fewer.
		Updates: max(size.updates/3, min(size.updates, size.updates*24/m.Architecture.Inputs)),
		// Chance alone stays below this.
		WorstLoss: 2,
	}
	p.Objective.Loss = m.loss(s.Loss, s.Paths)
	p.Conclude = func(ctx context.Context, _ [][]float32) (_ family.Model, err error) {
		if err := m.calibrate(ctx, s); err != nil {
			return nil, err
		}
		m.HeldOut, err = m.Score(ctx, rows.InFolds(p.HeldOut, family.ScoredRows), family.Request{})
		return m, err
	}
	if m.Continuous() { // with a fixed number of steps, a network learns its grid rather than an equation
		p.Steps = []int{(3*s.Steps + 3) / 4, s.Steps, 2 * s.Steps}
	}
	return p, nil
}

func (m *Model) trainingPacker(in *input, rows *family.Rows) func([]float32, int, int) []float32 {
	targets := slices.Clone(m.Targets)
	targets[0].Shares = nil // a class becomes plain indicators
	pack := m.Cached(rows.Len(), in.Width, func(batch []float32, row int) []float32 {
		batch = m.pack(in, batch, rows, row, 1)
		targets.Append(in.targets.In(batch[len(batch)-in.Width:])[:0], rows.Targets, row)
		return batch
	})
	return func(batch []float32, row, steps int) []float32 {
		batch = pack(batch, row)
		in.setSteps(batch, steps)
		return batch
	}
}
