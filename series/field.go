package series

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
)

// Local is a series model's drift and noise at one state: Itô, in the data's units. They are averaged
// over the coordinates that are not measured, and over the seasons.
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

func constantOf(g *graph.Graph, m mat.Matrix) node {
	rows, _ := m.Dims()
	return g.ConstantMatrix(rows, mat.DenseCopyOf(m).RawMatrix().Data)
}

// completions are whole states for some measured coordinates, over which a mean is exact for a cubic.
func (m *Model) completions(g *graph.Graph, measured node) (states []node) {
	count := m.all - m.measured
	if count == 0 {
		return []node{measured}
	}
	u := m.unmeasured()
	mean := g.Add(g.MatMul(measured, constantOf(g, u.slopes)), g.Constant(u.offset...))
	for j := range count {
		for _, sign := range []float64{-1, 1} {
			deviation := g.Scale(sign*math.Sqrt(float64(count)), g.Constant(mat.Col(nil, j, u.root)...))
			states = append(states, g.Join(measured, g.Add(mean, deviation)))
		}
	}
	return states
}

// fieldRollout maps the standardised columns and covariates to the columns' f, then to all of g·gᵀ or its diagonal.
func (m *Model) fieldRollout(whole bool) graph.Rollout {
	columns := len(m.Targets)
	d := m.measured
	body := func(g *graph.Graph, input node) node {
		parts := g.Split(input, columns, m.Inputs.Width())
		measured := parts[0]
		loadings := mat.NewDense(columns, d, nil)
		for k := range columns {
			loadings.SetRow(k, m.loadings(k))
		}
		out := m.Measuring.Readout
		if out != nil {
			var projection mat.Dense
			projection.Apply(func(_, j int, loading float64) float64 {
				return loading / (out.Spread[j] * out.Spread[j])
			}, loadings)
			measured = g.MatMul(measured, constantOf(g, &projection))
		}
		given := []node{parts[1]}
		if timely := m.appendTimely(nil, math.NaN()); timely != nil {
			given = append(given, g.Constant(graph.Convert[float64](timely)...))
		}
		var drifts, covariances []node
		for _, z := range m.completions(g, measured) {
			state := g.Split(z, m.moving, m.levels)
			var covariates node
			if m.Equation.Covariates > 0 {
				covariates = g.Join(append(slices.Clone(given), state[1])...)
			}
			dynamics := m.Dynamics(g, covariates, nil)
			drifts = append(drifts, g.Columns(dynamics.Drift(state[0]), 0, d))
			covariances = append(covariances, g.Columns(dynamics.Diffusion(state[0]).Triangle(), 0, graph.Triangle(d)))
		}
		f := family.Average(g, drifts)
		a := graph.Symmetric(family.Average(g, covariances))
		if out != nil {
			f = g.MatMul(f, constantOf(g, loadings.T()))
			a = graph.Symmetric(g.Sandwich(graph.ByRows(g.Constant(loadings.RawMatrix().Data...), columns), a.Value))
		}
		if whole {
			return g.Join(f, g.Entries(a))
		}
		return g.Join(f, g.DiagonalEntries(a))
	}
	return graph.Rollout{Inputs: columns + m.Inputs.Width(), Body: body}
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
	d := len(m.Targets)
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
	d := len(m.Targets)
	batch := engine.Batch[float32]{Paths: 1}
	for i := range locals {
		batch.Inputs = m.Inputs.Append(m.Targets.Append(batch.Inputs, t.From, first+i), t.Inputs, first+i)
	}
	outputs, err := m.Gather(nil, len(locals), 1, m.fields.On(batch))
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
	converted, err := m.units.Forward(make([]float64, m.Parameters()), engine.Batch[float64]{Inputs: means, Paths: 1})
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
	d := len(m.Targets)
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
		Member:   m.fieldRollout(true),
		Combine:  combine,
		Metadata: map[string]string{"time_unit": m.Unit()},
	}, m.needPaths("an export of the drift and the noise")
}
