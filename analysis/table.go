package analysis

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

// rowStarts is X₀ for each row, by rows.
func rowStarts(m *predict.Model, member int, rows *predict.Rows) ([]float64, error) {
	var encoded []float32
	for row := range rows.Len() {
		encoded = m.Inputs.Append(encoded, rows.Inputs, row)
	}
	return starts(m, member, encoded)
}

func alphaOf(m *predict.Model, member, output int) []float64 {
	return mat.Col(nil, output, m.Weights(member).Matrix(model.AlphaName))
}

func (a *analyst) table(request Request) error {
	m, held := a.model, a.model.Sample.HeldOut
	rows := held.Select(held.Where(func(row int) bool { return slices.Contains(m.Holding(int(held.Fold[row])), a.member) }))
	xs, err := rowStarts(m, a.member, rows)
	if err != nil {
		return err
	}
	if err := a.observeAlong(xs, 1, m.Spec.Steps); err != nil {
		return err
	}
	if request.From != nil {
		err = a.askedPair(request, 1)
	} else if err = a.surprises(rows, xs); err == nil && !m.Spec.Classes {
		err = a.density(xs[:a.dim])
	}
	if err == nil {
		a.Maurey, err = maurey(m, request.Tolerance)
	}
	return err
}

// surprises finds the action from rows to their first target.
func (a *analyst) surprises(rows *predict.Rows, xs []float64) error {
	m, target := a.model, a.model.Targets[0]
	suspicion, rivals := make([]float64, rows.Len()), make([]int, rows.Len())
	err := m.Summarise(rows, 0, func(row int, summaries []predict.Summary, probabilities []float64) {
		if observed := rows.Targets[0][row]; m.Spec.Classes {
			own := probabilities[int(observed)]
			probabilities[int(observed)] = -1
			rivals[row] = floats.MaxIdx(probabilities)
			suspicion[row] = probabilities[rivals[row]] - own // above 0 only if the row is misclassified
		} else {
			suspicion[row] = math.Abs(target.Standardise(observed)-summaries[0].Mean) / math.Sqrt(summaries[0].Paths+summaries[0].LastStep)
		}
	})
	if err != nil {
		return err
	}
	return a.rowPairs(rows, suspicion, func(row int) (Pair, error) {
		x, observed := xs[row*a.dim:][:a.dim], rows.Targets[0][row]
		if m.Spec.Classes {
			margin := alphaOf(m, a.member, int(observed))
			floats.Sub(margin, alphaOf(m, a.member, rivals[row]))
			return a.pair(a.Surprise(x, margin, 0, 1))
		}
		alpha := alphaOf(m, a.member, 0)
		flow, errFlow := a.integrate(x, 1, 32)
		p, err := a.pair(a.Surprise(x, alpha, target.Standardise(observed), 1))
		if errFlow == nil {
			p.Observed, p.Expected = &observed, new(target.Restore(floats.Dot(alpha, flow[len(flow)-a.dim:])))
		}
		return p, err
	})
}

// densitySteps is a grid on which the Euler scheme is close to the SDE whose action is taken.
const densitySteps = 48

func (a *analyst) density(x []float64) (err error) {
	m := a.model
	sampling := Sampling{Steps: densitySteps, Effort: float64(a.affordable(1000, 1)) / 1000, Threads: m.Options.Threads}
	if a.dim > 64 { // importance sampling is hopeless there, and slow
		return nil
	}
	m.Options.Begin("sampling the density")
	if a.Density, err = a.Represent(x, alphaOf(m, a.member, 0), 1, sampling); err != nil {
		return err
	}
	target := m.Targets[0]
	for _, e := range []*Estimate{&a.Density.Integral, &a.Density.MonteCarlo, &a.Density.Gaussian} {
		e.Value, e.Error = Figure(target.Mean)+Figure(target.Scale)*e.Value, Figure(target.Scale)*e.Error
	}
	return nil
}

// SamplePaths follows ⟨α, X_t⟩ for the first output along a member's paths from one row
// of a table, from time 0 to 1. The result has a slice for each path, in the target's units.
func SamplePaths(m *predict.Model, member int, row *predict.Rows, paths, steps int) ([][]float64, error) {
	s, err := newLearned(m, member, nil)
	if err != nil {
		return nil, err
	}
	x, err := rowStarts(m, member, row)
	if err != nil {
		return nil, err
	}
	x = slices.Repeat(x[:s.dim], paths)
	visited, err := s.sample(x, 1, steps, rand.New(rand.NewPCG(6, 0)))
	alpha, outputs := alphaOf(m, member, 0), make([][]float64, paths)
	for _, states := range slices.Insert(visited, 0, x) {
		for path := range outputs {
			z := floats.Dot(alpha, states[path*s.dim:][:s.dim])
			if !m.Spec.Classes {
				z = m.Targets[0].Restore(z)
			}
			outputs[path] = append(outputs[path], z)
		}
	}
	return outputs, err
}
