package predict

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
)

// Sample is the rows of a model's training data that its analysis and its report rest on.
type Sample struct {
	HeldOut *Rows
	// Spread is transitions from all over a series' data. A table model has none.
	Spread *Rows
	// Path is the data file that the rows were read from, if any.
	Path string
}

// ErrNoSample reports that a model's training data cannot be found.
var ErrNoSample = errors.New("this needs rows of the data that the model was fitted on")

// NewSample takes the sample from all training rows.
func (m *Model) NewSample(rows *Rows, path string) *Sample {
	s := &Sample{HeldOut: rows.InFolds(m.HoldOut(rows), sampleRows), Path: path}
	if m.Series != nil {
		s.Spread = rows.Thin(sampleRows)
	}
	return s
}

// UseData gives a loaded model its training data, for calls that need its [Sample]. It refuses any other table.
func (m *Model) UseData(t *data.Table) error {
	rows, err := m.TrainingRows(t)
	if err != nil {
		return err
	}
	m.sampleMutex.Lock()
	defer m.sampleMutex.Unlock()
	m.Sample = m.NewSample(rows, t.Path)
	return nil
}

// FindSample makes sure that the model has its [Sample]. Unless it has one, it reads the data
// at a path, or with "" where its run recorded them.
func (m *Model) FindSample(path string) error {
	m.sampleMutex.Lock()
	defer m.sampleMutex.Unlock()
	if m.Sample != nil && path == "" {
		return nil
	}
	t, rows, err := m.ReadTraining(path)
	if err == nil {
		m.Sample = m.NewSample(rows, t.Path)
	}
	return err
}

// loadSample reads the rows that a run folder keeps, if it keeps any and this user may read them.
func loadSample(dir string, o Options) *Sample {
	path := filepath.Join(dir, checkpoints.Sample)
	f, err := checkpoints.Read(path)
	if err == nil {
		return &Sample{HeldOut: readRows(f, "held_out."), Spread: readRows(f, "spread.")}
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		o.Notifyf("%v", err)
	}
	return nil
}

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
