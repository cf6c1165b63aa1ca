package train

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
)

// stored is the training entry of a checkpoint's metadata. It holds nothing that
// depends on time, threads or paths, so equal runs have equal checkpoints.
type stored struct {
	progress
	Settings Settings      `json:"settings"`
	Members  []position    `json:"members"`
	Hashes   family.Hashes `json:"data_hashes"`
	Subset   family.Subset `json:"data_rows,omitempty"`
}

// config is config.toml.
type config struct {
	checkpoints.DataPlace
	Settings
}

func optimiserTensor(member int, name string) string {
	return fmt.Sprint("training", member, ".", name)
}

// stateOf names what a checkpoint holds of a member's training.
func (r *run) stateOf(m *member) map[string][]float32 {
	state := m.state()
	if r.Trainee != nil { // the finished model has other weights
		state[bestWeights] = r.best[m.index]
	}
	return state
}

const bestWeights = "best"

func (r *run) save() error {
	r.saved = time.Now()
	if r.folder == nil {
		return nil
	}
	defer disk.Hold()()
	f := checkpoints.NewFile()
	source := r.model.Source
	s := stored{progress: r.progress, Settings: r.settings, Hashes: source.Hashes, Subset: source.Subset}
	for i, m := range r.members {
		s.Members = append(s.Members, m.position)
		for name, values := range r.stateOf(m) {
			f.Tensors[optimiserTensor(i, name)] = checkpoints.Tensor{Shape: []int{len(values)}, F32: values}
		}
	}
	if err := cmp.Or(family.Store(r.model.Own, f), f.SetJSON("training", s)); err != nil {
		return err
	}
	if err := r.folder.Save(f); err != nil {
		return err
	}
	return r.folder.WriteMetrics(r.History)
}

// describe writes the files that do not change during training.
func (r *run) describe() error {
	place := checkpoints.RecordedPlace(r.folder.Dir)
	if path := cmp.Or(r.options.DataPath, r.model.Sample.Path); path != "" && path != "-" {
		place = checkpoints.PlaceOf(path, r.folder.Dir)
	}
	settings, err := toml.Marshal(config{place, r.settings})
	if err != nil {
		return err
	}
	if err := r.folder.WriteConfig(settings); err != nil || !r.options.KeepRows {
		return err
	}
	return r.folder.WriteSample(r.model.Sample.File())
}

func storedIn(dir string, f *checkpoints.File) (*stored, error) {
	s := new(stored)
	if err := f.JSON("training", s); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return s, nil
}

// restore puts the run where a checkpoint left it.
func (r *run) restore(ctx context.Context, f *checkpoints.File, s *stored) (err error) {
	if len(s.Members) != len(r.members) {
		return fmt.Errorf("it has %d members, not %d", len(s.Members), len(r.members))
	}
	r.progress = s.progress
	for i, m := range r.members {
		m.position = s.Members[i]
		m.Failing %= maxFailures
		for name, values := range r.stateOf(m) {
			if name == bestWeights && f.Version() == 1 { // they are the model's
				continue
			}
			saved, err := f.Float32(optimiserTensor(i, name), len(values))
			if err != nil {
				return err
			}
			copy(values, saved)
		}
	}
	if f.Version() == 1 && r.Trainee != nil && len(r.History) > 0 { // it had another loss, on other rows
		r.Best, err = r.meanHeldOutLoss(ctx, func(m *member) []float32 { return r.best[m.index] })
	}
	return err
}

// Load opens a run folder with the story of its training.
func Load(dir string, o predict.Options) (*Result, error) {
	f, err := checkpoints.Load(dir, o.Notifyf)
	if err != nil {
		return nil, err
	}
	s, err := storedIn(dir, f)
	if err != nil {
		return nil, err
	}
	own, err := predict.Families.Serve(dir, f, dir, o)
	if err != nil {
		return nil, err
	}
	return &Result{modelOf(own), s.Settings, s.Status, s.History, s.BestUpdate}, nil
}
