package train

import (
	"cmp"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/predict"
)

const (
	// minRows is the fewest rows, or transitions, that can be fitted.
	minRows = 10
	// scoredRows bounds the held-out rows that a run is scored on.
	scoredRows = 8000
	// maxLanes bounds the paths of one update.
	maxLanes = 1 << 24
	// mostExpansion is how many times wider than the table its encoded rows may be, if all are to be kept.
	mostExpansion = 4
)

// task is a table or a series made ready for training.
type task struct {
	// settings are resolved: no default is left open.
	settings  Settings
	model     *predict.Model
	objective *engine.Compiled

	table *data.Table
	rows  *predict.Rows
	// encode appends the objective's input for a row.
	encode func(out []float32, row int) []float32
	// heldOut lists the rows of each fold, and excluded those that no member trains on.
	heldOut  [][]int32
	excluded []int32
	// scored are the held-out rows that the finished model is scored on.
	scored *predict.Rows
	// Each update draws its number of steps from stepChoices.
	stepChoices []int
	perEpoch    int
	// Held-out losses within indifference of the best count as equal, and the later weights win.
	indifference float64

	// tamper lets tests spoil a gradient.
	tamper func(*member)
}

// newTask designs a model for a table, and gives it starting weights.
func newTask(t *data.Table, s Settings, o Options) (*task, error) {
	s.Seed = new(valueOr(s.Seed, 0))
	if !s.saysHowToRead() { // so that the run can read the file again
		s.Options = t.Options
	}
	k := &task{settings: s, table: o.subset.Of(t), tamper: o.tamper}
	design := k.designTable
	if len(s.State) > 0 {
		design = k.designSeries
	}
	if err := design(k.table, o); err != nil {
		return nil, err
	}
	k.model.Source = predict.Source{Reading: s.Options, Seed: *s.Seed, Subset: o.subset, Hashes: k.model.Hash(k.rows)}
	return k, k.arrange(t.Path, o)
}

// arrange compiles the objective, holds rows out and plans the updates, for a model that is new or resumed.
func (t *task) arrange(dataPath string, o Options) (err error) {
	m := t.model
	t.heldOut = m.HoldOut(t.rows)
	m.Sample = m.NewSample(t.rows, dataPath)
	t.scored = t.rows.InFolds(t.heldOut, scoredRows)
	arrange := t.arrangeTable
	if m.Series != nil {
		arrange = t.arrangeSeries
	}
	if t.objective, err = engine.Compile(arrange(o), m.Layout); err != nil {
		return err
	}
	if lanes := t.settings.Batch * t.settings.Paths; lanes > maxLanes {
		return predict.Refusef("--batch times --paths is %d, above the limit of %d", lanes, maxLanes)
	}
	return nil
}

// keepEncoded encodes all rows once, unless categories make them much larger than the data.
func (t *task) keepEncoded() {
	width, columns := t.objective.Rollout.Inputs, len(t.model.Inputs)+len(t.model.Targets)
	if width > mostExpansion*(columns+1) {
		return
	}
	encoded := make([]float32, 0, t.rows.Len()*width)
	for row := range t.rows.Len() {
		encoded = t.encode(encoded, row)
	}
	t.encode = func(out []float32, row int) []float32 { return append(out, encoded[row*width:][:width]...) }
}

func (t *task) key(stream int, labels ...int) uint64 {
	return kernel.Key(kernel.Key(uint64(*t.settings.Seed), stream), labels...)
}

// build makes the model, with starting weights.
func (t *task) build(info predict.Info, o Options) error {
	info.Key = t.key(predictionStream)
	m, err := predict.New(info, o.Options)
	if err != nil {
		return err
	}
	if total := m.Parameters() * t.settings.Members; total > graph.MaxParameters {
		return predict.Refusef("the members have %d parameters in all, above the limit of %d", total, graph.MaxParameters)
	}
	for member := range t.settings.Members {
		m.Members = append(m.Members, m.Layout.Initial(t.key(weightStream, member)))
	}
	t.model = m
	return nil
}

// plan settles the batch size and the epochs, given the updates that a default fit takes.
func (t *task) plan(batch, updates int) {
	s, rows := &t.settings, t.rows.Len()-len(t.heldOut[0])-len(t.excluded)
	s.Batch = min(cmp.Or(s.Batch, batch), rows)
	t.perEpoch = (rows + s.Batch - 1) / s.Batch
	s.Epochs = cmp.Or(s.Epochs, (updates+t.perEpoch-1)/t.perEpoch)
}

func (t *task) updates() int { return t.settings.Epochs * t.perEpoch }

func (t *task) rate(update int) float64 {
	return t.settings.Rate * schedule(min(update, t.updates()), t.updates())
}

// rowsOutside lists the rows, of count in all, that are in none of the sets.
func rowsOutside(count int, sets ...[]int32) (rows []int32) {
	out := make([]bool, count)
	for _, row := range slices.Concat(sets...) {
		out[row] = true
	}
	for row := range out {
		if !out[row] {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func (t *task) trainingRows(member int) []int32 {
	return rowsOutside(t.rows.Len(), t.heldOut[member%len(t.heldOut)], t.excluded)
}
