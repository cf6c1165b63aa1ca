package table

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/setting"
)

const (
	// allPaths is about how many paths all members together take from a row.
	allPaths  = 128
	shapeBins = 16
	// blockRows is how many rows a thread takes at a time.
	blockRows = 128
)

func (m *Model) check(r family.Request) error {
	switch {
	case r.Horizon != 0:
		return setting.Refusef("{horizon} applies only to a model of a time series")
	case r.Hold || r.After != "" || r.Given != 0:
		return setting.Refusef("{hold}, {after} and {given} apply only to a model of a time series")
	}
	return m.CheckSteps(r.Steps)
}

// Predict implements [family.Model]. Every row gets the same noise paths, so its
// prediction does not depend on the other rows.
func (m *Model) Predict(
	ctx context.Context, rows *family.Rows, r family.Request, visit func(row int, p family.Prediction),
) error {
	if err := m.check(r); err != nil {
		return err
	}
	return m.Summarise(ctx, rows, r.Steps, func(row int, raw Raw) {
		p := family.Prediction{Probabilities: temper(raw.Probabilities, m.Temperature)}
		for k, s := range raw.Summaries {
			p.Laws = append(p.Laws, m.Calibration[k].law(s, m.Targets[k], s.Shape))
		}
		visit(row, p)
	})
}

// temper raises probabilities to the power 1/temperature, and normalises them again.
func temper(probabilities []float64, temperature float64) (tempered []float64) {
	for _, p := range probabilities {
		tempered = append(tempered, math.Pow(p, 1/temperature))
	}
	floats.Scale(1/floats.Sum(tempered), tempered)
	return tempered
}

// pathIDs are the noise ids of the paths that each member takes.
func (m *Model) pathIDs() []uint32 {
	if !m.Stochastic {
		return []uint32{0}
	}
	return engine.IDs(0, shapeBins*max(1, allPaths/shapeBins/len(m.Members)))
}

// Raw is what the paths say of a row before calibration: a summary for each target, or the probability of each class.
type Raw struct {
	Summaries     []law.Summary
	Probabilities []float64
}

// Summarise calls visit for each row, from several goroutines. With 0 steps it takes the model's own.
func (m *Model) Summarise(ctx context.Context, rows *family.Rows, steps int, visit func(row int, raw Raw)) error {
	return m.Options.InBlocks(ctx, "predicting", rows.Len(), blockRows, func(from, to int) error {
		for from < to {
			end := from + 1
			for end < to && (rows.Fold == nil || rows.Fold[end] == rows.Fold[from]) {
				end++
			}
			if err := m.summariseFold(rows, from, end, steps, visit); err != nil {
				return err
			}
			from = end
		}
		return nil
	})
}

func (m *Model) summariseFold(rows *family.Rows, from, to, steps int, visit func(int, Raw)) error {
	members := m.Holding(rows, from)
	paths, err := m.gather(rows, from, to, members, m.pathIDs(), steps)
	if err != nil {
		return err
	}
	for row := from; row < to; row++ {
		if m.Architecture.Classes {
			visit(row, Raw{Probabilities: probabilities(paths, row-from)})
		} else {
			visit(row, Raw{Summaries: paths.Summaries(row-from, len(members), shapeBins)})
		}
	}
	return nil
}

// gather runs some members, or with nil all, on a range of rows.
func (m *Model) gather(rows *family.Rows, from, to int, members []int, ids []uint32, steps int) (*law.Paths, error) {
	steps = cmp.Or(steps, m.Spec.Steps)
	batch := engine.Batch[float32]{Paths: len(ids), Shared: ids, Steps: m.turns(steps)}
	batch.Inputs = make([]float32, 0, (to-from)*m.input.Width)
	for row := from; row < to; row++ {
		batch.Inputs = m.pack(&m.input, batch.Inputs, rows, row, steps)
	}
	paths, err := m.Gather(members, to-from, len(ids), m.outputs.On(batch))
	if err != nil {
		return nil, err
	}
	for row := from; row < to; row++ {
		if !paths.Finite(row - from) {
			return nil, rows.TooFar(row)
		}
	}
	return paths, nil
}

// probabilities is the mean of the softmax of a row's paths.
func probabilities(paths *law.Paths, row int) []float64 {
	mean := make([]float64, paths.Width)
	softmax := make([]float64, paths.Width)
	for member := range paths.Outputs {
		for logits := range slices.Chunk(paths.Of(member, row), paths.Width) {
			top := slices.Max(logits)
			for k, z := range logits {
				softmax[k] = math.Exp(float64(z - top))
			}
			floats.AddScaled(mean, 1/floats.Sum(softmax)/float64(paths.PerRow*len(paths.Outputs)), softmax)
		}
	}
	return mean
}

// Score implements [family.Model].
func (m *Model) Score(ctx context.Context, rows *family.Rows, r family.Request) (*family.Scores, error) {
	if m.Architecture.Classes {
		return m.scoreClasses(ctx, rows, r)
	}
	sheet := family.NewSheet(rows)
	if err := m.Predict(ctx, rows, r, sheet.Mark); err != nil {
		return nil, err
	}
	return sheet.Scores(m.Targets.Names()), nil
}

// leastProbability keeps the log loss finite, also for a class that training never saw.
const leastProbability = 1e-15

func (m *Model) scoreClasses(ctx context.Context, rows *family.Rows, r family.Request) (*family.Scores, error) {
	right := make([]float64, rows.Len())
	losses := make([]float64, rows.Len())
	err := m.Predict(ctx, rows, r, func(row int, p family.Prediction) {
		probability := leastProbability
		if class := rows.Targets[0][row]; !math.IsNaN(class) {
			probability = max(probability, p.Probabilities[int(class)])
			if floats.MaxIdx(p.Probabilities) == int(class) {
				right[row] = 1
			}
		}
		losses[row] = -math.Log(probability)
	})
	if err != nil {
		return nil, err
	}
	scores := &family.Classification{Accuracy: stat.Mean(right, nil), LogLoss: stat.Mean(losses, nil)}
	return &family.Scores{Rows: rows.Len(), Classification: scores}, nil
}
