package predict

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/model"
)

type stored struct {
	Info
	Members         int  `json:"members"`
	CustomDrift     bool `json:"custom_drift,omitempty"`
	CustomDiffusion bool `json:"custom_diffusion,omitempty"`
}

const linearPrefix = "linear."

// Store puts the model in a checkpoint or an export.
func (m *Model) Store(f *checkpoints.File) error {
	if m.Linear != nil {
		if err := m.Linear.store(f, linearPrefix); err != nil {
			return err
		}
	}
	return m.store(f, "")
}

func tensorName(prefix string, member int, parameter string) string {
	return fmt.Sprint(prefix, "member", member, ".", parameter)
}

func (m *Model) store(f *checkpoints.File, prefix string) error {
	for member, weights := range m.Members {
		for _, p := range m.Layout.Parameters {
			f.Tensors[tensorName(prefix, member, p.Name)] = checkpoints.Tensor{Shape: []int{p.Rows, p.Columns}, F32: p.In(weights)}
		}
	}
	f.Metadata["calculus"] = "Itô"
	return f.SetJSON(prefix+"model", stored{m.Info, len(m.Members), m.Spec.Custom.Drift != nil, m.Spec.Custom.Diffusion != nil})
}

// Restore undoes [Model.Store].
func Restore(f *checkpoints.File, o Options) (*Model, error) {
	m, err := restore(f, "", o)
	if err == nil && f.Metadata[linearPrefix+"model"] != "" {
		o.Custom = model.Custom{}
		m.Linear, err = restore(f, linearPrefix, o)
	}
	var t training
	if err == nil && f.JSON("training", &t) == nil { // an export has none
		m.Source = Source{Reading: t.Settings.Options, Seed: t.Settings.Seed, Subset: t.Subset, Hashes: t.Hashes}
	}
	return m, err
}

func restore(f *checkpoints.File, prefix string, o Options) (*Model, error) {
	var s stored
	if err := f.JSON(prefix+"model", &s); err != nil {
		return nil, err
	}
	if s.CustomDrift != (o.Custom.Drift != nil) || s.CustomDiffusion != (o.Custom.Diffusion != nil) {
		return nil, errors.New("its model must be loaded by a Go program with the same custom drift and diffusion as in training")
	}
	s.CellsAsStored = s.CellsAsStored || f.Version() == 1
	if s.Members < 1 || len(s.Targets) == 0 {
		return nil, errors.New("its model has no members or no targets")
	}
	m, err := New(s.Info, o)
	for member := 0; member < s.Members && err == nil; member++ {
		var weights []float32
		for _, p := range m.Layout.Parameters {
			values, missing := f.Float32(tensorName(prefix, member, p.Name), p.Size())
			weights, err = append(weights, values...), cmp.Or(err, missing)
		}
		m.Members = append(m.Members, weights)
	}
	return m, err
}

// Load opens a run folder, or a safetensors export.
func Load(run string, o Options) (*Model, error) {
	if info, err := os.Stat(run); err == nil && !info.IsDir() {
		f, err := checkpoints.Read(run)
		if err != nil {
			return nil, fmt.Errorf("not a run folder or an export: %w", err)
		}
		return restoreResult(run, f, o)
	}
	f, err := checkpoints.Load(run, o.Notifyf)
	if err != nil {
		return nil, err
	}
	return RestoreRun(run, f, o)
}

// training is what a model needs of the entry that package train writes.
type training struct {
	BestUpdate int `json:"best_update"`
	Settings   struct {
		data.Options
		Seed int `json:"seed"`
	} `json:"settings"`
	Hashes Hashes `json:"data_hashes"`
	Subset Subset `json:"data_rows"`
}

// restoreResult is [Restore] for a model that is to be used, and so must have been trained.
func restoreResult(run string, f *checkpoints.File, o Options) (*Model, error) {
	m, err := Restore(f, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", run, err)
	}
	var t training
	untrained := f.JSON("training", &t) == nil && t.BestUpdate == 0
	switch {
	case untrained && !m.Finished():
		return nil, fmt.Errorf("%s has no trained weights yet; nsde resume trains it", run)
	case untrained && m.Series == nil:
		o.Notifyf("%s has its starting weights, as its training never improved on them; fit it again", run)
	case !m.Finished():
		o.Notifyf("%s: %s; nsde resume goes on with its run", run, UnfinishedNotice)
	}
	return m, nil
}

// UnfinishedNotice goes with a model for which [Model.Finished] is false.
const UnfinishedNotice = "the model has not finished training, so its predictions are provisional and its intervals are not calibrated"

// RestoreRun is [Load] for a run folder whose checkpoint is already read.
func RestoreRun(run string, f *checkpoints.File, o Options) (*Model, error) {
	m, err := restoreResult(run, f, o)
	if err != nil {
		return nil, err
	}
	m.Source.Dir = run
	m.Source.Paths = checkpoints.RecordedPlace(run).Candidates(run)
	m.Sample = loadSample(run, o)
	return m, nil
}
