package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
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

// Trial is one model on one split.
type Trial struct {
	Scores     *predict.Scores `json:"scores"`
	Parameters int             `json:"parameters"`
	Seconds    float64         `json:"seconds"`
}

const defaultSplits = 5

func (c Contest) kinds() []string {
	if len(c.Models) == 0 {
		return model.Kinds
	}
	return c.Models
}

// Check is [Settings.Check] for each kind of model.
func (c Contest) Check(s Settings) error {
	for i, kind := range c.kinds() {
		if !slices.Contains(model.Kinds, kind) || slices.Index(c.kinds(), kind) != i {
			return predict.Refusef("--models takes each of sde, ode, resnet, shallow and linear once, not %q", kind)
		}
		if err := s.forKind(kind).Check(); err != nil {
			return err
		}
	}
	if s.MaxGrowth != nil { // the SDE sets the others' size, even if it is not fitted
		return cmp.Or(s.checkValues(), s.forKind(model.SDE).Check())
	}
	return s.checkValues()
}

// Compare fits every kind of model on the same splits, with the same seed, members
// and updates, and with about as many parameters as the SDE. With o.Dir it keeps each
// run there, and goes on where an earlier call stopped.
func Compare(ctx context.Context, t *data.Table, s Settings, c Contest, o Options) (*Comparison, error) {
	if err := c.Check(s); err != nil {
		return nil, err
	}
	c.Models = c.kinds()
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
		if err := cmp.Or(sameSettings(o.Dir, s), ComparisonFile.Check(o.Dir)); err != nil {
			return nil, err
		}
	}

	trials, total := make([][]Trial, len(c.Models)), len(c.Models)*len(splits)
	for i := range trials {
		trials[i] = make([]Trial, len(splits))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	SideBySide(total, o, func(job int, each Options) {
		kind, split := job/len(splits), job%len(splits)
		each.Resume, each.matchSize = true, true
		if o.Dir != "" {
			each.Dir = filepath.Join(o.Dir, fmt.Sprintf("%s-%d", c.Models[kind], split+1))
		}
		if job == 0 {
			each.Notify = o.Notify
		}
		var err error
		if trials[kind][split], err = splits[split].try(ctx, t, s, c.Models[kind], each); err != nil {
			cancel(err)
		}
	})
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	comparison := summariseTrials(c.Models, trials)
	comparison.Data = t.Source
	if o.Dir != "" {
		err = ComparisonFile.WriteJSON(o.Dir, comparison)
	}
	return comparison, err
}

// settingsFile records a comparison's settings in its folder.
var settingsFile = disk.NewOwn("comparison-settings.json", `^\{\s*"(target|state)": \[`)

func sameSettings(dir string, s Settings) error {
	var earlier Settings
	if settingsFile.ReadJSON(dir, &earlier) != nil {
		return settingsFile.WriteJSON(dir, s)
	}
	if conflicts := s.conflicts(earlier); len(conflicts) > 0 || s.Epochs != earlier.Epochs || len(earlier.conflicts(s)) > 0 {
		return fmt.Errorf("%s holds a comparison with other settings: %s", dir, cmp.Or(strings.Join(conflicts, "; "), "see "+settingsFile.Name))
	}
	return nil
}

// forKind drops the settings that a kind of model does not take.
func (s Settings) forKind(kind string) Settings {
	if s.Model = kind; kind != model.SDE {
		s.MaxGrowth = nil
	}
	if kind != model.ODE {
		s.Solver = ""
	}
	return s
}

// split is the rows to fit on and to test on.
type split struct{ training, test []int }

func (p split) try(ctx context.Context, t *data.Table, s Settings, kind string, o Options) (Trial, error) {
	if err := context.Cause(ctx); err != nil {
		return Trial{}, err
	}
	o.subset = predict.NewSubset(p.training)
	if s.MaxGrowth != nil && kind != model.SDE { // the cap changes the SDE's architecture
		sde, err := newTask(t, s.forKind(model.SDE), Options{subset: o.subset})
		if err != nil {
			return Trial{}, err
		}
		o.sdeParameters = sde.model.Parameters()
	}
	start := time.Now()
	fitted, err := Fit(ctx, t, s.forKind(kind), o)
	trial := Trial{Seconds: time.Since(start).Seconds()}
	if checkpoints.CheckRun(o.Dir) == nil && o.Dir != "" && (err == nil || errors.Is(err, context.Cause(ctx))) {
		var unsaved error
		trial.Seconds, unsaved = addSeconds(o.Dir, trial.Seconds, err == nil)
		err = cmp.Or(err, unsaved)
	}
	if err == nil {
		trial.Parameters = fitted.Parameters()
		trial.Scores, err = fitted.Evaluate(t.Select(p.test), predict.Request{})
	}
	return trial, err
}

var secondsFile = disk.NewOwn("seconds.json", `^\{\s*"seconds": \S+\s*"finished": `)

// addSeconds keeps a fit's time beside its run, over all calls until it has finished.
func addSeconds(dir string, seconds float64, finished bool) (float64, error) {
	var kept struct {
		Seconds  float64 `json:"seconds"`
		Finished bool    `json:"finished"`
	}
	if secondsFile.ReadJSON(dir, &kept) == nil && kept.Finished {
		return kept.Seconds, nil
	}
	kept.Seconds, kept.Finished = kept.Seconds+seconds, finished
	return kept.Seconds, secondsFile.WriteJSON(dir, kept)
}
