package train

import (
	"cmp"
	"slices"
	"sync"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/predict"
)

const (
	// minRows is the fewest rows, or transitions, that can be fitted.
	minRows = 10
	// sampleRows bounds the rows that a run keeps, and calibrates on.
	sampleRows = 2000
	// scoredRows bounds those that it is scored on.
	scoredRows = 8000
	// maxLanes bounds the paths of one update.
	maxLanes = 1 << 24
)

// task is a table or a series made ready for training.
type task struct {
	// settings are resolved: no default is left open.
	settings  Settings
	model     *predict.Model
	rollout   func(*predict.Model) graph.Rollout
	objective *engine.Compiled

	rows *predict.Rows
	// encoded has the objective's input for each row.
	encoded []float32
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
	hashes       func() map[string]string

	// tamper lets tests spoil a gradient.
	tamper func(*member)
}

func newTask(t *data.Table, s Settings, o Options) (*task, error) {
	s.Seed = new(valueOr(s.Seed, 0))
	k := &task{settings: s, tamper: o.tamper}
	k.hashes = sync.OnceValue(k.hashData)
	prepare := k.prepareTable
	if len(s.State) > 0 {
		prepare = k.prepareSeries
	}
	if err := prepare(t, o); err != nil {
		return nil, err
	}
	if lanes := k.settings.Batch * k.settings.Paths; lanes > maxLanes {
		return nil, predict.Refusef("--batch times --paths is %d, above the limit of %d", lanes, maxLanes)
	}
	return k, nil
}

func (t *task) key(stream int, labels ...int) uint64 {
	return kernel.Key(kernel.Key(uint64(*t.settings.Seed), stream), labels...)
}

// build makes the model, with starting weights, and compiles its objective.
func (t *task) build(info predict.Info, o Options, objective func(*predict.Model) graph.Rollout) error {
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
	t.rollout = objective
	return t.adopt(m)
}

// adopt makes m the model to train. A resumed run adopts its saved one, whose
// architecture need not be what today's defaults give.
func (t *task) adopt(m *predict.Model) (err error) {
	t.model = m
	t.objective, err = engine.Compile(t.rollout(m), m.Layout)
	return err
}

// plan settles the batch size and the epochs, given the updates that a default fit takes.
func (t *task) plan(batch, updates int) {
	s, rows := &t.settings, t.rows.Len()-len(t.heldOut[0])-len(t.excluded)
	s.Batch = min(cmp.Or(s.Batch, batch), rows)
	t.perEpoch = (rows + s.Batch - 1) / s.Batch
	s.Epochs = cmp.Or(s.Epochs, (updates+t.perEpoch-1)/t.perEpoch)
}

func (t *task) updates() int { return t.settings.Epochs * t.perEpoch }

func (t *task) rate(update int) float64 { return t.settings.Rate * schedule(update, t.updates()) }

func (t *task) trainingRows(member int) (rows []int32) {
	out := make([]bool, t.rows.Len())
	for _, row := range slices.Concat(t.heldOut[member%len(t.heldOut)], t.excluded) {
		out[row] = true
	}
	for row := range out {
		if !out[row] {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// heldOutRows returns at most limit rows from the start of the folds, marked with their fold.
func (t *task) heldOutRows(limit int) *predict.Rows {
	var rows []int
	var folds []float64
	for fold, held := range t.heldOut {
		for _, row := range held[:min(len(held), limit/len(t.heldOut))] {
			rows, folds = append(rows, int(row)), append(folds, float64(fold))
		}
	}
	held := t.rows.Select(rows)
	held.Fold = folds
	return held
}
