package family

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/model"
)

// stored is the shared part of a model's entry. Its family's part goes into the same JSON object.
type stored struct {
	Info
	Members         int  `json:"members"`
	CustomDrift     bool `json:"custom_drift,omitempty"`
	CustomDiffusion bool `json:"custom_diffusion,omitempty"`
}

const baselinePrefix = "linear."

// Store puts a model in a checkpoint or an export.
func Store(m Model, f *checkpoints.File) error {
	f.Metadata["calculus"] = "Itô"
	if baseline := m.Shared().Baseline; baseline != nil {
		if err := store(baseline, f, baselinePrefix); err != nil {
			return err
		}
	}
	return store(m, f, "")
}

func tensorName(prefix string, member int, parameter string) string {
	return fmt.Sprint(prefix, "member", member, ".", parameter)
}

func store(m Model, f *checkpoints.File, prefix string) error {
	c := m.Shared()
	for member, weights := range c.Members {
		for _, p := range c.Layout.Parameters {
			tensor := checkpoints.Tensor{Shape: []int{p.Rows, p.Columns}, F32: p.In(weights)}
			f.Tensors[tensorName(prefix, member, p.Name)] = tensor
		}
	}
	custom := c.Options.Custom
	var entry map[string]json.RawMessage
	shared := stored{c.Info, len(c.Members), custom.Drift != nil, custom.Diffusion != nil}
	for _, part := range []any{shared, m.Stored()} {
		text, err := json.Marshal(part)
		if err = cmp.Or(err, json.Unmarshal(text, &entry)); err != nil {
			return err
		}
	}
	return f.SetJSON(prefix+"model", entry)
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

// Restore undoes [Store]. The file is a checkpoint of the run in dir, or with "" an export.
func (l List) Restore(f *checkpoints.File, dir string, o Options) (Model, error) {
	m, err := l.restore(f, "", o)
	if err != nil {
		return nil, err
	}
	c := m.Shared()
	var t training
	if f.JSON("training", &t) == nil { // an export has none
		c.Source = Source{Reading: t.Settings.Options, Seed: t.Settings.Seed, Subset: t.Subset, Hashes: t.Hashes}
		keptFittedStart := c.StartsFitted && c.Finished()
		c.Untrained = t.BestUpdate == 0 && !keptFittedStart
	}
	if dir != "" {
		c.Source.Paths = checkpoints.RecordedPlace(dir).Candidates(dir)
		c.Sample = loadSample(dir, o)
	}
	if f.Metadata[baselinePrefix+"model"] != "" {
		o.Custom = model.Custom{}
		c.Baseline, err = l.restore(f, baselinePrefix, o)
	}
	return m, err
}

// fromFormat1 fills in what format 1 does not state: it has two families, and reads cells as they are stored.
func (s *stored) fromFormat1(entry json.RawMessage) {
	var parts struct{ Series json.RawMessage }
	s.Family = "table"
	if json.Unmarshal(entry, &parts) == nil && parts.Series != nil {
		s.Family = "series"
	}
	s.CellsAsStored = true
}

func (l List) restore(f *checkpoints.File, prefix string, o Options) (Model, error) {
	var s stored
	if err := f.JSON(prefix+"model", &s); err != nil {
		return nil, err
	}
	entry := json.RawMessage(f.Metadata[prefix+"model"])
	if f.Version() == 1 {
		s.fromFormat1(entry)
	}
	at := slices.IndexFunc(l, func(f Family) bool { return f.Name() == s.Family })
	switch {
	case at < 0:
		return nil, fmt.Errorf("its model is of the unknown family %q", s.Family)
	case s.CustomDrift != (o.Custom.Drift != nil) || s.CustomDiffusion != (o.Custom.Diffusion != nil):
		return nil, errors.New("its model must be loaded by a Go program with the custom drift and " +
			"diffusion of training")
	case s.Members < 1 || len(s.Targets) == 0:
		return nil, errors.New("its model has no members or no targets")
	}
	c := &Core{Info: s.Info, Options: o}
	m, err := l[at].Open(c, entry)
	if err != nil {
		return nil, err
	}
	for member := range s.Members {
		weights := make([]float32, 0, c.Parameters())
		for _, p := range c.Layout.Parameters {
			values, err := f.Float32(tensorName(prefix, member, p.Name), p.Size())
			if err != nil {
				return nil, err
			}
			weights = append(weights, values...)
		}
		c.Members = append(c.Members, weights)
	}
	return m, nil
}

// Serve is [List.Restore] for a model that is to give results. It refuses one that has not been
// trained yet, and passes on any [Core.Caveat]. The name is that of the folder or the file.
func (l List) Serve(name string, f *checkpoints.File, dir string, o Options) (Model, error) {
	m, err := l.Restore(f, dir, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	switch c := m.Shared(); {
	case c.Untrained && !c.Finished():
		return nil, fmt.Errorf("%s has no trained weights yet; resume it first", name)
	case c.Caveat() != "":
		o.Notifyf("%s: %s", name, c.Caveat())
	}
	return m, nil
}
