package table

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/solver"
)

type node = *graph.Node

// input is that of a table model's rollouts. Only training has targets.
type input struct {
	graph.Frame
	encoded, stepSize, targets graph.Slot
}

func newInput(encoded, targets int) (in input) {
	in.encoded = in.Add(encoded)
	in.stepSize = in.Add(1)
	in.targets = in.Add(targets)
	return in
}

// pack appends a row of the input, but for its targets.
func (m *Model) pack(in *input, batch []float32, rows *family.Rows, row, steps int) []float32 {
	batch, packed := in.Grow(batch)
	m.Inputs.Append(in.encoded.In(packed)[:0], rows.Inputs, row)
	in.setSteps(batch, steps)
	return batch
}

// setSteps sets the step size in a batch's last row.
func (in *input) setSteps(batch []float32, steps int) {
	in.stepSize.In(batch[len(batch)-in.Width:])[0] = 1 / float32(steps)
}

// turns is how often the loop runs for a number of steps. For numbers, an SDE's last step is taken in closed form.
func (m *Model) turns(steps int) int {
	if m.Stochastic && !m.Architecture.Classes {
		return steps - 1
	}
	return steps
}

func (m *Model) rollout(in input) graph.Rollout {
	return graph.Rollout{Inputs: in.Width, Body: func(g *graph.Graph, packed node) node {
		return g.Join(m.output(g, in.encoded.Of(g, packed), in.stepSize.Of(g, packed)), in.targets.Of(g, packed))
	}}
}

// output is, for classes, each path's logits. For numbers it is the means, then the variances,
// of a Gaussian for each target: for an SDE, the exact law of the last step.
func (m *Model) output(g *graph.Graph, encoded, h node) node {
	a := &m.Architecture
	x := m.Start(g, encoded)
	head := model.Head{Outputs: a.Outputs, Gain: model.SmallGain}
	var mean node
	switch {
	case m.Stochastic && a.Classes:
		mean = m.readout(g, m.Dynamics(g, nil, h).Solve(solver.Euler, x))
	case m.Stochastic:
		last := m.Dynamics(g, nil, h).LastStep(x)
		return g.Join(m.readout(g, last.Mean), g.Mul(h, m.readoutVariance(g, last.Noise)))
	case a.Kind == model.ODE || a.Kind == model.ResNet:
		x = m.Flow(g, x, nil, h)
		mean = m.readout(g, x)
	default:
		mean = a.Drift.Apply(g, "direct", x, head)
	}
	if a.Classes {
		return mean
	}
	// A baseline predicts its standard deviation from its last state.
	head.Bias = a.StartLevel()
	return g.Join(mean, g.Square(a.Squash(g, a.Diffusion.Apply(g, "spread", x, head))))
}

// ramp is one feature of the piecewise-linear encoding. It rises from −½ to ½ as
// an input column goes from From to To.
type ramp struct {
	Column int     `json:"column"`
	From   float64 `json:"from"`
	To     float64 `json:"to"`
}

// encodingDecay is stronger than the networks', as each ramp rests on few rows.
const encodingDecay = 5

// Start is the first state X₀: the encoded row, then the augmented coordinates. Those are
// zero, or a learned linear function of the ramps.
func (m *Model) Start(g *graph.Graph, encoded *graph.Node) *graph.Node {
	a := &m.Architecture
	if a.Augment == 0 {
		return encoded
	}
	if len(a.Ramps) == 0 {
		return g.Route(encoded, graph.Placing(a.Inputs, m.Equation.Dim, 0))
	}
	var slopes, shifts []float64
	for _, r := range a.Ramps {
		slopes = append(slopes, 1/(r.To-r.From))
		shifts = append(shifts, -(r.From+r.To)/2/(r.To-r.From))
	}
	columns := g.Gather(encoded, len(a.Ramps), func(i int) int { return a.Ramps[i].Column })
	ramps := g.Clamp(g.Add(g.Mul(columns, g.Constant(slopes...)), g.Constant(shifts...)), -0.5, 0.5)
	weights := g.Parameter("encoding.weight", len(a.Ramps), a.Augment, graph.Init{Decay: encodingDecay})
	return g.Join(encoded, g.MatMul(ramps, weights))
}

const alphaName = "alpha"

// Alpha is a member's α, with a column for each output.
func (m *Model) Alpha(member int) *mat.Dense { return m.Weights(member).Matrix(alphaName) }

// alpha starts on the augmented coordinates, if there are any.
func (m *Model) alpha(g *graph.Graph) node {
	a, dim := &m.Architecture, m.Equation.Dim
	start := graph.Init{Spread: 1 / math.Sqrt(float64(dim))}
	if a.Augment >= a.Outputs {
		start = graph.Init{Spread: 0.01, Mean: make([]float64, dim*a.Outputs)}
		for i := range a.Augment {
			start.Mean[(a.Inputs+i)*a.Outputs+i%a.Outputs] = math.Sqrt(float64(a.Outputs) / float64(a.Augment))
		}
	}
	return g.Parameter(alphaName, dim, a.Outputs, start)
}

// readout is ⟨α, x⟩ for each output.
func (m *Model) readout(g *graph.Graph, x node) node { return g.MatMul(x, m.alpha(g)) }

// readoutVariance is αᵀaα for each output.
func (m *Model) readoutVariance(g *graph.Graph, noise model.Diffusion) node {
	alpha := g.Broadcast(m.alpha(g))
	variances := make([]node, m.Architecture.Outputs)
	for k := range variances {
		variances[k] = noise.Along(g.Gather(alpha, m.Equation.Dim, func(j int) int { return j*len(variances) + k }))
	}
	return g.Join(variances...)
}
