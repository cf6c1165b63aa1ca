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
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/setting"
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
	// Best is the lowest held-out loss, and BestUpdate that which had it, Stale checks ago.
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
	// best has each member's weights at the best check.
	best [][]float32
	// engines are lent to the members, so that there are no more than threads.
	engines *engine.Pool[float32]
	folder  *checkpoints.Writer
	saved   time.Time
}

func newRun(ctx context.Context, t *task, o Options) (*run, error) {
	r := &run{options: o, progress: progress{Status: Unfinished, Best: math.MaxFloat64}}
	return r, r.take(ctx, t)
}

// take starts the members of a task from its trainee's weights.
func (r *run) take(ctx context.Context, t *task) error {
	if err := t.checkMemory(r.options); err != nil {
		return err
	}
	compute := t.memberCompute(r.options)
	compute.Context = ctx
	r.task = t
	r.engines = engine.PoolOf[float32](t.objective, compute)
	r.best = t.trainee.Members
	r.members = nil
	for index := range t.settings.Members {
		r.members = append(r.members, newMember(t, index))
	}
	return r.engines.With(func(engine.Engine[float32]) error { return nil }) // refuses an unknown engine
}

// search lets the family choose the model to train. If ctx ends first, it saves how far that has come.
func (r *run) search(ctx context.Context) error {
	chosen, err := r.Search(ctx, r.saveIfDue)
	if err != nil {
		return cmp.Or(r.save(), err)
	}
	chosen.Shared().Sample = r.model.Sample
	t, err := planTask(chosen, r.table, r.rows, r.settings, r.options)
	if err != nil {
		return err
	}
	if err := r.take(ctx, t); err != nil {
		return err
	}
	return r.save()
}

func (r *run) saveIfDue() error {
	if time.Since(r.saved) < cmp.Or(r.options.SaveEvery, 30*time.Second) {
		return nil
	}
	return r.save()
}

func (r *run) eachMember(work func(*member, engine.Engine[float32]) error) error {
	compute := engine.Options{Threads: r.options.Threads}
	if r.options.threadsNow != nil {
		compute.Threads = r.options.threadsNow()
	}
	return compute.Blocks(len(r.members), 1, func(i, _ int) error {
		return r.engines.With(func(e engine.Engine[float32]) error { return work(r.members[i], e) })
	})
}

// furthest is the update of the member that has come furthest.
func (r *run) furthest() (update int) {
	for _, m := range r.members {
		update = max(update, m.Update)
	}
	return update
}

func (r *run) checked() int {
	if len(r.History) == 0 {
		return 0
	}
	return r.History[len(r.History)-1].Update
}

// train runs to the end, or until ctx ends, and saves.
func (r *run) train(ctx context.Context) error {
	r.model = r.trainee
	r.report()
	var err error
	if len(r.History) == 0 {
		err = r.check(ctx, 0)
	}
	for err == nil && r.checked() < r.updates() && r.Stale < r.patience() {
		next := min(r.updates(), r.checked()+(r.updates()+checks-1)/checks)
		next = max(next, r.furthest()) // a longer schedule, since taken back, may have gone past it
		var reached bool
		reached, err = r.advance(ctx, next)
		if reached {
			err = r.check(ctx, next)
		}
		r.report()
		err = cmp.Or(err, context.Cause(ctx))
		if err == nil {
			if err := r.saveIfDue(); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, ErrDiverged) && r.model.StartsFitted { // its best weights are a model all the same
		err = nil
	}
	if skipped := r.skipped(); skipped > 0 {
		r.options.Notifyf("%d update(s) were skipped, as their gradient was not finite", skipped)
	}
	// Calibrating and scoring can take long, and a stop must not lose the training.
	if err := cmp.Or(r.save(), err); err != nil {
		return err
	}
	if err := r.finish(ctx); err != nil {
		return err
	}
	// Twice, so that the previous checkpoint, which stands in for a damaged one, is the finished model too.
	return cmp.Or(r.save(), r.save())
}

// patience is halved while nothing has improved on a start that is a model already.
func (r *run) patience() int {
	if r.BestUpdate == 0 && r.model.StartsFitted {
		return cmp.Or(r.Patience, patience) / 2
	}
	return cmp.Or(r.Patience, patience)
}

// advance takes the members towards an update for a short while, and reports whether all are there.
func (r *run) advance(ctx context.Context, target int) (bool, error) {
	var behind atomic.Bool
	err := r.eachMember(func(m *member, e engine.Engine[float32]) error {
		for start := time.Now(); m.Update < target; {
			if ctx.Err() != nil || time.Since(start) > progressEvery {
				behind.Store(true)
				break
			}
			if err := m.update(e); err != nil {
				return err
			}
		}
		return nil
	})
	return err == nil && !behind.Load(), err
}

// meanHeldOutLoss is that of some weights of each member.
func (r *run) meanHeldOutLoss(ctx context.Context, weights func(*member) []float32) (mean float64, err error) {
	losses := make([]float64, len(r.members))
	err = r.eachMember(func(m *member, e engine.Engine[float32]) (err error) {
		losses[m.index], err = m.heldOutLoss(ctx, e, weights(m))
		return err
	})
	for _, loss := range losses {
		mean += loss / float64(len(losses))
	}
	if !finite(mean) {
		mean = math.MaxFloat32
	}
	return mean, err
}

func (r *run) check(ctx context.Context, update int) (err error) {
	record := checkpoints.Record{Update: update, Epoch: float64(update) / float64(r.perEpoch), Rate: r.rate(update)}
	record.HeldOutLoss, err = r.meanHeldOutLoss(ctx, func(m *member) []float32 { return m.average })
	if err != nil {
		return err
	}
	var count int
	for _, m := range r.members {
		record.TrainLoss += m.LossSum
		count += m.LossCount
		m.LossSum, m.LossCount = 0, 0
	}
	record.TrainLoss /= float64(count)
	if count == 0 { // before the first update, no row has been seen
		record.TrainLoss = record.HeldOutLoss
	}
	r.History = append(r.History, record)
	if update == 0 && !r.model.StartsFitted { // untrained weights are never the result
		return nil
	}
	r.Stale++
	if record.HeldOutLoss < r.Best {
		r.Best = record.HeldOutLoss
		r.BestUpdate = update
		r.Stale = 0
		for i, m := range r.members {
			copy(r.best[i], m.average)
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
	p := Progress{Total: r.updates(), Phase: trainingPhase}
	for _, m := range r.members {
		p.Done += m.Update
	}
	p.Done = min(p.Done/len(r.members), p.Total)
	if len(r.History) > 0 {
		last := r.History[len(r.History)-1]
		p.Note = fmt.Sprintf("loss %.4g, held out %.4g", last.TrainLoss, last.HeldOutLoss)
	}
	r.options.Progress(p)
}

const trainingPhase = "training"

func (r *run) finish(ctx context.Context) error {
	if r.Best >= math.MaxFloat32 {
		return errors.New("the held-out loss was never finite; check the data for extreme values")
	}
	if r.WorstLoss > 0 && r.Best > r.WorstLoss*r.History[0].HeldOutLoss {
		const format = "%v: the model is far worse on held-out rows than before training; try a lower {rate}"
		return setting.Errorf(format, ErrDiverged)
	}
	finished, err := r.Conclude(ctx, r.best)
	if err != nil {
		return err
	}
	r.model = modelOf(finished)
	r.model.Untrained = r.BestUpdate == 0 && !r.model.StartsFitted
	r.Status = Completed
	if r.checked() < r.updates() {
		r.Status = StoppedEarly
	}
	return nil
}
