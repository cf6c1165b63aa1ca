package predict

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/model"
)

// Sample is the little of its data that a run keeps, for analysis and reports.
type Sample struct {
	HeldOut *Rows
	// Spread is transitions from all over a series' data. A table model has none.
	Spread *Rows
}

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
		return Restore(f, o)
	}
	f, err := checkpoints.Load(run, o.Notifyf)
	if err != nil {
		return nil, err
	}
	return RestoreRun(run, f, o)
}

// RestoreRun is [Load] for a run folder whose checkpoint is already read.
func RestoreRun(run string, f *checkpoints.File, o Options) (*Model, error) {
	m, err := Restore(f, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", run, err)
	}
	if m.HeldOut == nil {
		o.Notifyf("%s has not finished training, so its intervals are not calibrated; nsde resume goes on with it", run)
	}
	if f, err = checkpoints.Read(filepath.Join(run, checkpoints.Sample)); err == nil {
		m.Sample = &Sample{readRows(f, "held_out."), readRows(f, "spread.")}
	} else if !errors.Is(err, fs.ErrNotExist) {
		o.Notifyf("%v", err)
	}
	return m, nil
}

// ErrNoSample reports that a model has no [Sample].
var ErrNoSample = errors.New("this needs a run folder with its " + checkpoints.Sample + "; if that was removed, nsde resume writes it again")

// File returns the sample as a safetensors file. A matrix has a row per column of the data.
func (s *Sample) File() *checkpoints.File {
	f := checkpoints.NewFile()
	for prefix, r := range map[string]*Rows{"held_out.": s.HeldOut, "spread.": s.Spread} {
		if r == nil {
			continue
		}
		for name, codes := range r.matrices() {
			if len(*codes) > 0 {
				f.Tensors[prefix+name] = checkpoints.Tensor{Shape: []int{len(*codes), r.Len()}, F64: slices.Concat(*codes...)}
			}
		}
		for name, vector := range r.vectors() {
			if *vector != nil {
				f.Tensors[prefix+name] = checkpoints.Tensor{Shape: []int{r.Len()}, F64: *vector}
			}
		}
	}
	return f
}

func readRows(f *checkpoints.File, prefix string) *Rows {
	r := &Rows{source: checkpoints.Sample}
	for name, vector := range r.vectors() {
		*vector = f.Tensors[prefix+name].F64
	}
	if r.Len() == 0 {
		return nil
	}
	for name, codes := range r.matrices() {
		*codes = data.Codes(slices.Collect(slices.Chunk(f.Tensors[prefix+name].F64, r.Len())))
	}
	return r
}
