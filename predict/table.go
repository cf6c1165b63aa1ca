package predict

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/solver"
)

const (
	// tablePaths is about how many paths all members together take from a row.
	tablePaths = 128
	tableBins  = 16
	// blockRows is how many rows a thread takes at a time.
	blockRows = 128
)

// Request varies a prediction. The zero value is the model as it was fitted.
type Request struct {
	// Steps overrides the number of solver steps; for a series, of each forecast.
	Steps int
	// Horizon is how far a series model looks ahead. It defaults to the data's median gap.
	Horizon float64
}

// Prediction is what a model says of one row. It is empty for a series' row without a whole state.
type Prediction struct {
	// Laws has a law for each target, or for each state of a series.
	Laws []Law
	// Probabilities has an entry for each of a classifier's classes.
	Probabilities []float64
}

// Predict returns a prediction for each row. Every row gets the same noise paths, so
// its prediction does not depend on the other rows.
func (m *Model) Predict(t *data.Table, request Request) ([]Prediction, error) {
	rows, err := m.Unlabelled(t)
	if err != nil {
		return nil, err
	}
	m.noteReading(t)
	if m.Series != nil {
		rows.Gap = slices.Repeat([]float64{cmp.Or(request.Horizon, m.Series.Gap)}, t.Rows)
	}
	return m.PredictRows(rows, request)
}

// noteReading tells of the first level in each input column that the model does not know,
// and of columns that it reads otherwise than a new model would.
func (m *Model) noteReading(t *data.Table) {
	t, asStored := m.view(t)
	for _, f := range m.Inputs {
		if row, label := f.Unseen(t); row >= 0 {
			const format = "%s, column %q: the model does not know the level %.60q, and takes such cells as missing"
			m.tellOnce("unseen "+f.Name, format, t.Place(row), f.Name, label)
		}
	}
	for _, f := range slices.Concat(m.Inputs, m.Targets) {
		if c, err := t.Column(f.Name); err == nil && slices.Contains(asStored, c.Name) {
			const format = "%s, column %q: this run of format 1 takes cells as they are stored, such as 0.138 for 13.8%%; a new fit takes them as they show"
			m.tellOnce("stored "+f.Name, format, t.Source, c.Name)
		}
	}
}

func (m *Model) tellOnce(key, format string, args ...any) {
	if _, told := m.told.LoadOrStore(key, true); !told {
		m.Options.Notifyf(format, args...)
	}
}

// PredictRows is [Model.Predict] for rows that are already found.
func (m *Model) PredictRows(rows *Rows, request Request) ([]Prediction, error) {
	all := make([]Prediction, rows.Len())
	return all, m.each(rows, request, func(row int, p Prediction) { all[row] = p })
}

func (m *Model) check(request Request) error {
	switch {
	case request.Steps < 0 || request.Steps > MaxSteps:
		return Refusef("--steps must be from 1 to %d", MaxSteps)
	case request.Steps != 0 && request.Steps != m.Spec.Steps && !m.Spec.Continuous():
		return Refusef("--steps does not apply: this %s model does not solve an equation", m.Spec.Kind)
	case request.Horizon != 0 && m.Series == nil:
		return Refusef("--horizon applies only to a model of a time series")
	case !(request.Horizon >= 0) || math.IsInf(request.Horizon, 0):
		return Refusef("--horizon must be above 0")
	}
	return nil
}

// each predicts every row, and calls visit from several goroutines.
func (m *Model) each(rows *Rows, request Request, visit func(row int, p Prediction)) error {
	if err := m.check(request); err != nil {
		return err
	}
	if m.Series != nil {
		return m.forecast(rows, request.Steps, visit)
	}
	return m.Summarise(rows, request.Steps, func(row int, summaries []Summary, probabilities []float64) {
		p := Prediction{Probabilities: Temper(probabilities, m.Temperature)}
		for k, s := range summaries {
			p.Laws = append(p.Laws, m.Calibration[k].Law(s, m.Targets[k], s.Shape))
		}
		visit(row, p)
	})
}

// Temper raises probabilities to the power 1/temperature, and normalises them again.
func Temper(probabilities []float64, temperature float64) (tempered []float64) {
	for _, p := range probabilities {
		tempered = append(tempered, math.Pow(p, 1/temperature))
	}
	floats.Scale(1/floats.Sum(tempered), tempered)
	return tempered
}

// PathIDs are the noise ids of the paths that each member of a table model takes.
func (m *Model) PathIDs() []uint32 {
	if !m.Spec.Stochastic() {
		return []uint32{0}
	}
	return engine.IDs(0, tableBins*max(1, tablePaths/tableBins/len(m.Members)))
}

// MemberKey is the key of a member's noise.
func (m *Model) MemberKey(member int) uint64 { return kernel.Key(m.Key, member) }

// Summarise gives visit each row's summaries or class probabilities before
// calibration. It calls visit from several goroutines.
func (m *Model) Summarise(rows *Rows, steps int, visit func(row int, summaries []Summary, probabilities []float64)) error {
	steps = cmp.Or(steps, m.Spec.Steps)
	return m.Options.Doing("predicting").Blocks(rows.Len(), blockRows, func(from, to int) (err error) {
		for start := from; start < to && err == nil; start = from {
			for from < to && rows.fold(from) == rows.fold(start) {
				from++
			}
			err = m.summariseBlock(rows, start, from, steps, visit)
		}
		return err
	})
}

// gather runs some members on a range of rows.
func (m *Model) gather(rows *Rows, from, to int, members []int, ids []uint32, steps int) (*gathering, error) {
	batch := engine.Batch[float32]{Inputs: make([]float32, 0, (to-from)*(m.Spec.Inputs+1)), Paths: len(ids), Shared: ids, Steps: solver.Turns(&m.Spec, steps)}
	for row := from; row < to; row++ {
		batch.Inputs = append(m.Inputs.Append(batch.Inputs, rows.Inputs, row), 1/float32(steps))
	}
	gathered, err := m.run(m.laws, batch, members, to-from)
	for row := from; row < to && err == nil; row++ {
		if !gathered.finite(row - from) {
			err = rows.tooFar(row)
		}
	}
	return gathered, err
}

func (m *Model) summariseBlock(rows *Rows, from, to, steps int, visit func(int, []Summary, []float64)) error {
	members := m.Holding(rows.fold(from))
	gathered, err := m.gather(rows, from, to, members, m.PathIDs(), steps)
	for row := from; row < to && err == nil; row++ {
		if m.Spec.Classes {
			visit(row, nil, gathered.probabilities(row-from))
		} else {
			visit(row, gathered.summaries(row-from, len(members), tableBins), nil)
		}
	}
	return err
}
