package predict

import (
	"cmp"
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/kernel"
)

// EachPath gives visit the members' mean output for each row of a table and each noise
// id: the targets in the data's units (or their logarithms, under --log), or class
// probabilities before calibration. It calls visit from several goroutines.
func (m *Model) EachPath(rows *Rows, ids []uint32, steps int, visit func(row, path int, outputs []float64)) error {
	if m.Series != nil || len(ids) == 0 {
		return errors.New("following given paths needs a table model and at least one path")
	}
	steps = cmp.Or(steps, m.Spec.Steps)
	return m.Options.Doing("following noise paths").Blocks(rows.Len(), max(1, blockRows*kernel.TileLanes/len(ids)), func(from, to int) error {
		gathered, err := m.gather(rows, from, to, m.Holding(-1), ids, steps)
		if err != nil {
			return err
		}
		// Taken as rows of one path each, the gathering averages over members alone.
		gathered.paths = 1
		outputs := make([]float64, m.Spec.Outputs)
		for lane := range (to - from) * len(ids) {
			if m.Spec.Classes {
				outputs = gathered.probabilities(lane)
			}
			for k := 0; k < len(outputs) && !m.Spec.Classes; k++ {
				outputs[k] = m.Targets[k].Mean
				for member := range m.Members {
					outputs[k] += m.Targets[k].Scale * float64(gathered.of(member, lane)[k]) / float64(len(m.Members))
				}
			}
			visit(from+lane/len(ids), lane%len(ids), outputs)
		}
		return nil
	})
}

// MeanOver estimates each row's targets from the given noise paths alone, which makes
// the SDE a deterministic network. Package analysis chooses good ones.
func (m *Model) MeanOver(t *data.Table, ids []uint32, request Request) ([][]float64, error) {
	if m.Targets.Logarithmic() {
		return nil, errors.New("a mean over given paths does not apply to a target under --log")
	}
	rows, err := m.Unlabelled(t)
	if err = cmp.Or(err, m.check(request)); err != nil {
		return nil, err
	}
	means := make([][]float64, t.Rows)
	return means, m.EachPath(rows, ids, request.Steps, func(row, path int, outputs []float64) {
		if path == 0 {
			means[row] = make([]float64, len(outputs))
		}
		floats.AddScaled(means[row], 1/float64(len(ids)), outputs)
	})
}
