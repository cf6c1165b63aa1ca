package series

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/law"
)

const bridgePaths = 128

// regress scores the forecasts, with the joint density's NLL.
func (m *Model) regress(
	ctx context.Context, rows *family.Rows, r family.Request,
) (*family.Scores, *family.Sheet, error) {
	sheet := family.NewSheet(rows)
	if err := m.Predict(ctx, rows, r, sheet.Mark); err != nil {
		return nil, nil, err
	}
	likelihoods, err := m.logLikelihoods(ctx, TransitionsOf(rows), r.Steps)
	s := sheet.Scores(m.Targets.Names())
	s.NLL = -stat.Mean(likelihoods, nil)
	return s, sheet, err
}

// Score implements [family.Model]. It adds the scores of two simpler models, and checks the residuals.
func (m *Model) Score(ctx context.Context, rows *family.Rows, r family.Request) (*family.Scores, error) {
	s, sheet, err := m.regress(ctx, rows, r)
	if err != nil {
		return nil, err
	}
	t := TransitionsOf(rows)
	for name, state := range s.Targets {
		state.NLL = nil
		s.Targets[name] = state
	}
	for k, f := range m.Targets {
		s.Residuals = append(s.Residuals, residualsOf(f.Name, t, func(row int) float64 { return sheet.Level(k, row) }))
	}
	s.RandomWalk = m.scoreRandomWalk(t)
	s.Linear = s.Regression
	if baseline, ok := m.Baseline.(*Model); ok {
		linear, _, err := baseline.regress(ctx, rows, family.Request{})
		if err != nil {
			return nil, err
		}
		s.Linear = linear.Regression
	}
	return s, nil
}

// logJacobian converts a log-density of a row's standardised target to the data's units.
func (m *Model) logJacobian(t Transitions, row int) (total float64) {
	for k, f := range m.Targets {
		total -= math.Log(f.Scale)
		if f.Log {
			total -= math.Log(t.Targets[k][row])
		}
	}
	return total
}

// logLikelihoods estimates each transition's joint log-density, by the bridge.
func (m *Model) logLikelihoods(ctx context.Context, t Transitions, steps int) ([]float64, error) {
	all := make([]float64, t.Len())
	average := func(row, at int, paths *law.Paths) {
		var weights []float64
		for member := range paths.Outputs {
			weights = append(weights, graph.Convert[float64](paths.Of(member, at))...)
		}
		all[row] = floats.LogSumExp(weights) - math.Log(float64(len(weights))) + m.logJacobian(t, row)
	}
	return all, m.run(ctx, t, pass{m.likelihood, steps, bridgePaths, false, average})
}

// scoreRandomWalk scores Brownian motion with the covariance of the training increments.
func (m *Model) scoreRandomWalk(t Transitions) *family.Regression {
	d := len(m.Targets)
	var covariance mat.Cholesky
	if !covariance.Factorize(mat.NewSymDense(d, m.Timing.Walk)) {
		return nil
	}
	sheet := family.NewSheet(t.Rows)
	nll := 0.0
	for row, gap := range t.Gap {
		var p family.Prediction
		increment := make([]float64, d)
		for k, f := range m.Targets {
			from := f.Standardise(t.From[k][row])
			increment[k] = (f.Standardise(t.Targets[k][row]) - from) / math.Sqrt(gap)
			stays := law.Summary{Mean: from, Shape: []float64{0}}
			p.Laws = append(p.Laws, stays.Law(0, math.Sqrt(gap*m.Timing.Walk[k*d+k]), 0, f, nil))
		}
		sheet.Mark(row, p)
		logDensity := distmv.NormalLogProb(increment, make([]float64, d), &covariance) - float64(d)/2*math.Log(gap)
		nll -= logDensity + m.logJacobian(t, row)
	}
	scores := sheet.Pooled()
	scores.NLL = nll / float64(t.Len())
	return scores
}
