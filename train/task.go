package train

import (
	"cmp"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
)

// maxLanes bounds the paths of one update.
const maxLanes = 1 << 24

// task is a model and its rows, made ready for training. It does not know their family.
type task struct {
	*family.Plan
	// settings are resolved: no default is left open.
	settings Settings
	// The loop trains trainee, which becomes the model while it does.
	model, trainee *predict.Model
	table          *data.Table
	rows           *family.Rows

	objective *engine.Compiled
	perEpoch  int

	// tamper lets tests spoil a gradient.
	tamper func(*member)
}

// newTask designs a model for a table, and gives it starting weights.
func newTask(table *data.Table, s Settings, o Options) (*task, error) {
	own, rows, resolved, err := predict.Families.Design(table, s, o.Brief, o.Options)
	if err != nil {
		return nil, err
	}
	return sampledTask(own, table, rows, resolved, o)
}

// sampledTask gives a model that is new or resumed its sample of the rows, and plans for it.
func sampledTask(own family.Model, table *data.Table, rows *family.Rows, s Settings, o Options) (*task, error) {
	own.Shared().Sample = own.NewSample(rows)
	own.Shared().Sample.Path = table.Path
	return planTask(own, table, rows, s, o)
}

// planTask compiles the objective and settles the batch and the epochs.
func planTask(own family.Model, table *data.Table, rows *family.Rows, s Settings, o Options) (*task, error) {
	plan, err := own.Plan(rows, s)
	if err != nil {
		return nil, err
	}
	t := &task{Plan: plan, table: table, rows: rows, tamper: o.tamper}
	t.model = modelOf(own)
	t.trainee = t.model
	if t.Trainee != nil {
		t.trainee = modelOf(t.Trainee)
	}

	training := rows.Len() - len(t.HeldOut[0])
	s.Batch = min(cmp.Or(s.Batch, t.Batch), training)
	t.perEpoch = (training + s.Batch - 1) / s.Batch
	s.Epochs = cmp.Or(s.Epochs, (t.Updates+t.perEpoch-1)/t.perEpoch)
	t.settings = s
	if lanes := s.Batch * s.Paths; lanes > maxLanes {
		return nil, setting.Refusef("{batch} times {paths} is %d, above the limit of %d", lanes, maxLanes)
	}
	t.objective, err = engine.Compile(t.Objective, t.trainee.Layout)
	return t, err
}

func modelOf(own family.Model) *predict.Model { return &predict.Model{Core: own.Shared(), Own: own} }

func (t *task) key(stream family.Stream, labels ...int) uint64 {
	return stream.Key(*t.settings.Seed, labels...)
}

// updates is the length of the schedule.
func (t *task) updates() int { return t.settings.Epochs * t.perEpoch }

func (t *task) rate(update int) float64 {
	return t.settings.Rate * schedule(min(update, t.updates()), t.updates())
}

func (t *task) heldOutBy(member int) []int32 { return t.HeldOut[member%len(t.HeldOut)] }

func (t *task) trainingRows(member int) []int32 {
	return t.rows.Outside(t.heldOutBy(member))
}
