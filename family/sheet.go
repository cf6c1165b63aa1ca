package family

import (
	"math"

	"github.com/nsde/nsde/data"
)

// mark is how one law did on one value.
type mark struct{ residual, nll, crps, cdf float64 }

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

// Mark scores one row. Several goroutines may mark different rows.
func (s *Sheet) Mark(row int, p Prediction) {
	for k, law := range p.Laws {
		y := s.observed[k][row]
		mean, _ := law.Moments()
		s.marks[k][row] = mark{y - mean, -law.LogDensity(y), law.CRPS(y), law.CDF(y)}
	}
}

// Level is the share of a row's law that lies below its observed target.
func (s *Sheet) Level(target, row int) float64 { return s.marks[target][row].cdf }

func (s *Sheet) target(k int) (r Regression) {
	for _, m := range s.marks[k] {
		r.RMSE += m.residual * m.residual
		r.NLL += m.nll
		r.CRPS += m.crps
		if 0.05 <= m.cdf && m.cdf <= 0.95 {
			r.Coverage90++
		}
	}
	n := float64(len(s.marks[k]))
	return Regression{math.Sqrt(r.RMSE / n), r.NLL / n, r.CRPS / n, r.Coverage90 / n}
}

// Pooled scores all targets together.
func (s *Sheet) Pooled() *Regression {
	var all Regression
	for k := range s.marks {
		r := s.target(k)
		all.RMSE += r.RMSE * r.RMSE
		all.NLL += r.NLL
		all.CRPS += r.CRPS
		all.Coverage90 += r.Coverage90
	}
	n := float64(len(s.marks))
	return &Regression{math.Sqrt(all.RMSE / n), all.NLL, all.CRPS / n, all.Coverage90 / n}
}

// Scores has the pooled scores and, of several targets, each one's by its name.
func (s *Sheet) Scores(names []string) *Scores {
	scores := &Scores{Rows: len(s.marks[0]), Regression: s.Pooled()}
	if len(names) > 1 {
		scores.Targets = map[string]Marginal{}
		for k, name := range names {
			own := s.target(k)
			scores.Targets[name] = Marginal{own.RMSE, &own.NLL, own.CRPS, own.Coverage90}
		}
	}
	return scores
}
