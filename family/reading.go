package family

import (
	"slices"

	"github.com/nsde/nsde/data"
)

// ReadOptions adds to the options for a file what the model needs: its codes for a missing cell,
// and its labels as written.
func (c *Core) ReadOptions(o data.Options) data.Options {
	o.Verbatim = append(slices.Clone(o.Verbatim), c.columnsOf(data.Category)...)
	if c.Clock != nil && c.Clock.ID != "" {
		o.Verbatim = append(o.Verbatim, c.Clock.ID)
	}
	o.FittedMissing = c.Missing
	o.FirstSheet = c.CellsAsStored
	return o
}

func (c *Core) columnsOf(kind data.Kind) (names []string) {
	for _, f := range slices.Concat(c.Inputs, c.Targets) {
		if f.Kind == kind {
			names = append(names, f.Name)
		}
	}
	return names
}

// view is a table as the model's training read it. It lists the columns that a new model would read otherwise.
func (c *Core) view(t *data.Table) (_ *data.Table, asStored []string) {
	if c.CellsAsStored {
		times := c.columnsOf(data.Time)
		if c.Dated {
			times = append(times, c.Clock.Time)
		}
		t, asStored = t.AsStored(times)
	}
	return t.WithMissing(c.Missing), asStored
}

// FindInputs finds the model's inputs in a table. It also returns the table as the model reads it.
func (c *Core) FindInputs(t *data.Table) (*Rows, *data.Table, error) {
	t, _ = c.view(t)
	rows := &Rows{Line: make([]float64, t.Rows), Own: map[string]data.Codes{}, source: t.Source}
	for row := range rows.Line {
		rows.Line[row] = float64(t.Line(row))
	}
	var err error
	rows.Inputs, err = c.Inputs.Codes(t)
	return rows, t, err
}

// NoteReading tells the user of the first level in each input column that the model does not
// know, and of columns that it reads otherwise than a new model would.
func (c *Core) NoteReading(t *data.Table) {
	t, asStored := c.view(t)
	for _, f := range c.Inputs {
		if row, label := f.Unseen(t); row >= 0 {
			const format = "%s, column %q: the model does not know the level %.60q, and takes such cells as missing"
			c.TellOnce("unseen "+f.Name, format, t.Place(row), f.Name, label)
		}
	}
	for _, f := range slices.Concat(c.Inputs, c.Targets) {
		if column, err := t.Column(f.Name); err == nil && slices.Contains(asStored, column.Name) {
			const format = "%s, column %q: this run of format 1 takes cells as they are stored, " +
				"such as 0.138 for 13.8%%; a new fit takes them as they show"
			c.TellOnce("stored "+f.Name, format, t.Source, column.Name)
		}
	}
}
