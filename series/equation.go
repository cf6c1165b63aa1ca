package series

import (
	"cmp"
	"math"
	"slices"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/solver"
)

type node = *graph.Node

// The parameters beside those of the drift and the noise.
const (
	impulseWeight    = "impulse.weight"
	measurementScale = "measurement.scale"
	volatilityShape  = "volatility" // the logarithm of its rate, and its standard deviation
	burstSize        = "burst"
	hiddenStart      = "start.hidden"
	levelStart       = "start.levels"
)

// The standard deviations of the volatility and of a burst stay below these, which the filter's rule can follow.
const (
	mostVolatility = 4
	mostBurst      = 3
)

// setEquation gives the model its shape, its drift and its noise.
func (m *Model) setEquation() {
	a := &m.Architecture
	m.measured = len(m.Targets)
	if r := m.Measuring.Readout; r != nil {
		m.measured = r.Kept
	}
	m.moving = m.measured + m.parts.Hidden
	if m.parts.Levels {
		m.levels = m.measured
	}
	m.all = m.moving + m.levels
	m.Equation = model.Equation{Dim: m.moving}
	for _, in := range m.inputs() {
		m.Equation.Covariates += in.Width
	}
	m.SetNoise(&a.Scales, m.builtInNoise())
	m.SetDrift(&a.Scales, func(name string) model.Drift { return m.builtInDrift(name, m.Stochastic) })
	m.filtered = m.Equation
	if _, open := m.Equation.Drift.(model.Open); open {
		m.filtered.Drift = m.builtInDrift("drift", false)
	}
}

func (m *Model) sight() model.Sight {
	s := model.Sight{Scales: &m.Architecture.Scales, Dim: m.moving, Inputs: m.inputs()}
	for _, a := range m.Measuring.Angles {
		s.Angles = append(s.Angles, a.Angle)
	}
	return s
}

func (m *Model) builtInDrift(name string, braked bool) model.Drift {
	a := &m.Architecture
	switch {
	case a.MaxGrowth != nil:
		return model.Walled{Scales: &a.Scales, Inside: model.Capped{MLP: a.Drift, Growth: *a.MaxGrowth}}
	case a.Parts == nil && a.Kind == model.Linear:
		return model.Confined{Scales: &a.Scales}
	case a.Parts == nil:
		return model.Confined{Scales: &a.Scales, Parts: []model.Drift{
			model.Cubic{Scales: &a.Scales, Name: name, Outputs: m.moving},
			model.Network{MLP: a.Drift, Name: name, Dim: m.moving},
		}}
	}
	open := model.Open{Sight: m.sight(), Name: name, Cubic: m.parts.Cubic, Braked: braked}
	if m.parts.Network {
		open.Network = &a.Drift
	}
	return open
}

func (m *Model) builtInNoise() model.Noise {
	a := &m.Architecture
	if a.Parts == nil {
		return model.Scaled{Noise: a.NewNoise(0), By: a.Scales.NoiseScale}
	}
	free := model.Free{Sight: m.sight(), Curved: m.parts.CurvedNoise}
	free.Correlated = m.moving > 1 && (a.Noise == model.Full || m.parts.Hidden > 0)
	if m.parts.Network && a.Noise != model.Additive {
		free.Network = &a.Diffusion
	}
	return free
}

// lumped reports whether the noise of a step comes at its end, as in the models without noise of their
// own, and in format 1.
func (m *Model) lumped() bool { return m.Architecture.Scheme == "" }

// flow takes a state through one step.
func (m *Model) flow(d solver.Dynamics, x node) node {
	if m.Blocks == nil {
		return family.MustScheme(cmp.Or(m.Architecture.Scheme, m.Spec.Solver)).Step(d, x, nil)
	}
	d.H = d.Graph.Scale(1/float64(len(m.Blocks)), d.H)
	return m.ThroughBlocks(d, x)
}

func (m *Model) isLinear() bool {
	open, ok := m.Equation.Drift.(model.Open)
	return ok && !open.Cubic && open.Network == nil && open.Angles == nil
}

func row(g *graph.Graph, name string, width int) node {
	return g.Broadcast(g.Parameter(name, 1, width, graph.Init{}))
}

// leastError is the variance of an exact measurement, which float32 cannot tell from less.
const leastError = 1e-12

// space is the model in a graph, with one of its two equations.
func (m *Model) space(g *graph.Graph, e model.Equation) solver.StateSpace {
	s := solver.StateSpace{
		Graph: g, Equation: e, Constants: m.levels, Flow: m.flow, Linear: m.isLinear(), Lumped: m.lumped(),
	}
	floor := slices.Repeat([]float64{leastError}, m.measured)
	for k, variance := range m.Measuring.Rounding {
		floor[k] += variance
	}
	s.Error = g.Constant(floor...)
	if m.parts.MeasurementNoise {
		s.Error = g.Add(s.Error, g.Square(row(g, measurementScale, m.measured)))
	}
	if m.parts.Volatility {
		parts := g.Split(row(g, volatilityShape, 2), 1, 1)
		s.Volatility.Rate = g.Exp(g.Clamp(parts[0], math.Inf(-1), 30))
		s.Volatility.Variance = g.Square(g.SoftClamp(parts[1], mostVolatility))
	}
	if m.parts.Bursts {
		s.Burst = g.Square(g.SoftClamp(row(g, burstSize, 1), mostBurst))
	}
	return s
}

// learnsStart reports whether the coordinates that are not measured have a law of their own at the start of a series.
func (m *Model) learnsStart() bool { return m.Measuring.ManySeries && m.all > m.measured }

// start is the belief at the first row of a series, from one in which the coordinates that are not measured are
// standard normals. Each of those gets a slope on every measured one, a mean and the logarithm of a scale.
func (m *Model) start(g *graph.Graph, b solver.Belief) solver.Belief {
	if !m.learnsStart() {
		return b
	}
	d := m.measured
	n := m.all
	var learned []node
	for i, count := range []int{m.parts.Hidden, m.levels} {
		if count > 0 {
			p := g.Parameter([]string{hiddenStart, levelStart}[i], count, d+2, graph.Init{})
			learned = append(learned, g.Broadcast(p))
		}
	}
	rows := graph.ByRows(g.Join(learned...), n-d).Block(-d, 0, n, d+2)
	scales := g.Exp(g.Entries(rows.Block(0, d+1, n, 1)))
	slopes := g.Entries(rows.Block(0, 0, n, d).Block(0, 0, n, n))
	change := graph.ByRows(g.Add(slopes, g.Entries(graph.Diagonal(scales))), n)
	return solver.Belief{
		Mean:       g.Add(g.Product(change, graph.Vector(b.Mean)).Value, g.Entries(rows.Block(0, d, n, 1))),
		Covariance: g.Sandwich(change, b.Covariance),
	}
}

// declaration uses every parameter: those of the drift first, then those of the noise, as format 1 lays them out.
func (m *Model) declaration() graph.Rollout {
	return graph.Rollout{Inputs: m.moving + m.Equation.Covariates, Body: func(g *graph.Graph, input node) node {
		parts := g.Split(input, m.moving, m.Equation.Covariates)
		d := m.Dynamics(g, parts[1], g.Constant(1))
		moved := m.flow(d, parts[0])
		noise := d.Diffusion(parts[0]).Variances()
		m.space(g, m.Equation)
		m.start(g, solver.Belief{
			Mean:       g.Constant(make([]float64, m.all)...),
			Covariance: g.Constant(make([]float64, m.triangle())...),
		})
		m.impulseMatrix(g)
		return g.Join(moved, noise)
	}}
}

// impulseMatrix is that by which the impulses move the state, or nil.
func (m *Model) impulseMatrix(g *graph.Graph) node {
	if len(m.Measuring.Impulses) == 0 {
		return nil
	}
	return g.Parameter(impulseWeight, len(m.Measuring.Impulses), m.moving, graph.Init{})
}
