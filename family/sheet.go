package family

import (
	"math"
	"slices"

	"github.com/nsde/nsde/data"
)

// mark is how one law did on one value.
type mark struct {
	residual, nll, crps, cdf float64
	made                     bool
}

// Sheet scores predicted laws against some rows' targets.
type Sheet struct {
	observed data.Codes
	marks    [][]mark // by target
}

// NewSheet makes a sheet for labelled rows.
func NewSheet(rows *Rows) *Sheet {
	s := &Sheet{observed: rows.Targets}
	for range rows.Targets {
		s.marks = append(s.marks, make([]mark, rows.Len()))
	}
	return s
}

// Mark scores one row, but for its missing cells. Several goroutines may mark different rows.
func (s *Sheet) Mark(row int, p Prediction) {
	for k, law := range p.Laws {
		y := s.observed[k][row]
		if math.IsNaN(y) {
			continue
		}
		mean, _ := law.Moments()
		s.marks[k][row] = mark{y - mean, -law.LogDensity(y), law.CRPS(y), law.CDF(y), true}
	}
}

// pool scores some targets together. Its NLL is that of a row.
func (s *Sheet) pool(targets [][]mark) (r Regression) {
	var cells, rows float64
	for row := range targets[0] {
		before := cells
		for _, marks := range targets {
			m := marks[row]
			if !m.made {
				continue
			}
			cells++
			r.RMSE += m.residual * m.residual
			r.NLL += m.nll
			r.CRPS += m.crps
			if 0.05 <= m.cdf && m.cdf <= 0.95 {
				r.Coverage90++
			}
		}
		rows += min(1, cells-before)
	}
	cells = max(cells, 1)
	return Regression{math.Sqrt(r.RMSE / cells), r.NLL / max(rows, 1), r.CRPS / cells, r.Coverage90 / cells}
}

// Scores has the pooled scores and, of several targets, each one's by its name.
func (s *Sheet) Scores(names []string) *Scores {
	scores := &Scores{Rows: len(s.marks[0]), Regression: new(s.pool(s.marks))}
	if len(names) > 1 {
		scores.Targets = map[string]Marginal{}
		for k, name := range names {
			if !slices.ContainsFunc(s.marks[k], func(m mark) bool { return m.made }) {
				continue
			}
			own := s.pool(s.marks[k : k+1])
			scores.Targets[name] = Marginal{own.RMSE, &own.NLL, own.CRPS, own.Coverage90}
		}
	}
	return scores
}
