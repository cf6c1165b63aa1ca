package series

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
)

// Local is a series model's drift and noise at one state: Itô, in the data's units.
type Local struct {
	// Diffusion is the root of the diagonal of g·gᵀ.
	State, Drift, Diffusion []float64
}

func (m *Model) needPaths(what string) error {
	if !m.Stochastic {
		return fmt.Errorf("%s needs an SDE, and this model is of the kind %s", what, m.Spec.Kind)
	}
	return nil
}

// fieldRollout maps a state and its covariates to f, then to some part of g·gᵀ.
func (m *Model) fieldRollout(part func(model.Diffusion) node) graph.Rollout {
	return graph.Rollout{Inputs: m.Equation.Dim + m.Equation.Covariates, Body: func(g *graph.Graph, start node) node {
		x, covariates := m.split(g, start)
		d := m.Dynamics(g, covariates, nil)
		return g.Join(d.Drift(x), part(d.Diffusion(x)))
	}}
}

// inDataUnits converts the model's drift and the diagonal of its g·gᵀ, at states in the data's units.
// The slope is the derivative of each state by the model's coordinate, over the root of the unit of time.
func (m *Model) inDataUnits(g *graph.Graph, states, f, variances node) (drift, diffusion, slope node) {
	perRootTime := 1 / math.Sqrt(m.Architecture.Scales.TimeUnit)
	scale := m.PerTarget(g, func(_ int, state data.Feature) float64 { return state.Scale })
	slope = g.Scale(perRootTime, g.Mul(scale, m.WhereLog(g, states, g.Constant(1))))
	ito := m.WhereLog(g, g.Scale(0.5, g.Mul(scale, variances)), g.Constant(0))
	return g.Scale(perRootTime, g.Mul(slope, g.Add(f, ito))), g.Mul(slope, g.Sqrt(variances)), slope
}

// unitsRollout maps a state, the model's drift and its variances to the drift and the diffusion.
func (m *Model) unitsRollout() graph.Rollout {
	d := m.Equation.Dim
	return graph.Rollout{Inputs: 3 * d, Body: func(g *graph.Graph, input node) node {
		parts := g.Split(input, d, d, d)
		drift, diffusion, _ := m.inDataUnits(g, parts[0], parts[1], parts[2])
		return g.Join(drift, diffusion)
	}}
}

// Field evaluates the members' mean drift and noise at each row's state. A row
// without a whole state gets NaN.
func (m *Model) Field(ctx context.Context, t *data.Table) ([]Local, error) {
	if err := m.needPaths("field"); err != nil {
		return nil, err
	}
	rows, _, err := starts(m.Core, t)
	if err != nil {
		return nil, err
	}
	return m.FieldAt(ctx, TransitionsOf(rows))
}

// FieldAt is [Model.Field] at the starts of transitions.
func (m *Model) FieldAt(ctx context.Context, t Transitions) ([]Local, error) {
	if err := m.needPaths("field"); err != nil {
		return nil, err
	}
	const fieldRows = 128
	locals := make([]Local, t.Len())
	return locals, m.Options.InBlocks(ctx, "evaluating the fields", t.Len(), fieldRows, func(from, to int) error {
		return m.fillLocals(locals[from:to], t, from)
	})
}

func (m *Model) fillLocals(locals []Local, t Transitions, first int) error {
	d := m.Equation.Dim
	batch := engine.Batch[float32]{Paths: 1}
	for i := range locals {
		batch.Inputs = m.AppendStart(batch.Inputs, t, first+i)
	}
	outputs, err := m.Gather(nil, len(locals), 1, m.members.On(batch))
	if err != nil {
		return err
	}
	means := make([]float64, len(locals)*3*d)
	for i := range locals {
		for k := range d {
			locals[i].State = append(locals[i].State, t.From[k][first+i])
		}
		own := means[i*3*d:]
		copy(own, locals[i].State)
		for member := range m.Members {
			for j, v := range outputs.Of(member, i) {
				own[d+j] += float64(v) / float64(len(m.Members))
			}
		}
	}
	converted, err := m.fields.Forward(make([]float64, m.Parameters()), engine.Batch[float64]{Inputs: means, Paths: 1})
	for i := 0; i < len(locals) && err == nil; i++ {
		own := converted[i*2*d:][:2*d]
		if !t.From.Complete(first + i) {
			own = slices.Repeat([]float64{math.NaN()}, 2*d)
		}
		locals[i].Drift = own[:d:d]
		locals[i].Diffusion = own[d : 2*d : 2*d]
	}
	return err
}

// Predictor implements [family.Model]. It gives what [Model.Field] does, and all of g·gᵀ by rows.
func (m *Model) Predictor([]uint32) (*family.Predictor, error) {
	d := m.Equation.Dim
	combine := func(g *graph.Graph, columns node, members []node) []family.Output {
		parts := g.Split(family.Average(g, members), d, d*d)
		variances := g.Gather(parts[1], d, func(j int) int { return j*d + j })
		drift, diffusion, slope := m.inDataUnits(g, g.Columns(columns, 0, d), parts[0], variances)
		covariance := g.Mul(g.Mul(g.Repeat(slope, d), g.Tile(slope, d)), parts[1])
		return []family.Output{
			{Name: "drift", Value: drift}, {Name: "diffusion", Value: diffusion},
			{Name: "covariance", Value: covariance},
		}
	}
	return &family.Predictor{
		Columns:  slices.Concat(m.Targets, m.Inputs),
		Member:   m.fieldRollout(model.Diffusion.Covariance),
		Combine:  combine,
		Metadata: map[string]string{"time_unit": m.Timing.Unit()},
	}, m.needPaths("an export of the drift and the noise")
}
