package family

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
)

// Sample is the rows of a model's training data that its analysis and its report rest on.
type Sample struct {
	HeldOut *Rows
	// Overview has rows from all over the data, if the family needs them.
	Overview *Rows
	// Path is the data file that the rows were read from, if any.
	Path string
}

// FindSample makes sure that a model has its [Sample]. Given a table or a path it takes the rows from
// there. Otherwise, unless it has them, it reads the data where its run recorded them.
func FindSample(ctx context.Context, m Model, t *data.Table, path string) error {
	c := m.Shared()
	c.sampleMutex.Lock()
	defer c.sampleMutex.Unlock()
	if c.Sample != nil && t == nil && path == "" {
		return nil
	}
	t, rows, err := FindTraining(ctx, m, t, path)
	if err != nil {
		return err
	}
	c.Sample = m.NewSample(rows)
	c.Sample.Path = t.Path
	return nil
}

// The prefixes of a sample's tensors.
const (
	heldOutPrefix  = "held_out."
	overviewPrefix = "spread."
)

// loadSample reads the rows that a run folder keeps, if it keeps any and this user may read them.
func loadSample(dir string, o Options) *Sample {
	f, err := checkpoints.Read(filepath.Join(dir, checkpoints.Sample))
	if err == nil {
		return &Sample{HeldOut: readRows(f, heldOutPrefix), Overview: readRows(f, overviewPrefix)}
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		o.Notifyf("%v", err)
	}
	return nil
}

// File returns the sample as a safetensors file. A tensor has a row for each column of the data.
func (s *Sample) File() *checkpoints.File {
	f := checkpoints.NewFile()
	for prefix, r := range map[string]*Rows{heldOutPrefix: s.HeldOut, overviewPrefix: s.Overview} {
		if r == nil {
			continue
		}
		parts := map[string]data.Codes{"inputs": r.Inputs, "targets": r.Targets, "line": {r.Line}, "fold": {r.Fold}}
		maps.Copy(parts, r.Own)
		for name, codes := range parts {
			if values := slices.Concat(codes...); len(values) > 0 {
				f.Tensors[prefix+name] = checkpoints.Tensor{Shape: []int{len(codes), r.Len()}, F64: values}
			}
		}
	}
	return f
}

func readRows(f *checkpoints.File, prefix string) *Rows {
	r := &Rows{Line: f.Tensors[prefix+"line"].F64, Own: map[string]data.Codes{}, source: checkpoints.Sample}
	if r.Len() == 0 {
		return nil
	}
	for name, tensor := range f.Tensors {
		codes := data.Codes(slices.Collect(slices.Chunk(tensor.F64, r.Len())))
		switch name, ours := strings.CutPrefix(name, prefix); {
		case !ours || name == "line":
		case name == "inputs":
			r.Inputs = codes
		case name == "targets":
			r.Targets = codes
		case name == "fold":
			r.Fold = tensor.F64
		default:
			r.Own[name] = codes
		}
	}
	return r
}
