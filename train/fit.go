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

// Options say where and how a fit runs. None of them changes its result, except
// that each engine rounds differently.
type Options struct {
	predict.Options
	// Dir is the run folder. Without one, nothing is saved.
	Dir string
	// Resume goes on with the run in Dir, if there is one. Otherwise Dir must be new or empty.
	Resume bool
	// DataPath is recorded, so that [Resume] can find the data again.
	DataPath string
	// Encoding, if set, replaces the recorded text encoding when [Resume] reads the data.
	Encoding string
	// SaveEvery is the time between checkpoints: 30 seconds by default.
	SaveEvery time.Duration
	// Progress, if set, is called several times a second.
	Progress func(Progress)

	matchSize, unscored bool
	tamper              func(*member)
}

// Progress says how far a job has come.
type Progress struct {
	Done, Total int
	Note        string
}

// Result is a fitted model with the story of its training.
type Result struct {
	*predict.Model
	// Settings are resolved: no default is left open.
	Settings Settings
	Status   Status
	History  []checkpoints.Record
	// BestUpdate is the update whose weights the model has.
	BestUpdate int
}

// Fit trains a model on a table or a series. If ctx ends first, Fit saves the run and
// returns the context's cause; a resume then gives the same bits as an unbroken run.
func Fit(ctx context.Context, t *data.Table, s Settings, o Options) (*Result, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if o.Dir != "" {
		vacant, err := checkpoints.Vacant(o.Dir)
		switch {
		case err != nil:
			return nil, err
		case !vacant && o.Resume:
			return resume(ctx, t, s, o)
		case !vacant:
			return nil, occupied(o.Dir)
		}
	}
	task, err := newTask(t, s, o)
	if err != nil {
		return nil, err
	}
	// It takes about a second, and there is nothing to save until it has ended.
	if err := task.startFromLinear(context.WithoutCancel(ctx), t, o); err != nil {
		return nil, err
	}
	r, err := newRun(task, o)
	if err != nil {
		return nil, err
	}
	if o.Dir != "" {
		if r.folder, err = checkpoints.Lock(o.Dir); err != nil {
			return nil, err
		}
		defer r.folder.Unlock()
		if vacant, err := checkpoints.Vacant(o.Dir); !vacant { // another writer came and went meanwhile
			return nil, cmp.Or(err, occupied(o.Dir))
		}
	}
	if err := r.save(); err != nil {
		return nil, err
	}
	return r.proceed(ctx)
}

func occupied(dir string) error {
	return fmt.Errorf("%s is not empty; choose another --out, or add --resume to go on with the run in it", dir)
}

func (r *run) proceed(ctx context.Context) (*Result, error) {
	if r.folder != nil {
		if err := r.describe(); err != nil {
			return nil, err
		}
	}
	var err error
	if r.Status == Unfinished {
		err = r.train(ctx)
	} else {
		err = r.folder.WriteMetrics(r.History)
	}
	if err != nil {
		return nil, err
	}
	return &Result{r.model, r.settings, r.Status, r.History, r.BestUpdate}, nil
}

// Resume goes on with the run in o.Dir, up to the given epochs in all, or to its own if
// that is 0. With a nil table, it reads o.DataPath or else the file that the run recorded.
func Resume(ctx context.Context, t *data.Table, epochs int, o Options) (*Result, error) {
	if epochs < 0 {
		return nil, settingError("--epochs must be above 0")
	}
	return resume(ctx, t, Settings{Epochs: epochs}, o)
}

func resume(ctx context.Context, t *data.Table, asked Settings, o Options) (*Result, error) {
	if _, _, err := checkpoints.Load(o.Dir); err != nil { // before the lock leaves a file in a foreign folder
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
	if conflicts := asked.conflicts(s.Settings); len(conflicts) > 0 && !o.matchSize {
		return nil, fmt.Errorf("cannot resume %s: %s", o.Dir, strings.Join(conflicts, "; "))
	}
	if asked.Epochs != 0 && asked.Epochs != s.Settings.Epochs {
		if err := s.extend(asked.Epochs); err != nil {
			return nil, fmt.Errorf("cannot resume %s: %w", o.Dir, err)
		}
	}

	if o.DataPath = cmp.Or(o.DataPath, recordedData(o.Dir)); t == nil {
		if o.DataPath == "" {
			return nil, fmt.Errorf("%s does not record where its data are; say --data FILE", o.Dir)
		}
		s.Settings.Encoding = cmp.Or(o.Encoding, s.Settings.Encoding)
		if t, err = data.Read(o.DataPath, s.Settings.ReadOptions()); err != nil {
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
	if saved.Sample, task.model = task.model.Sample, saved; s.Status == Unfinished {
		saved.HeldOut = nil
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

// extend reopens a run for more epochs.
func (s *stored) extend(epochs int) error {
	if epochs < s.Settings.Epochs {
		return fmt.Errorf("--epochs is %d here and %d in the run, and can only grow", epochs, s.Settings.Epochs)
	}
	s.Settings.Epochs, s.Status, s.Stale = epochs, Unfinished, 0
	return s.Settings.Check()
}

// Load opens a run folder with the story of its training.
func Load(dir string, o predict.Options) (*Result, error) {
	m, err := predict.Load(dir, o)
	if err != nil {
		return nil, err
	}
	_, s, err := loadStored(dir, predict.Options{})
	if err != nil {
		return nil, err
	}
	return &Result{m, s.Settings, s.Status, s.History, s.BestUpdate}, nil
}
