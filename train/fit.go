// Package train fits models, and resumes runs.
package train

import (
	"cmp"
	"context"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
)

type (
	// Settings say what to fit and how: the Target or the State, and any of the flags of nsde fit.
	Settings = family.Settings
	// Progress says how far a job has come.
	Progress = family.Progress
)

// Check refuses settings that are wrong whatever the data, with a [setting.Error].
func Check(s Settings) error {
	_, err := predict.Families.For(s, model.Custom{})
	return err
}

// Options say where and how a fit runs. Apart from Brief and Custom, none of them changes
// its result, except that each engine rounds differently.
type Options struct {
	predict.Options
	// Dir is the run folder. Without one, nothing is saved.
	Dir string
	// Resume goes on with the run in Dir, if there is one. Otherwise Dir must be new or empty.
	Resume bool
	// DataPath is recorded, so that the data can be found again. It defaults to the file that the table came from.
	DataPath string
	// KeepRows stores the model's sample in Dir, for its owner alone, so that analyses do not need the data.
	KeepRows bool
	// Encoding, if set, replaces the recorded text encoding when [Resume] reads the data.
	Encoding string
	// SaveEvery is the time between checkpoints: 30 seconds by default.
	SaveEvery time.Duration
	// Progress, if set, is called several times a second during training.
	Progress func(Progress)

	// Brief is for fits that are to be compared with others.
	Brief family.Brief

	// threadsNow lets the last fits of many take over the threads of those that have ended.
	threadsNow func() int
	// beside is the number of fits that share the memory.
	beside int
	tamper func(*member)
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
func Fit(ctx context.Context, table *data.Table, s Settings, o Options) (*Result, error) {
	if _, err := predict.Families.For(s, o.Custom); err != nil {
		return nil, err
	}
	if o.Dir != "" {
		vacant, err := checkpoints.Vacant(o.Dir)
		switch {
		case err != nil:
			return nil, err
		case !vacant && o.Resume:
			return resume(ctx, table, s, o)
		case !vacant:
			return nil, occupied(o.Dir)
		}
	}
	o.Begin("preparing the fit")
	task, err := newTask(table, s, o)
	if err != nil {
		return nil, err
	}
	r, err := newRun(ctx, task, o)
	if err != nil {
		return nil, err
	}
	if o.Dir != "" {
		if r.folder, err = checkpoints.Lock(o.Dir, o.Notifyf); err != nil {
			return nil, err
		}
		defer r.folder.Unlock()
		if vacant, err := checkpoints.Vacant(o.Dir); !vacant { // another writer came and went meanwhile
			return nil, cmp.Or(err, occupied(o.Dir))
		}
	}
	if err := r.open(); err != nil {
		return nil, err
	}
	return r.proceed(ctx)
}

// open writes a new run's folder. The checkpoint comes first, as it makes the folder a run's.
func (r *run) open() error {
	if r.folder == nil {
		return nil
	}
	defer disk.Hold()()
	if err := r.save(); err != nil {
		return err
	}
	return r.describe()
}

func occupied(dir string) error {
	return setting.Errorf("%s is not empty; choose another {out}, or add {resume} to go on with the run in it", dir)
}

func (r *run) proceed(ctx context.Context) (*Result, error) {
	if r.Search != nil {
		if err := r.search(ctx); err != nil {
			return nil, err
		}
	}
	if r.Status == Unfinished {
		if err := r.train(ctx); err != nil {
			return nil, err
		}
	}
	return &Result{r.model, r.settings, r.Status, r.History, r.BestUpdate}, nil
}
