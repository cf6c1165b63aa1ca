package predict

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/solver"
)

const (
	forecastPaths = 1024
	forecastBins  = 32
	bridgePaths   = 128
	seriesBlock   = 32
)

// SeriesInfo is what a model of a time series knows of time, in the data's unit.
type SeriesInfo struct {
	Clock data.Clock `json:"clock"`
	Dated bool       `json:"dated"`
	// Gap is the median time between observations, and Span their sum.
	Gap  float64 `json:"gap"`
	Span float64 `json:"span"`
	// Relaxation is about how long the fastest coordinate takes to forget its start.
	Relaxation float64 `json:"relaxation"`
	// MaxStep is the longest solver step that the model takes.
	MaxStep float64 `json:"max_step"`
	// Walk is the covariance of a random walk's standardised increments, per unit of time.
	Walk []float64 `json:"walk"`
}

// Unit names the unit of time.
func (s *SeriesInfo) Unit() string {
	switch {
	case s.Dated:
		return "days"
	case s.Clock.Time == "":
		return "units of --dt"
	}
	return fmt.Sprintf("units of %q", s.Clock.Time)
}

// stepsFor is the number of steps over a gap: that of training, doubled until they are short enough.
func (m *Model) stepsFor(gap float64) (int, error) {
	steps := m.Spec.Steps
	for m.Spec.Continuous() && gap/float64(steps) > m.Series.MaxStep*(1+1e-9) {
		if steps *= 2; steps > MaxSteps {
			return 0, fmt.Errorf("a time of %g %s takes more than the limit of %d steps", gap, m.Series.Unit(), MaxSteps)
		}
	}
	return steps, nil
}

// AppendState appends a row's standardised state and covariates.
func (info *Info) AppendState(out []float32, rows *Rows, row int) []float32 {
	return info.Inputs.Append(info.Targets.Append(out, rows.From, row), rows.Inputs, row)
}

// AppendTransition appends the input of [solver.Forecast] and [solver.Likelihood].
func (info *Info) AppendTransition(out []float32, rows *Rows, row, steps int) []float32 {
	out = append(info.AppendState(out, rows, row), float32(rows.Gap[row]/info.Spec.Series.TimeUnit/float64(steps)), float32(steps))
	if len(rows.Targets) == 0 {
		return info.Targets.Append(out, rows.From, row)
	}
	return info.Targets.Append(out, rows.Targets, row)
}

// eachTransition runs a rollout for every member, on blocks of transitions that take
// the same number of steps.
func (m *Model) eachTransition(pool *engine.Pool[float32], rows *Rows, steps, paths int, shared bool, visit func(row, at int, g *gathering)) error {
	if paths = forecastBins * max(1, paths/forecastBins/len(m.Members)); !m.Spec.Stochastic() {
		paths = 1
	}
	return m.Options.Doing("predicting").Blocks(rows.Len(), seriesBlock, func(from, to int) error {
		bySteps := map[int][]int{}
		for row := from; row < to; row++ {
			needed, err := m.stepsFor(rows.Gap[row])
			if err != nil && steps == 0 {
				return fmt.Errorf("%s, line %d: %w", rows.source, int(rows.Line[row]), err)
			}
			if rows.From.Complete(row) {
				bySteps[cmp.Or(steps, needed)] = append(bySteps[cmp.Or(steps, needed)], row)
			}
		}
		for steps, block := range bySteps {
			batch := engine.Batch[float32]{Paths: paths, Steps: solver.Turns(&m.Spec, steps), FirstID: uint32(from * paths)}
			if batch.Steps == 0 {
				batch.Paths = 1 // a single step is exact
			}
			if shared {
				batch.Shared = engine.IDs(0, batch.Paths)
			}
			for _, row := range block {
				batch.Inputs = m.AppendTransition(batch.Inputs, rows, row, steps)
			}
			gathered, err := m.run(pool, batch, m.Holding(-1), len(block))
			if err != nil {
				return err
			}
			for at, row := range block {
				if !gathered.finite(at) {
					return rows.tooFar(row)
				}
				visit(row, at, gathered)
			}
		}
		return nil
	})
}

func (m *Model) forecast(rows *Rows, steps int, visit func(row int, p Prediction)) error {
	return m.eachTransition(m.laws, rows, steps, forecastPaths, true, func(row, at int, g *gathering) {
		var p Prediction
		for k, s := range g.summaries(at, 1, min(forecastBins, g.paths*len(g.outputs))) {
			p.Laws = append(p.Laws, s.forecastLaw(m.Targets[k]))
		}
		visit(row, p)
	})
}

// logJacobian converts a log-density of a row's standardised target to the data's units.
func (m *Model) logJacobian(rows *Rows, row int) (total float64) {
	for k, f := range m.Targets {
		if total -= math.Log(f.Scale); f.Log {
			total -= math.Log(rows.Targets[k][row])
		}
	}
	return total
}

// logLikelihoods estimates each transition's joint log-density, by the bridge.
func (m *Model) logLikelihoods(rows *Rows, steps int) ([]float64, error) {
	all := make([]float64, rows.Len())
	return all, m.eachTransition(m.likelihood, rows, steps, bridgePaths, false, func(row, at int, g *gathering) {
		var weights []float64
		for member := range g.outputs {
			weights = append(weights, graph.Convert[float64](g.of(member, at))...)
		}
		all[row] = floats.LogSumExp(weights) - math.Log(float64(len(weights))) + m.logJacobian(rows, row)
	})
}
