package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
)

// Resume goes on with the run in o.Dir, up to the given epochs in all, or to its own if
// that is 0. With a nil table, it reads o.DataPath or else the file that the run recorded.
func Resume(ctx context.Context, t *data.Table, epochs int, o Options) (*Result, error) {
	if epochs < 0 {
		return nil, predict.Refusef("--epochs must be above 0")
	}
	return resume(ctx, t, Settings{Epochs: epochs}, o)
}

func resume(ctx context.Context, t *data.Table, asked Settings, o Options) (*Result, error) {
	if err := checkpoints.CheckRun(o.Dir); err != nil { // before the lock leaves a file in a foreign folder
		return nil, err
	}
	folder, err := checkpoints.Lock(o.Dir)
	if err != nil {
		return nil, err
	}
	defer folder.Unlock()
	f, s, err := loadStored(o.Dir, o.Options)
	if err != nil {
		return nil, err
	}
	if conflicts := asked.conflicts(s.Settings); len(conflicts) > 0 && !asked.resolvesTo(s.Settings, t, o) {
		return nil, fmt.Errorf("cannot resume %s: %s", o.Dir, strings.Join(conflicts, "; "))
	}
	if asked.Epochs != 0 && asked.Epochs != s.Settings.Epochs {
		if err := s.extend(asked.Epochs); err != nil {
			return nil, fmt.Errorf("cannot resume %s: %w", o.Dir, err)
		}
	}

	path := cmp.Or(o.DataPath, recordedData(o.Dir))
	if o.DataPath = path; path == "-" { // standard input will not be there next time
		o.DataPath = recordedData(o.Dir)
	}
	if t == nil {
		if path == "" {
			return nil, fmt.Errorf("%s does not record where its data are; say --data FILE", o.Dir)
		}
		s.Settings.Encoding = cmp.Or(o.Encoding, s.Settings.Encoding)
		if t, err = data.Read(path, s.Settings.ReadOptions()); err != nil {
			return nil, fmt.Errorf("%w (if the data have moved, say --data FILE)", err)
		}
	}
	saved, err := predict.Restore(f, o.Options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Dir, err)
	}
	quiet := o
	quiet.Notify, quiet.matchSize = nil, false
	task, err := newTask(t, s.Settings, quiet)
	if err != nil {
		return nil, err
	}
	if change := changedData(task.hashes(), s.Data); change != "" {
		return nil, fmt.Errorf("cannot resume %s: %s is not the data it was fitted on: %s", o.Dir, t.Source, change)
	}
	if !slices.Equal(saved.Inputs.Names(), task.model.Inputs.Names()) {
		return nil, fmt.Errorf("cannot resume %s: the columns of %s are in another order", o.Dir, t.Source)
	}
	if saved.Sample = task.model.Sample; s.Status == Unfinished {
		saved.HeldOut = nil
	}
	if err := task.adopt(saved); err != nil {
		return nil, err
	}
	r, err := newRun(task, o)
	if err != nil {
		return nil, err
	}
	if err := r.restore(f, s); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Dir, err)
	}
	if r.folder, r.saved = folder, time.Now(); r.Status != Unfinished {
		o.Notifyf("%s has finished; --epochs above %d trains it further", o.Dir, r.settings.Epochs)
	}
	return r.proceed(ctx)
}

// resolvesTo reports whether a new fit would end up with a run's settings. It need not take
// a setting as given: a batch is at most all rows, and a ResNet has one path.
func (s Settings) resolvesTo(run Settings, t *data.Table, o Options) bool {
	o.Notify = nil
	task, err := newTask(t, s, o)
	return err == nil && len(task.settings.conflicts(run)) == 0
}

// extend reopens a run for more epochs.
func (s *stored) extend(epochs int) error {
	if epochs < s.Settings.Epochs {
		return fmt.Errorf("--epochs is %d here and %d in the run, and can only grow", epochs, s.Settings.Epochs)
	}
	s.Settings.Epochs, s.Status, s.Stale = epochs, Unfinished, 0
	return s.Settings.Check()
}
