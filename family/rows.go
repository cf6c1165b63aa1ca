package family

import (
	"fmt"

	"github.com/nsde/nsde/data"
)

// Rows are the cases that a model takes one at a time, in the data's units: a table's rows, or a series' transitions.
type Rows struct {
	// Targets may be absent.
	Inputs, Targets data.Codes
	// Line is each row's place in its file.
	Line []float64
	// Fold, if present, says which members held each row out.
	Fold []float64
	// Own has the family's further columns, by name.
	Own map[string]data.Codes

	// Skipped counts the table's rows that were left out.
	Skipped int

	source string
}

// Len is the number of rows.
func (r *Rows) Len() int { return len(r.Line) }

// Select copies the given rows.
func (r *Rows) Select(rows []int) *Rows {
	vectors := data.Codes{r.Line, r.Fold}.Select(rows)
	part := &Rows{
		Inputs: r.Inputs.Select(rows), Targets: r.Targets.Select(rows), Line: vectors[0], Fold: vectors[1],
		Own: map[string]data.Codes{}, source: r.source,
	}
	for name, codes := range r.Own {
		part.Own[name] = codes.Select(rows)
	}
	return part
}

// Where copies the rows that keep accepts.
func (r *Rows) Where(keep func(row int) bool) *Rows {
	var rows []int
	for row := range r.Len() {
		if keep(row) {
			rows = append(rows, row)
		}
	}
	return r.Select(rows)
}

// Thin copies at most count rows, evenly spread.
func (r *Rows) Thin(count int) *Rows {
	rows := make([]int, min(count, r.Len()))
	for i := range rows {
		rows[i] = i * r.Len() / len(rows)
	}
	return r.Select(rows)
}

// InFolds copies at most limit rows from the start of the folds, marked with their fold.
func (r *Rows) InFolds(folds [][]int32, limit int) *Rows {
	var rows []int
	var marks []float64
	for fold, held := range folds {
		for _, row := range held[:min(len(held), limit/len(folds))] {
			rows = append(rows, int(row))
			marks = append(marks, float64(fold))
		}
	}
	held := r.Select(rows)
	held.Fold = marks
	return held
}

// Outside lists the rows that are in none of the sets.
func (r *Rows) Outside(sets ...[]int32) (rows []int32) {
	inside := make([]bool, r.Len())
	for _, set := range sets {
		for _, row := range set {
			inside[row] = true
		}
	}
	for row := range inside {
		if !inside[row] {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// Source names the rows' file.
func (r *Rows) Source() string { return r.source }

// Place names a row for a message.
func (r *Rows) Place(row int) string { return fmt.Sprintf("%s, line %d", r.source, int(r.Line[row])) }

// TooFar is the error for a row whose prediction is not finite.
func (r *Rows) TooFar(row int) error {
	return fmt.Errorf("%s: the row is so far from the training data that its prediction is not finite", r.Place(row))
}
