package train

import (
	"cmp"
	"context"
	"fmt"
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

	// A baseline in a comparison takes the width that gives it the SDE's parameters.
	matchSize     bool
	sdeParameters int
	// threadsNow lets the last fits of many take over the threads of those that have ended.
	threadsNow func() int
	unscored   bool
	tamper     func(*member)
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
	// Only an explicit resume writes a finished run's sample again, which the user may have removed.
	if r.folder != nil && (r.Status == Unfinished || !r.options.Resume) {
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
