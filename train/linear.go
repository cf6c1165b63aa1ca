package train

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

// linearDir, within a run folder, is the run of the linear SDE until that has finished.
const linearDir = "linear-start"

func (r *run) needsLinear() bool {
	return r.model.Series != nil && r.settings.Model != model.Linear && r.model.Linear == nil
}

// startFromLinear fits the linear SDE that a series model is scored beside, and starts from it.
func (r *run) startFromLinear(ctx context.Context) error {
	s := r.settings
	s.Model, s.Solver, s.MaxGrowth, s.Members, s.Decay = model.Linear, "", nil, 1, nil
	s.Epochs, s.Batch, s.Paths, s.Steps, s.Rate = 0, 0, 0, 0, 0
	o := Options{
		Options:   predict.Options{Engine: r.options.Engine, Threads: r.options.Threads},
		SaveEvery: r.options.SaveEvery, Progress: r.options.Progress, Resume: true,
		beside: r.options.beside, isStart: true,
	}
	if r.folder != nil {
		o.Dir = filepath.Join(r.folder.Dir, linearDir)
	}
	fitted, err := Fit(ctx, r.table, s, o)
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil {
		return fmt.Errorf("fitting the linear SDE: %w", err)
	}
	linear := fitted.Model
	r.model.Linear = linear
	for _, p := range linear.Layout.Parameters {
		if own, shared := r.model.Layout.Find(p.Name); shared {
			for _, weights := range r.model.Members {
				copy(own.In(weights), p.In(linear.Members[0]))
			}
		}
	}
	r.enlist()
	if err := r.save(); err != nil || r.folder == nil {
		return err
	}
	checkpoints.Discard(o.Dir)
	return nil
}
