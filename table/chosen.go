package table

import (
	"cmp"
	"context"
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/setting"
)

// EachPath gives visit the members' mean output for each row and each noise id: the targets in
// the data's units (or their logarithms, for targets on a log scale), or class probabilities before
// calibration. It calls visit from several goroutines.
func (m *Model) EachPath(
	ctx context.Context, rows *family.Rows, ids []uint32, steps int, visit func(row, path int, outputs []float64),
) error {
	if len(ids) == 0 {
		return errors.New("following given paths needs at least one")
	}
	size := max(1, blockRows*kernel.TileLanes/len(ids))
	return m.Options.InBlocks(ctx, "following noise paths", rows.Len(), size, func(from, to int) error {
		paths, err := m.gather(rows, from, to, nil, ids, steps)
		if err != nil {
			return err
		}
		paths.PerRow = 1 // taken as rows of one path each, they are averaged over the members alone
		outputs := make([]float64, m.Architecture.Outputs)
		for lane := range (to - from) * len(ids) {
			visit(from+lane/len(ids), lane%len(ids), m.meanOutputs(outputs, paths, lane))
		}
		return nil
	})
}

func (m *Model) meanOutputs(outputs []float64, paths *law.Paths, row int) []float64 {
	if m.Architecture.Classes {
		return probabilities(paths, row)
	}
	for k, target := range m.Targets {
		outputs[k] = target.Mean
		for member := range m.Members {
			outputs[k] += target.Scale * float64(paths.Of(member, row)[k]) / float64(len(m.Members))
		}
	}
	return outputs
}

// CheckChosenPaths refuses a model whose prediction is no mean over paths.
func (m *Model) CheckChosenPaths() error {
	if m.Architecture.Classes || m.Targets.Logarithmic() {
		const reason = "{paths} estimates the mean of a number, "
		return setting.Refusef(reason + "so it does not apply to classes or to a target under {log}")
	}
	return nil
}

// MeanOver estimates each row's targets from the given noise paths alone, which makes
// the SDE a deterministic network. Package analysis chooses good ones.
func (m *Model) MeanOver(ctx context.Context, t *data.Table, ids []uint32, r family.Request) ([][]float64, error) {
	rows, err := m.Queries(t, r)
	if err = cmp.Or(m.CheckChosenPaths(), m.check(r), err); err != nil {
		return nil, err
	}
	means := make([][]float64, t.Rows)
	return means, m.EachPath(ctx, rows, ids, r.Steps, func(row, path int, outputs []float64) {
		if path == 0 {
			means[row] = make([]float64, len(outputs))
		}
		floats.AddScaled(means[row], 1/float64(len(ids)), outputs)
	})
}
