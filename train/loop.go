package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/predict"
)

const (
	// checks is how often a run looks at its held-out loss.
	checks = 50
	// patience is how many checks in a row may bring no improvement.
	patience = 20
	// progressEvery is how long the members run before progress is reported.
	progressEvery = 100 * time.Millisecond
)

// Status says how a run ended.
type Status string

// The statuses.
const (
	Unfinished   Status = "unfinished"
	Completed    Status = "completed"
	StoppedEarly Status = "stopped early"
)

// progress is the state of the loop. It is stored in the checkpoint.
type progress struct {
	Status  Status               `json:"status"`
	History []checkpoints.Record `json:"history"`
	// Best is the lowest held-out loss, and BestUpdate the last that matched it, Stale checks ago.
	Best       float64 `json:"best_loss"`
	BestUpdate int     `json:"best_update"`
	Stale      int     `json:"stale"`
}

// run trains all members side by side. They stop together, at the check where their
// mean held-out loss is lowest, which is less noisy than each one's own.
type run struct {
	*task
	progress
	options Options
	members []*member
	folder  *checkpoints.Writer
	saved   time.Time
}

func newRun(t *task, o Options) (*run, error) {
	r := &run{task: t, options: o, progress: progress{Status: Unfinished, Best: math.MaxFloat64}}
	compute := o.Compute()
	compute.Threads = max(1, compute.Workers()/t.settings.Members)
	for index := range t.settings.Members {
		m, err := newMember(t, index, compute)
		if err != nil {
			return nil, err
		}
		r.members = append(r.members, m)
	}
	return r, nil
}

func (r *run) eachMember(work func(*member) error) error {
	compute := r.options.Compute()
	if r.options.threadsNow != nil {
		compute.Threads = r.options.threadsNow()
	}
	return compute.Blocks(len(r.members), 1, func(i, _ int) error { return work(r.members[i]) })
}

func (r *run) checked() int {
	if len(r.History) == 0 {
		return 0
	}
	return r.History[len(r.History)-1].Update
}

// train runs to the end, or until ctx ends, and saves.
func (r *run) train(ctx context.Context) error {
	var err error
	if len(r.History) == 0 {
		err = r.check(0)
	}
	for err == nil && r.checked() < r.updates() && r.Stale < patience {
		next := min(r.updates(), r.checked()+(r.updates()+checks-1)/checks)
		var reached bool
		if reached, err = r.advance(ctx, next); reached {
			err = r.check(next)
		}
		r.report()
		if err = cmp.Or(err, context.Cause(ctx)); err == nil && time.Since(r.saved) >= cmp.Or(r.options.SaveEvery, 30*time.Second) {
			if err := r.save(); err != nil {
				return err
			}
		}
	}
	if skipped := r.skipped(); skipped > 0 {
		r.options.Notifyf("%d update(s) were skipped, as their gradient was not finite", skipped)
	}
	if err == nil {
		err = r.finish()
	}
	return cmp.Or(r.save(), err)
}

// advance takes the members towards an update for a short while, and reports whether all are there.
func (r *run) advance(ctx context.Context, target int) (bool, error) {
	var behind atomic.Bool
	err := r.eachMember(func(m *member) error {
		for start := time.Now(); m.Update < target; {
			if ctx.Err() != nil || time.Since(start) > progressEvery {
				behind.Store(true)
				break
			}
			if err := m.update(); err != nil {
				return err
			}
		}
		return nil
	})
	return err == nil && !behind.Load(), err
}

func (r *run) check(update int) error {
	losses := make([]float64, len(r.members))
	err := r.eachMember(func(m *member) (err error) {
		losses[m.index], err = m.heldOutLoss()
		return err
	})
	if err != nil {
		return err
	}
	record := checkpoints.Record{Update: update, Epoch: float64(update) / float64(r.perEpoch), Rate: r.rate(update)}
	var count int
	for i, m := range r.members {
		record.HeldOutLoss += losses[i] / float64(len(losses))
		record.TrainLoss, count = record.TrainLoss+m.LossSum, count+m.LossCount
		m.LossSum, m.LossCount = 0, 0
	}
	if !finite(record.HeldOutLoss) {
		record.HeldOutLoss = math.MaxFloat32
	}
	if record.TrainLoss /= float64(count); count == 0 { // before the first update, no row has been seen
		record.TrainLoss = record.HeldOutLoss
	}
	r.History = append(r.History, record)
	if r.Stale++; record.HeldOutLoss < r.Best+r.indifference {
		r.Best, r.BestUpdate, r.Stale = min(r.Best, record.HeldOutLoss), update, 0
		for i, m := range r.members {
			copy(r.model.Members[i], m.average)
		}
	}
	return nil
}

func (r *run) skipped() (count int) {
	for _, m := range r.members {
		count += m.Skipped
	}
	return count
}

func (r *run) report() {
	if r.options.Progress == nil {
		return
	}
	last, done := r.History[len(r.History)-1], 0
	for _, m := range r.members {
		done += m.Update
	}
	r.options.Progress(Progress{done / len(r.members), r.updates(), fmt.Sprintf("loss %.4g, held out %.4g", last.TrainLoss, last.HeldOutLoss)})
}

func (r *run) finish() (err error) {
	if r.Best >= math.MaxFloat32 {
		return errors.New("the held-out loss was never finite; check the data for extreme values")
	}
	if r.model.Series == nil {
		err = r.calibrate()
	}
	if err == nil && !r.options.unscored {
		r.model.HeldOut, err = r.model.Score(r.scored, predict.Request{})
	}
	if err == nil {
		if r.Status = Completed; r.checked() < r.updates() {
			r.Status = StoppedEarly
		}
	}
	return err
}
