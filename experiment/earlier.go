package experiment

import (
	"context"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// openRun opens a run as it stands, or returns nil if it has nothing to lose.
func openRun(dir string, o train.Options) family.Model {
	f, err := checkpoints.Load(dir, func(string, ...any) {})
	if err != nil {
		return nil
	}
	m, err := predict.Families.Restore(f, "", predict.Options{Custom: o.Custom})
	if err != nil {
		return nil
	}
	return m
}

// earlierReading finds how the first of some runs reads the table. Further runs must read it
// alike, or their scores would be on another scale: see [family.Info.CellsAsStored].
func earlierReading(
	ctx context.Context, t *data.Table, o train.Options, dirs []string,
) (*data.Table, *family.Core, error) {
	for _, dir := range dirs {
		m := openRun(dir, o)
		if m == nil {
			continue
		}
		core := m.Shared()
		if !core.CellsAsStored || t.Path == "" {
			return t, core, nil
		}
		t, err := o.Read(ctx, t.Path, core.ReadOptions(t.Options))
		return t, core, err
	}
	return t, nil, nil
}
