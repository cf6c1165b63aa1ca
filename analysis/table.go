package analysis

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/table"
)

// tables is the [specialist] for a model of a table.
type tables struct{ *table.Model }

// tableOf is for the calls that apply to a table alone.
func tableOf(m *predict.Model, what string) (tables, error) {
	own, ok := m.Own.(*table.Model)
	if !ok || !m.Stochastic {
		return tables{}, fmt.Errorf("%s needs an SDE that was fitted to a table", what)
	}
	return tables{own}, nil
}

func (tables) check(r Request) error {
	if r.Covariates != nil || r.From == nil && r.Horizon != 0 && r.Horizon != 1 {
		return setting.Refusef("for a table model, {horizon} goes with {from} and {to}, " +
			"and {covariates} does not apply")
	}
	return nil
}

func (tables) checkModel(context.Context) (*Check, error) { return nil, nil }

func (m tables) coordinates() (c coordinates) {
	plain := func(name string) { c = append(c, data.Feature{Name: name, Scale: 1}) }
	for _, f := range m.Inputs {
		if f.Kind != data.Category {
			c = append(c, f)
		}
		for _, level := range f.Levels {
			plain(f.Name + "=" + level)
		}
		if f.Flagged {
			plain(f.Name + " missing")
		}
	}
	for i := range m.Architecture.Augment {
		plain(fmt.Sprint("augmented ", i+1))
	}
	return c
}

// state lets the inputs alone stand for their X₀.
func (m tables) state(a *analyst, name setting.Name, values []float64) ([]float64, error) {
	inputs := m.Architecture.Inputs
	augment := m.Architecture.Augment
	if len(values) != inputs && len(values) != inputs+augment {
		var more []string
		if augment > 0 {
			more = append(more, fmt.Sprintf("and optionally %d augmented coordinates", augment))
		}
		return nil, a.coordinates[:inputs].wrongLength(name, values, more...)
	}
	x, err := a.coordinates.standardise(name, values)
	if err != nil || len(x) == inputs+augment {
		return x, err
	}
	return m.starts(a.member, graph.Convert[float32](x))
}

// starts is X₀ for encoded rows, by rows.
func (m tables) starts(member int, encoded []float32) ([]float64, error) {
	rollout := graph.Rollout{Inputs: m.Architecture.Inputs, Body: m.Start}
	pool := engine.NewPool[float32](rollout, m.Layout, m.Options.Engine)
	out, err := pool.Forward(m.Members[member], engine.Batch[float32]{Inputs: encoded, Paths: 1})
	return graph.Convert[float64](out), err
}

func (m tables) rowStarts(member int, rows *family.Rows) ([]float64, error) {
	var encoded []float32
	for row := range rows.Len() {
		encoded = m.Inputs.Append(encoded, rows.Inputs, row)
	}
	return m.starts(member, encoded)
}

func (m tables) alpha(member, output int) []float64 { return mat.Col(nil, output, m.Alpha(member)) }

func (tables) covariates([]float32) []float32 { return nil }

func (m tables) analyse(a *analyst, request Request) error {
	held := m.Sample.HeldOut
	rows := held.Where(func(row int) bool { return slices.Contains(m.Holding(held, row), a.member) })
	xs, err := m.rowStarts(a.member, rows)
	if err != nil {
		return err
	}
	if err := a.observeAlong(xs, 1, m.Spec.Steps); err != nil {
		return err
	}
	if request.From != nil {
		err = a.askedPair(request, 1)
	} else {
		err = m.surprises(a, rows, xs)
	}
	if err == nil && request.From == nil && !m.Architecture.Classes {
		err = m.density(a, xs[:a.dim])
	}
	if err == nil {
		a.Maurey, err = m.maurey(a.ctx, request.Tolerance)
	}
	return err
}

// surprises finds the action from rows to their first target.
func (m tables) surprises(a *analyst, rows *family.Rows, xs []float64) error {
	target := m.Targets[0]
	suspicion := make([]float64, rows.Len())
	rivals := make([]int, rows.Len())
	err := m.Summarise(a.ctx, rows, 0, func(row int, raw table.Raw) {
		observed := rows.Targets[0][row]
		if !m.Architecture.Classes {
			s := raw.Summaries[0]
			suspicion[row] = math.Abs(target.Standardise(observed)-s.Mean) / math.Sqrt(s.Paths+s.LastStep)
			return
		}
		own := raw.Probabilities[int(observed)]
		raw.Probabilities[int(observed)] = -1
		rivals[row] = floats.MaxIdx(raw.Probabilities)
		suspicion[row] = raw.Probabilities[rivals[row]] - own // above 0 only if the row is misclassified
	})
	if err != nil {
		return err
	}
	return a.rowPairs(rows, suspicion, func(row int) (Pair, error) {
		x, observed := xs[row*a.dim:][:a.dim], rows.Targets[0][row]
		if m.Architecture.Classes {
			margin := m.alpha(a.member, int(observed))
			floats.Sub(margin, m.alpha(a.member, rivals[row]))
			return a.pair(a.Surprise(x, margin, 0, 1))
		}
		alpha := m.alpha(a.member, 0)
		flow, errFlow := a.integrate(x, 1, 32)
		p, err := a.pair(a.Surprise(x, alpha, target.Standardise(observed), 1))
		if errFlow == nil {
			p.Observed = &observed
			p.Expected = new(target.Restore(floats.Dot(alpha, flow[len(flow)-a.dim:])))
		}
		return p, err
	})
}

// densitySteps is a grid on which the Euler scheme is close to the SDE whose action is taken.
const densitySteps = 48

func (m tables) density(a *analyst, x []float64) (err error) {
	sampling := Sampling{Steps: densitySteps, Effort: float64(a.affordable(1000, 1)) / 1000, Threads: m.Options.Threads}
	if a.dim > 64 { // importance sampling is hopeless there, and slow
		return nil
	}
	m.Options.Begin("sampling the density")
	if a.Density, err = a.Represent(x, m.alpha(a.member, 0), 1, sampling); err != nil {
		return err
	}
	target := m.Targets[0]
	for _, e := range []*Estimate{&a.Density.Integral, &a.Density.MonteCarlo, &a.Density.Gaussian} {
		e.Value = Figure(target.Mean) + Figure(target.Scale)*e.Value
		e.Error = Figure(target.Scale) * e.Error
	}
	return nil
}

// SamplePaths follows ⟨α, X_t⟩ for the first output along a member's paths from one row
// of a table, from time 0 to 1. The result has a slice for each path, in the target's units.
func SamplePaths(
	ctx context.Context, fitted *predict.Model, member int, row *family.Rows, paths, steps int,
) ([][]float64, error) {
	m, err := tableOf(fitted, "sampling paths")
	if err != nil {
		return nil, err
	}
	s, err := newLearned(ctx, m.Core, member, nil)
	if err != nil {
		return nil, err
	}
	x, err := m.rowStarts(member, row)
	if err != nil {
		return nil, err
	}
	x = slices.Repeat(x[:s.dim], paths)
	visited, err := s.sample(x, 1, steps, rand.New(rand.NewPCG(6, 0)))
	alpha := m.alpha(member, 0)
	outputs := make([][]float64, paths)
	for _, states := range slices.Insert(visited, 0, x) {
		for path := range outputs {
			z := floats.Dot(alpha, states[path*s.dim:][:s.dim])
			if !m.Architecture.Classes {
				z = m.Targets[0].Restore(z)
			}
			outputs[path] = append(outputs[path], z)
		}
	}
	return outputs, err
}
