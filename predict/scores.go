package predict

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/nsde/nsde/data"
)

// Regression scores laws against observed numbers, in the data's units. With several
// targets, NLL is that of all together, and the others pool them.
type Regression struct {
	RMSE       float64 `json:"rmse"`
	NLL        float64 `json:"nll"`
	CRPS       float64 `json:"crps"`
	Coverage90 float64 `json:"coverage90"`
}

// Marginal scores one of several targets alone.
type Marginal struct {
	RMSE float64 `json:"rmse"`
	// NLL is nil for a state of a series: a forecast's paths say too little of its far tails.
	NLL        *float64 `json:"nll"`
	CRPS       float64  `json:"crps"`
	Coverage90 float64  `json:"coverage90"`
}

// Classification scores class probabilities.
type Classification struct {
	Accuracy float64 `json:"accuracy"`
	LogLoss  float64 `json:"log_loss"`
}

// Scores are the result of an evaluation.
type Scores struct {
	Rows int `json:"rows"`
	// Skipped counts rows without a target, or without a time and a whole state.
	Skipped int `json:"skipped,omitempty"`
	// Unfinished is set if the model has not finished training.
	Unfinished bool `json:"unfinished,omitempty"`
	*Regression
	*Classification
	// Targets scores each of several targets alone.
	Targets map[string]Marginal `json:"targets,omitempty"`

	// A series model is scored beside two simpler ones, and its residuals are checked.
	RandomWalk *Regression `json:"random_walk,omitempty"`
	Linear     *Regression `json:"linear,omitempty"`
	Residuals  []Residuals `json:"residuals,omitempty"`
}

// Loss is the score to rank models by: NLL or log loss.
func (s *Scores) Loss() float64 {
	if s.Classification != nil {
		return s.LogLoss
	}
	return s.NLL
}

// Evaluate scores the model on a table's labelled rows, or on a series' transitions.
func (m *Model) Evaluate(t *data.Table, request Request) (*Scores, error) {
	rows, skipped, err := m.Labelled(t)
	if err != nil {
		return nil, err
	}
	if m.Series != nil && !m.CellsAsStored {
		if d := m.Series.Clock.FindDisorder(t, slices.Concat(m.Targets, m.Inputs).Names()); d != nil {
			return nil, fmt.Errorf("%s: the rows run backwards in %s; sort them, oldest first", d.Place, d.Columns)
		}
	}
	m.noteReading(t)
	if rows.Remark != "" {
		m.Options.Notifyf("%s", rows.Remark)
	}
	scores, err := m.Score(rows, request)
	if err != nil {
		return nil, err
	}
	scores.Skipped = skipped
	scores.Unfinished = !m.Finished()
	return scores, nil
}

// Score is [Model.Evaluate] for rows that are already found.
func (m *Model) Score(rows *Rows, request Request) (*Scores, error) {
	if m.Spec.Classes {
		return m.scoreClasses(rows, request)
	}
	pooled, sheet, err := m.regress(rows, request)
	if err != nil {
		return nil, err
	}
	s := &Scores{Rows: rows.Len(), Regression: pooled}
	if len(m.Targets) > 1 {
		s.Targets = map[string]Marginal{}
		for k, f := range m.Targets {
			own := sheet.target(k)
			marginal := Marginal{RMSE: own.RMSE, CRPS: own.CRPS, Coverage90: own.Coverage90}
			if m.Series == nil {
				marginal.NLL = &own.NLL
			}
			s.Targets[f.Name] = marginal
		}
	}
	if m.Series == nil {
		return s, nil
	}

	s.RandomWalk = m.scoreRandomWalk(rows)
	for k, f := range m.Targets {
		s.Residuals = append(s.Residuals, residualsOf(f.Name, rows, sheet.marks[k]))
	}
	if s.Linear = s.Regression; m.Linear != nil {
		s.Linear, _, err = m.Linear.regress(rows, Request{})
	}
	return s, err
}

func (m *Model) regress(rows *Rows, request Request) (*Regression, *sheet, error) {
	sheet := newSheet(rows)
	err := m.each(rows, request, sheet.mark)
	pooled := sheet.pooled()
	if m.Series != nil && err == nil {
		var likelihoods []float64
		likelihoods, err = m.logLikelihoods(rows, request.Steps)
		pooled.NLL = -stat.Mean(likelihoods, nil)
	}
	return pooled, sheet, err
}

// mark is how one law did on one value.
type mark struct{ residual, nll, crps, cdf float64 }

type sheet struct {
	observed data.Codes
	marks    [][]mark // by target
}

func newSheet(rows *Rows) *sheet {
	s := &sheet{observed: rows.Targets}
	for range rows.Targets {
		s.marks = append(s.marks, make([]mark, rows.Len()))
	}
	return s
}

func (s *sheet) mark(row int, p Prediction) {
	for k, law := range p.Laws {
		y := s.observed[k][row]
		mean, _ := law.Moments()
		s.marks[k][row] = mark{y - mean, -law.LogDensity(y), law.CRPS(y), law.CDF(y)}
	}
}

func (s *sheet) target(k int) (r Regression) {
	for _, m := range s.marks[k] {
		r.RMSE, r.NLL, r.CRPS = r.RMSE+square(m.residual), r.NLL+m.nll, r.CRPS+m.crps
		if 0.05 <= m.cdf && m.cdf <= 0.95 {
			r.Coverage90++
		}
	}
	n := float64(len(s.marks[k]))
	return Regression{math.Sqrt(r.RMSE / n), r.NLL / n, r.CRPS / n, r.Coverage90 / n}
}

func (s *sheet) pooled() *Regression {
	var all Regression
	for k := range s.marks {
		r := s.target(k)
		all = Regression{all.RMSE + square(r.RMSE), all.NLL + r.NLL, all.CRPS + r.CRPS, all.Coverage90 + r.Coverage90}
	}
	n := float64(len(s.marks))
	return &Regression{math.Sqrt(all.RMSE / n), all.NLL, all.CRPS / n, all.Coverage90 / n}
}

// leastProbability keeps the log loss finite, also for a class that training never saw.
const leastProbability = 1e-15

func (m *Model) scoreClasses(rows *Rows, request Request) (*Scores, error) {
	right, losses := make([]float64, rows.Len()), make([]float64, rows.Len())
	err := m.each(rows, request, func(row int, p Prediction) {
		probability := leastProbability
		if class := rows.Targets[0][row]; !math.IsNaN(class) {
			probability = max(probability, p.Probabilities[int(class)])
			if floats.MaxIdx(p.Probabilities) == int(class) {
				right[row] = 1
			}
		}
		losses[row] = -math.Log(probability)
	})
	return &Scores{Rows: rows.Len(), Classification: &Classification{stat.Mean(right, nil), stat.Mean(losses, nil)}}, err
}

// scoreRandomWalk scores Brownian motion with the covariance of the training increments.
func (m *Model) scoreRandomWalk(rows *Rows) *Regression {
	d := len(m.Targets)
	var covariance mat.Cholesky
	if !covariance.Factorize(mat.NewSymDense(d, m.Series.Walk)) {
		return nil
	}
	sheet, nll := newSheet(rows), 0.0
	for row, gap := range rows.Gap {
		var p Prediction
		increment := make([]float64, d)
		for k, f := range m.Targets {
			from := f.Standardise(rows.From[k][row])
			increment[k] = (f.Standardise(rows.Targets[k][row]) - from) / math.Sqrt(gap)
			p.Laws = append(p.Laws, Summary{Mean: from, Shape: []float64{0}}.law(0, math.Sqrt(gap*m.Series.Walk[k*d+k]), 0, f, nil))
		}
		sheet.mark(row, p)
		nll -= distmv.NormalLogProb(increment, make([]float64, d), &covariance) - float64(d)/2*math.Log(gap) + m.logJacobian(rows, row)
	}
	scores := sheet.pooled()
	scores.NLL = nll / float64(rows.Len())
	return scores
}

// ScoreNames lists the scores of [Scores.ByName], in the order in which to show them.
func ScoreNames() []string {
	return []string{"accuracy", "log_loss", "rmse", "nll", "crps", "coverage90"}
}

// ByName lists the main scores by their JSON names.
func (s *Scores) ByName() map[string]float64 {
	if s.Classification != nil {
		return map[string]float64{"rows": float64(s.Rows), "accuracy": s.Accuracy, "log_loss": s.LogLoss}
	}
	return map[string]float64{"rows": float64(s.Rows), "rmse": s.RMSE, "nll": s.NLL, "crps": s.CRPS, "coverage90": s.Coverage90}
}
