package train

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/predict"
)

// baselineDir, within a run folder, is the run of the model's baseline until that has finished.
const baselineDir = "linear-start"

func (r *run) needsBaseline() bool { return r.Baseline != nil && r.model.Baseline == nil }

// startFromBaseline fits the simpler model that this one is scored beside, and takes over the weights that they share.
func (r *run) startFromBaseline(ctx context.Context) error {
	o := Options{
		Options:   predict.Options{Engine: r.options.Engine, Threads: r.options.Threads},
		Brief:     family.Brief{Subset: r.model.Source.Subset, ReadsLike: r.model.Core},
		SaveEvery: r.options.SaveEvery, Progress: r.options.Progress, Resume: true,
		beside: r.options.beside, isBaseline: true,
	}
	if r.folder != nil {
		o.Dir = filepath.Join(r.folder.Dir, baselineDir)
	}
	baseline, err := Fit(ctx, r.table, *r.Baseline, o)
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil {
		return fmt.Errorf("fitting the %s model to start from: %w", r.Baseline.Kind(), err)
	}
	r.model.Baseline = baseline.Own
	for _, p := range baseline.Layout.Parameters {
		if own, shared := r.model.Layout.Find(p.Name); shared {
			for _, weights := range r.model.Members {
				copy(own.In(weights), p.In(baseline.Members[0]))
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
