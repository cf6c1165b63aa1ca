package family

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"os"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/setting"
)

// Source is what a model knows of its training data, which is enough to find and recognise them.
type Source struct {
	// Paths are where the data may be.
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

// FindTraining returns a model's training data, and its rows in them. It takes the table, or else reads
// the path, or else looks where the model's run recorded them. It refuses data that have changed.
func FindTraining(ctx context.Context, m Model, t *data.Table, path string) (*data.Table, *Rows, error) {
	c := m.Shared()
	switch {
	case c.Source.Hashes == nil:
		return nil, nil, errors.New("this needs the run folder, as an export does not know its training data")
	case t != nil:
		rows, err := trainingRows(m, t)
		if err != nil && c.CellsAsStored && t.Path != "" { // its run may read another sheet, or times as labels
			return readTraining(ctx, m, t.Path)
		}
		return t, rows, err
	case path != "":
		return readTraining(ctx, m, path)
	}
	var changed error
	for _, path := range c.Source.Paths {
		if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			continue
		}
		t, rows, err := readTraining(ctx, m, path)
		if err == nil {
			return t, rows, nil
		}
		changed = cmp.Or(changed, err)
	}
	const needed = "this needs rows of the data that the model was fitted on"
	switch {
	case changed != nil:
		return nil, nil, setting.Errorf("%v (if the data are elsewhere, say {data FILE})", changed)
	case len(c.Source.Paths) == 0:
		return nil, nil, setting.Errorf(needed + ", and its run does not record where they are; say {data FILE}")
	}
	return nil, nil, setting.Errorf(needed+", and %s is gone; say {data FILE}", c.Source.Paths[0])
}

func readTraining(ctx context.Context, m Model, path string) (*data.Table, *Rows, error) {
	c := m.Shared()
	options := c.Source.Reading
	options.Missing = nil // they come with the model
	t, err := c.Options.Read(ctx, path, c.ReadOptions(options))
	if err != nil {
		return nil, nil, err
	}
	rows, err := trainingRows(m, t)
	return t, rows, err
}

func trainingRows(m Model, t *data.Table) (*Rows, error) {
	source := &m.Shared().Source
	rows, err := m.Labelled(source.Subset.Of(t))
	if err == nil {
		err = m.Hash(rows).check(source.Hashes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not the data that the model was fitted on: %w", t.Source, err)
	}
	return rows, nil
}
