package train

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
)

// Resume goes on with the run in o.Dir, up to the given epochs in all, or to its own if
// that is 0. If it has had that many, it ends with its best weights so far.
// With a nil table, it reads o.DataPath or else the file that the run recorded.
func Resume(ctx context.Context, table *data.Table, epochs int, o Options) (*Result, error) {
	if epochs < 0 {
		return nil, setting.Refusef("{epochs} must be above 0")
	}
	return resume(ctx, table, Settings{Epochs: epochs}, o)
}

func resume(ctx context.Context, table *data.Table, asked Settings, o Options) (*Result, error) {
	if err := checkpoints.CheckRun(o.Dir); err != nil { // before the lock leaves a file in a foreign folder
		return nil, err
	}
	folder, err := checkpoints.Lock(o.Dir, o.Notifyf)
	if err != nil {
		return nil, err
	}
	defer folder.Unlock()
	if err := folder.CheckFiles(); err != nil {
		return nil, err
	}
	o.Begin("opening the run")
	f, err := folder.Load(o.Notifyf)
	if err != nil {
		return nil, err
	}
	s, err := storedIn(o.Dir, f)
	if err != nil {
		return nil, err
	}
	conflicts := asked.Conflicts(s.Settings, o.Spelling)
	if len(conflicts) > 0 && !resolvesTo(asked, s.Settings, table, o) {
		return nil, fmt.Errorf("cannot resume %s: %s", o.Dir, strings.Join(conflicts, "; "))
	}
	task, err := resumedTask(ctx, f, s.Settings, table, o)
	if err != nil {
		return nil, fmt.Errorf("cannot resume %s: %w", o.Dir, err)
	}
	r, err := newRun(ctx, task, o)
	if err != nil {
		return nil, err
	}
	if err := r.restore(ctx, f, s); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Dir, err)
	}
	r.folder = folder
	r.saved = time.Now()
	if err := r.reschedule(cmp.Or(asked.Epochs, r.settings.Epochs)); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.describe(), folder.WriteMetrics(r.History)); err != nil {
		return nil, err
	}
	return r.proceed(ctx)
}

// resumedTask takes the model as it was saved, whose columns and architecture need not be what today's defaults give.
func resumedTask(ctx context.Context, f *checkpoints.File, s Settings, table *data.Table, o Options) (*task, error) {
	own, err := predict.Families.Restore(f, o.Dir, o.Options)
	if err != nil {
		return nil, err
	}
	s.Encoding = cmp.Or(o.Encoding, s.Encoding)
	source := &own.Shared().Source
	source.Reading = s.Options
	if source.Subset == nil { // a comparison of format 1 does not record it
		source.Subset = o.Brief.Subset
	}
	table, rows, err := family.FindTraining(ctx, own, table, o.DataPath)
	if err != nil {
		return nil, err
	}
	return sampledTask(own, table, rows, s, o)
}

// resolvesTo reports whether a new fit would end up with a run's settings. It need not take
// a setting as given: a batch is at most all rows, and a ResNet has one path.
func resolvesTo(s, run Settings, table *data.Table, o Options) bool {
	o.Notify = nil
	task, err := newTask(table, s, o)
	return err == nil && len(task.settings.Conflicts(run, nil)) == 0
}

// reschedule sets the epochs in all. More reopen a finished run, and fewer take back a longer schedule.
func (r *run) reschedule(epochs int) error {
	before := r.settings.Epochs
	r.settings.Epochs = epochs
	if err := r.settings.CheckValues(); err != nil {
		return err
	}
	trained := float64(r.furthest()) / float64(r.perEpoch)
	switch {
	case epochs > before && r.checked() < r.updates():
		r.Status, r.Stale = Unfinished, 0
	case r.Status != Unfinished:
		const format = "%s has finished; {epochs} above %.0f trains it further"
		r.options.Notifyf(format, r.options.Dir, max(float64(epochs), trained))
	case trained > float64(epochs):
		const format = "%s has had %.0f epochs already, so it ends with its best weights so far"
		r.options.Notifyf(format, r.options.Dir, trained)
	}
	if r.Status == Unfinished {
		r.model.HeldOut = nil
	} else if epochs != before {
		return r.save()
	}
	return nil
}
