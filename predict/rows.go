package predict

import (
	"fmt"
	"slices"

	"github.com/nsde/nsde/data"
)

// Rows are a table's rows, or a series' transitions, in the data's units.
type Rows struct {
	// Targets may be absent. For a series they are the state after the transition.
	Inputs, Targets data.Codes
	// Line is each row's place in its file.
	Line []float64
	// Fold, if present, restricts each row to the members that held it out.
	Fold []float64

	// A transition leaves the state From at Time, and takes Gap.
	From              data.Codes
	Time, Gap, Series []float64

	// Remark, if set, is for the user: it names rows that were passed over.
	Remark string

	source string
}

// Len is the number of rows.
func (r *Rows) Len() int { return len(r.Line) }

func (r *Rows) matrices() map[string]*data.Codes {
	return map[string]*data.Codes{"inputs": &r.Inputs, "targets": &r.Targets, "from": &r.From}
}

func (r *Rows) vectors() map[string]*[]float64 {
	return map[string]*[]float64{"line": &r.Line, "fold": &r.Fold, "time": &r.Time, "gap": &r.Gap, "series": &r.Series}
}

// Select copies the given rows.
func (r *Rows) Select(rows []int) *Rows {
	part := *r
	for _, codes := range part.matrices() {
		*codes = codes.Select(rows)
	}
	for _, vector := range part.vectors() {
		*vector = data.Codes{*vector}.Select(rows)[0]
	}
	return &part
}

// Where lists the rows that keep accepts.
func (r *Rows) Where(keep func(row int) bool) (rows []int) {
	for row := range r.Len() {
		if keep(row) {
			rows = append(rows, row)
		}
	}
	return rows
}

// Thin copies at most count rows, evenly spread.
func (r *Rows) Thin(count int) *Rows {
	rows := make([]int, min(count, r.Len()))
	for i := range rows {
		rows[i] = i * r.Len() / len(rows)
	}
	return r.Select(rows)
}

func (r *Rows) fold(row int) int {
	if r.Fold == nil {
		return -1
	}
	return int(r.Fold[row])
}

func (r *Rows) tooFar(row int) error {
	return fmt.Errorf("%s, line %d: the row is so far from the training data that its prediction is not finite", r.source, int(r.Line[row]))
}

// view is a table as the model's training read it. It lists the columns that a new model would read otherwise.
func (info *Info) view(t *data.Table) (_ *data.Table, asStored []string) {
	if info.CellsAsStored {
		var times []string
		for _, f := range slices.Concat(info.Inputs, info.Targets) {
			if f.Kind == data.Time {
				times = append(times, f.Name)
			}
		}
		if info.Series != nil && info.Series.Dated {
			times = append(times, info.Series.Clock.Time)
		}
		t, asStored = t.AsStored(times)
	}
	return t.WithMissing(info.Missing), asStored
}

// Unlabelled finds the model's inputs in a table. For a series, each row starts a forecast.
func (info *Info) Unlabelled(t *data.Table) (*Rows, error) {
	t, _ = info.view(t)
	return info.inputsOf(t)
}

func (info *Info) inputsOf(t *data.Table) (r *Rows, err error) {
	r = &Rows{Line: make([]float64, t.Rows), source: t.Source}
	for row := range r.Line {
		r.Line[row] = float64(t.Line(row))
	}
	if r.Inputs, err = info.Inputs.Codes(t); err == nil && info.Series != nil {
		r.From, err = info.Targets.Codes(t)
	}
	return r, err
}

// Labelled returns a table's rows that have their targets, or a series' transitions,
// and how many rows it left out. A class that training did not see has the code NaN.
func (info *Info) Labelled(t *data.Table) (r *Rows, skipped int, err error) {
	if t.Rows == 0 {
		return nil, 0, fmt.Errorf("%s has no rows", t.Source)
	}
	t, _ = info.view(t)
	if r, err = info.inputsOf(t); err != nil {
		return nil, 0, err
	}
	if info.Series != nil {
		return info.transitions(t, r)
	}
	if r.Targets, err = info.Targets.Codes(t); err != nil {
		return nil, 0, err
	}
	labelled := r.Targets.Complete
	if info.Targets[0].Kind == data.Category {
		labels, _ := t.Column(info.Targets[0].Name)
		labelled = func(row int) bool { return labels.Label(row) != "" }
	}
	if kept := r.Where(labelled); len(kept) < r.Len() {
		r = r.Select(kept)
	}
	if r.Len() == 0 {
		return nil, 0, fmt.Errorf("%s has no row with a value for %q", t.Source, info.Targets[0].Name)
	}
	return r, t.Rows - r.Len(), nil
}

func (info *Info) transitions(t *data.Table, all *Rows) (*Rows, int, error) {
	line, err := info.Series.Clock.Timeline(t, all.From)
	if err != nil {
		return nil, 0, err
	}
	if len(line.Transitions) == 0 {
		return nil, 0, fmt.Errorf("%s: no series has a second row with a time and a whole state", t.Place(0))
	}
	if info.Series.Gap == 0 { // the model is being fitted
		info.Series.Dated = line.Dated
	} else if line.Dated != info.Series.Dated {
		return nil, 0, fmt.Errorf("%s: of its column %q and the one in training, only one holds dates", t.Source, info.Series.Clock.Time)
	}
	var from, to []int
	for _, step := range line.Transitions {
		from, to = append(from, step.From), append(to, step.To)
	}
	r := all.Select(from)
	r.Targets = all.From.Select(to)
	r.Remark = info.Series.Clock.DescribeRepeats(t, line)
	for _, step := range line.Transitions {
		r.Time, r.Gap, r.Series = append(r.Time, step.Time), append(r.Gap, step.Gap), append(r.Series, float64(step.Series))
	}
	return r, line.Skipped, nil
}

// Verbatim names the columns to read as written: see [data.Options].
func (info *Info) Verbatim() (names []string) {
	for _, f := range slices.Concat(info.Inputs, info.Targets) {
		if f.Kind == data.Category {
			names = append(names, f.Name)
		}
	}
	if info.Series != nil && info.Series.Clock.ID != "" {
		names = append(names, info.Series.Clock.ID)
	}
	return names
}
