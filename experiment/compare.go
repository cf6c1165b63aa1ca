// Package experiment runs many fits: comparisons of kinds of model, and sweeps over settings, here or on Slurm.
package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/train"
)

// Contest says which kinds of model to compare, and on which splits.
type Contest struct {
	// Models defaults to all kinds.
	Models []string
	// Splits lists each split's test rows. It defaults to 5 disjoint tenths at random, or
	// for a series to 5 sets of whole series or 5 last stretches of time.
	Splits [][]int
	// First, if above 0, keeps that many splits.
	First int
}

// trial is one model on one split.
type trial struct {
	scores     *predict.Scores
	parameters int
	seconds    float64
}

// The files of a comparison: its settings, which mark the folder as a comparison's, and beside each run its time.
var (
	settingsFile = disk.NewOwn("comparison-settings.json", `^\{\s*"(target|state)": \[`)
	secondsFile  = disk.NewOwn("seconds.json", `^\{\s*"seconds": \S+\s*"finished": `)
)

func (c Contest) kinds() []string {
	if len(c.Models) == 0 {
		return model.Kinds
	}
	return c.Models
}

// Check is [train.Check] for each kind of model.
func (c Contest) Check(s train.Settings) error {
	for i, kind := range c.kinds() {
		if !slices.Contains(model.Kinds, kind) || slices.Index(c.kinds(), kind) != i {
			return setting.Refusef("{models} takes each of %s once, not %q", strings.Join(model.Kinds, ", "), kind)
		}
		if err := train.Check(forKind(s, kind)); err != nil {
			return err
		}
	}
	if s.MaxGrowth != nil { // the SDE sets the others' size, even if it is not fitted
		return cmp.Or(s.CheckValues(), train.Check(forKind(s, model.SDE)))
	}
	return s.CheckValues()
}

// Compare fits every kind of model on the same splits, with the same seed, members
// and updates, and with about as many parameters as the SDE. With o.Dir it keeps each
// run there, and goes on where an earlier call stopped.
func Compare(ctx context.Context, t *data.Table, s train.Settings, c Contest, o train.Options) (*Comparison, error) {
	if err := c.Check(s); err != nil {
		return nil, err
	}
	if o.Dir != "" {
		var err error
		if t, o.Brief.ReadsLike, err = earlierReading(ctx, t, o, runsIn(o.Dir)); err != nil {
			return nil, err
		}
	}
	splits, err := c.split(t, s)
	if err != nil {
		return nil, err
	}
	if o.Dir != "" {
		folder, err := checkpoints.Claim(o.Dir, settingsFile.In(o.Dir), o.Notifyf)
		if err != nil {
			return nil, err
		}
		defer folder.Unlock()
		if err := cmp.Or(sameSettings(s, o), comparisonFile.Check(o.Dir)); err != nil {
			return nil, err
		}
	}
	trials, err := runTrials(ctx, t, s, c.kinds(), splits, o)
	if err != nil {
		return nil, err
	}
	comparison := summariseTrials(c.kinds(), trials)
	comparison.Data = t.Source
	if o.Dir != "" {
		err = comparisonFile.WriteJSON(o.Dir, comparison)
	}
	return comparison, err
}

// runsIn lists the folders in which a comparison may have runs.
func runsIn(dir string) (dirs []string) {
	if !settingsFile.In(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // locking it names any fault
	for _, entry := range entries {
		kind, _, _ := strings.Cut(entry.Name(), "-")
		if slices.Contains(model.Kinds, kind) {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	return dirs
}

// runTrials gives the trials by kind, then by split. The first failure ends them all.
func runTrials(
	ctx context.Context, t *data.Table, s train.Settings, kinds []string, splits []family.Split, o train.Options,
) ([][]trial, error) {
	trials := make([]trial, len(kinds)*len(splits))
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	train.SideBySide(len(trials), o, func(job int, own train.Options) {
		kind, split := kinds[job/len(splits)], job%len(splits)
		own.Resume = true
		if o.Dir != "" {
			own.Dir = filepath.Join(o.Dir, fmt.Sprintf("%s-%d", kind, split+1))
		}
		if job == 0 {
			own.Notify = o.Notify
		}
		var err error
		if trials[job], err = try(ctx, t, s, kind, splits[split], own); err != nil {
			cancel(err)
		}
	})
	return slices.Collect(slices.Chunk(trials, len(splits))), context.Cause(ctx)
}

func sameSettings(s train.Settings, o train.Options) error {
	var earlier train.Settings
	if settingsFile.ReadJSON(o.Dir, &earlier) != nil {
		return settingsFile.WriteJSON(o.Dir, s)
	}
	conflicts := s.Conflicts(earlier, o.Spelling)
	if len(conflicts) > 0 || s.Epochs != earlier.Epochs || len(earlier.Conflicts(s, nil)) > 0 {
		which := cmp.Or(strings.Join(conflicts, "; "), "see "+settingsFile.Name)
		return fmt.Errorf("%s holds a comparison with other settings: %s", o.Dir, which)
	}
	return nil
}

// forKind drops the settings that a kind of model does not take.
func forKind(s train.Settings, kind string) train.Settings {
	s.Model = kind
	if kind != model.SDE {
		s.MaxGrowth = nil
	}
	if kind != model.ODE {
		s.Solver = ""
	}
	return s
}

// customFor drops the custom graphs that a kind of model does not take.
func customFor(custom model.Custom, kind string) model.Custom {
	switch kind {
	case model.SDE:
		return custom
	case model.ODE, model.ResNet:
		return model.Custom{Drift: custom.Drift}
	}
	return model.Custom{}
}

// sdeParameters counts those of the SDE that the baselines are matched with.
func sdeParameters(t *data.Table, s train.Settings, o train.Options) (int, error) {
	s = forKind(s, model.SDE)
	s.Members, s.Paths = 1, 0
	sde, _, _, err := predict.Families.Design(t, s, o.Brief, predict.Options{})
	if err != nil {
		return 0, err
	}
	return sde.Shared().Parameters(), nil
}

func try(
	ctx context.Context, t *data.Table, s train.Settings, kind string, split family.Split, o train.Options,
) (_ trial, err error) {
	if err := context.Cause(ctx); err != nil {
		return trial{}, err
	}
	o.Brief.Subset = family.NewSubset(split.Training)
	o.Custom = customFor(o.Custom, kind)
	if kind != model.SDE && kind != model.Linear {
		if o.Brief.Parameters, err = sdeParameters(t, s, o); err != nil {
			return trial{}, err
		}
	}
	start := time.Now()
	fitted, err := train.Fit(ctx, t, forKind(s, kind), o)
	seconds := time.Since(start).Seconds()
	if o.Dir != "" && checkpoints.CheckRun(o.Dir) == nil && (err == nil || errors.Is(err, context.Cause(ctx))) {
		var unsaved error
		seconds, unsaved = addSeconds(o.Dir, seconds, err == nil)
		err = cmp.Or(err, unsaved)
	}
	if err != nil {
		return trial{}, err
	}
	scores, err := fitted.EvaluateContext(ctx, t.Select(split.Test), predict.Request{})
	return trial{scores, fitted.Parameters(), seconds}, err
}

// addSeconds keeps a fit's time beside its run, over all calls until it has finished.
func addSeconds(dir string, seconds float64, finished bool) (float64, error) {
	var kept struct {
		Seconds  float64 `json:"seconds"`
		Finished bool    `json:"finished"`
	}
	if secondsFile.ReadJSON(dir, &kept) == nil && kept.Finished {
		return kept.Seconds, nil
	}
	kept.Seconds += seconds
	kept.Finished = finished
	return kept.Seconds, secondsFile.WriteJSON(dir, kept)
}
