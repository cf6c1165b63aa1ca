package predict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"os"
	"slices"

	"github.com/nsde/nsde/data"
)

// Source is what a model knows of its training data, which is enough to find and recognise them.
type Source struct {
	// Dir is the run folder, if any, and Paths are where its data may be.
	Dir   string
	Paths []string
	// Reading is how the file was read.
	Reading data.Options
	Seed    int
	// Subset is set for a model of only some of the file's rows, as in a comparison.
	Subset Subset
	Hashes Hashes
}

// Subset has a bit for each row of a file, from the last byte's lowest on.
type Subset []byte

// NewSubset marks the given rows.
func NewSubset(rows []int) Subset {
	var bits big.Int
	for _, row := range slices.Backward(rows) {
		bits.SetBit(&bits, row, 1)
	}
	return bits.Bytes()
}

// Of selects the rows of a table. Without any mark it is the whole table.
func (s Subset) Of(t *data.Table) *data.Table {
	if s == nil {
		return t
	}
	var rows []int
	bits := new(big.Int).SetBytes(s)
	for row := range t.Rows {
		if bits.Bit(row) == 1 {
			rows = append(rows, row)
		}
	}
	return t.Select(rows)
}

// ReadOptions adds to the options for a file what the model needs: its codes for a missing cell, and its labels as written.
func (info *Info) ReadOptions(o data.Options) data.Options {
	o.Verbatim = slices.Concat(o.Verbatim, info.Verbatim())
	o.FittedMissing = info.Missing
	o.FirstSheet = info.CellsAsStored
	return o
}

// TrainingRows finds the rows that the model was fitted on, and refuses a table that has others.
func (m *Model) TrainingRows(t *data.Table) (*Rows, error) {
	if m.Source.Hashes == nil {
		return nil, errors.New("this needs the run folder, as an export does not know its training data")
	}
	rows, _, err := m.Labelled(m.Source.Subset.Of(t))
	if err == nil {
		err = m.Hash(rows).check(m.Source.Hashes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not the data that the model was fitted on: %w", t.Source, err)
	}
	return rows, nil
}

// ReadTraining reads the model's training data from a path, or with "" from where its run recorded them.
func (m *Model) ReadTraining(path string) (*data.Table, *Rows, error) {
	if path != "" {
		return m.readTraining(path)
	}
	var changed error
	for _, path := range m.Source.Paths {
		if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			continue
		}
		t, rows, err := m.readTraining(path)
		if err == nil {
			return t, rows, nil
		}
		changed = cmp.Or(changed, err)
	}
	switch {
	case changed != nil:
		return nil, nil, fmt.Errorf("%w (if the data are elsewhere, say --data FILE)", changed)
	case m.Source.Hashes == nil:
		return nil, nil, fmt.Errorf("%w, so it needs the run folder", ErrNoSample)
	case len(m.Source.Paths) == 0:
		return nil, nil, fmt.Errorf("%w, and %s does not record where they are; say --data FILE", ErrNoSample, m.Source.Dir)
	}
	return nil, nil, fmt.Errorf("%w, and %s is gone; say --data FILE", ErrNoSample, m.Source.Paths[0])
}

func (m *Model) readTraining(path string) (*data.Table, *Rows, error) {
	options := m.Source.Reading
	options.Missing = nil // they come with the model
	t, err := m.Options.Read(path, m.ReadOptions(options))
	if err != nil {
		return nil, nil, err
	}
	rows, err := m.TrainingRows(t)
	return t, rows, err
}

// Read is [data.Read], with progress.
func (o Options) Read(path string, reading data.Options) (*data.Table, error) {
	reader, err := o.Open(path, reading)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Next(math.MaxInt)
}

// Open is [data.Open], with progress.
func (o Options) Open(path string, reading data.Options) (*data.Reader, error) {
	phase := "reading " + path
	o.Begin(phase)
	reader, err := data.Open(path, reading)
	if err == nil && o.Working != nil {
		reader.Progress = func(rows int) { o.Working(Progress{Phase: phase, Note: fmt.Sprint(rows, " rows")}) }
	}
	return reader, err
}
