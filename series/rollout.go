package series

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/solver"
)

type node = *graph.Node

// input is that of the rollouts over a transition.
type input struct {
	graph.Frame
	// start is the state and its covariates.
	start, stepSize, steps, to graph.Slot
}

func newInput(states, covariates int) (in input) {
	in.start = in.Add(states + covariates)
	in.stepSize = in.Add(1)
	in.steps = in.Add(1)
	in.to = in.Add(states)
	return in
}

// AppendStart appends a transition's standardised state and covariates.
func (m *Model) AppendStart(out []float32, t Transitions, row int) []float32 {
	return m.Inputs.Append(m.Targets.Append(out, t.From, row), t.Inputs, row)
}

// pack appends a row of the input.
func (m *Model) pack(batch []float32, t Transitions, row, steps int) []float32 {
	in := &m.input
	batch, packed := in.Grow(batch)
	m.AppendStart(in.start.In(packed)[:0], t, row)
	in.stepSize.In(packed)[0] = float32(t.Gap[row] / m.Architecture.Scales.TimeUnit / float64(steps))
	in.steps.In(packed)[0] = float32(steps)
	if len(t.Targets) > 0 {
		m.Targets.Append(in.to.In(packed)[:0], t.Targets, row)
	}
	return batch
}

// turns is how often the loop runs for a number of steps. An SDE's last step is taken in closed form.
func (m *Model) turns(steps int) int {
	if m.Stochastic {
		return steps - 1
	}
	return steps
}

// split parts a state from its covariates, which are nil if there are none.
func (m *Model) split(g *graph.Graph, start node) (x, covariates node) {
	parts := g.Split(start, m.Equation.Dim, m.Equation.Covariates)
	return parts[0], parts[1]
}

// move is a transition in a graph.
type move struct {
	solver.Dynamics
	from, steps, to node
}

func (m *Model) moveOf(g *graph.Graph, packed node) move {
	in := &m.input
	from, covariates := m.split(g, in.start.Of(g, packed))
	return move{m.Dynamics(g, covariates, in.stepSize.Of(g, packed)), from, in.steps.Of(g, packed), in.to.Of(g, packed)}
}

// baselineLaw is the law that a model without noise gives to a transition: a Gaussian around its flow.
func (m *Model) baselineLaw(v move) solver.Gaussian {
	g := v.Graph
	mean := m.Flow(g, v.from, v.Covariates, v.H)
	return solver.Gaussian{Mean: mean, Time: g.Mul(v.H, v.steps), Noise: v.Diffusion(v.from)}
}

// forecastRollout gives the means, then the variances, of each path's last step.
func (m *Model) forecastRollout() graph.Rollout {
	return graph.Rollout{Inputs: m.input.Width, Body: func(g *graph.Graph, packed node) node {
		v := m.moveOf(g, packed)
		var last solver.Gaussian
		if m.Stochastic {
			last = v.LastStep(v.from)
		} else {
			last = m.baselineLaw(v)
		}
		return g.Join(last.Mean, g.Mul(last.Time, last.Noise.Variances()))
	}}
}

// likelihoodRollout gives each path's log-weight. The loss is minus the logarithm of the mean weight.
func (m *Model) likelihoodRollout() graph.Rollout {
	return graph.Rollout{
		Inputs: m.input.Width,
		Body: func(g *graph.Graph, packed node) node {
			v := m.moveOf(g, packed)
			if m.Stochastic {
				return v.Bridge(v.from, v.to, v.steps)
			}
			return m.baselineLaw(v).LogDensity(v.to)
		},
		Loss: func(g *graph.Graph, logWeight node) node { return g.Scale(-1, g.LogMeanExp(logWeight)) },
	}
}

// advanceInput is that of advanceRollout.
func (m *Model) advanceInput() (frame graph.Frame, start, stepSize graph.Slot) {
	start = frame.Add(m.Equation.Dim + m.Equation.Covariates)
	stepSize = frame.Add(1)
	return frame, start, stepSize
}

// advanceRollout gives the state that each path reaches.
func (m *Model) advanceRollout() graph.Rollout {
	frame, start, stepSize := m.advanceInput()
	return graph.Rollout{Inputs: frame.Width, Body: func(g *graph.Graph, packed node) node {
		x, covariates := m.split(g, start.Of(g, packed))
		return m.Dynamics(g, covariates, stepSize.Of(g, packed)).Solve(solver.Euler, x)
	}}
}
