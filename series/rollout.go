package series

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/solver"
)

// beliefFrame lays out a belief as the filter takes it and returns it.
type beliefFrame struct {
	graph.Frame
	mean, covariance graph.Slot
	// own is 1 if the model is to make its own start of the mean and the covariance.
	// resumed is 1 if rest has the other parts of the belief.
	own, resumed, rest graph.Slot
}

func (m *Model) beliefFrame() (f beliefFrame) {
	f.mean = f.Add(m.all)
	f.covariance = f.Add(m.triangle())
	f.own = f.Add(1)
	f.resumed = f.Add(1)
	rest := 0
	if m.parts.Volatility {
		rest += 2
	}
	if m.parts.Volatility || m.parts.Bursts {
		rest += m.triangle()
	}
	if m.lumped() {
		rest += m.all
	}
	f.rest = f.Add(rest)
	return f
}

// begin unpacks a belief.
func (m *Model) begin(s solver.StateSpace, input node) solver.Belief {
	g := s.Graph
	f := m.beliefFrame()
	b := solver.Belief{Mean: f.mean.Of(g, input), Covariance: f.covariance.Of(g, input)}
	if m.learnsStart() {
		own := m.start(g, b)
		b.Mean = g.Select(f.own.Of(g, input), own.Mean, b.Mean)
		b.Covariance = g.Select(f.own.Of(g, input), own.Covariance, b.Covariance)
	}
	state := s.Begin(b).State()
	first := 0
	for i := 2; i < len(state); i++ {
		given := g.Columns(f.rest.Of(g, input), first, graph.Width(state[i]))
		state[i] = g.Select(f.resumed.Of(g, input), given, state[i])
		first += graph.Width(given)
	}
	return s.Begin(b).With(state)
}

// likelihoodRollout gives minus the weighted sum of a window's log-likelihoods.
func (m *Model) likelihoodRollout() graph.Rollout {
	body := func(g *graph.Graph, input node) node {
		s := m.space(g, m.filtered)
		first := m.begin(s, input)
		step := func(state []node, _, packed node) ([]node, node) {
			u := s.Measure(s.Predict(first.With(state[1:]), m.legOf(g, packed)), m.leg.measured.Of(g, packed))
			total := g.Sub(state[0], g.Mul(m.leg.weight.Of(g, packed), u.LogLikelihood))
			return append([]node{total}, u.State()...), nil
		}
		return g.Scan(graph.Scan{Start: append([]node{g.Constant(0)}, first.State()...), Step: step})[0]
	}
	loss := func(_ *graph.Graph, total node) node { return total }
	return graph.Rollout{Inputs: m.beliefFrame().Width, StepInputs: m.leg.Width, Body: body, Loss: loss}
}

// findingFrame lays out what the filter writes at each step.
type findingFrame struct {
	graph.Frame
	logLikelihood graph.Slot
	// expected is the mean before the measurement. The variance of that is old + e^s·fresh,
	// where s has the mean and the standard deviation in scale.
	expected, old, fresh, scale graph.Slot
	// mean, covariance and volatility, which is a mean and a variance, are those after it.
	mean, covariance, volatility graph.Slot
	// The smoother also needs the covariance before the measurement, and the step's slope.
	before, slope graph.Slot
}

func (m *Model) findingFrame(sloped bool) (f findingFrame) {
	f.logLikelihood = f.Add(1)
	f.expected = f.Add(m.all)
	f.old = f.Add(m.measured)
	f.fresh = f.Add(m.measured)
	f.scale = f.Add(2)
	f.mean = f.Add(m.all)
	f.covariance = f.Add(m.triangle())
	f.volatility = f.Add(2)
	if sloped {
		f.before = f.Add(m.triangle())
		f.slope = f.Add(m.all * m.all)
	}
	return f
}

// filterRollout writes its findings, and returns the last belief.
func (m *Model) filterRollout(sloped bool) graph.Rollout {
	body := func(g *graph.Graph, input node) node {
		s := m.space(g, m.filtered)
		first := m.begin(s, input)
		step := func(state []node, _, packed node) ([]node, node) {
			var before solver.Belief
			var slope graph.Matrix
			if sloped {
				before, slope = s.PredictWithSlope(first.With(state), m.legOf(g, packed))
			} else {
				before = s.Predict(first.With(state), m.legOf(g, packed))
			}
			u := s.Measure(before, m.leg.measured.Of(g, packed))
			findings := m.findings(s, before, u)
			if sloped {
				findings = g.Join(findings, u.Before, g.Entries(slope))
			}
			return u.State(), findings
		}
		last := g.Scan(graph.Scan{Start: first.State(), Step: step})
		return g.Join(append([]node{last[0], last[1], g.Constant(0, 1)}, last[2:]...)...)
	}
	return graph.Rollout{Inputs: m.beliefFrame().Width, StepInputs: m.leg.Width, Body: body}
}

func (m *Model) findings(s solver.StateSpace, before solver.Belief, u solver.Update) node {
	g := s.Graph
	variances := func(covariance node) node {
		return g.DiagonalEntries(graph.Symmetric(covariance).Block(0, 0, m.measured, m.measured))
	}
	whole := variances(before.Covariance)
	old := whole
	if s.Scaled() {
		old = variances(before.Inherited)
	}
	volatility := g.Constant(0, 0)
	if u.Level != nil {
		volatility = g.Join(u.Level, u.Doubt)
	}
	scale := g.Join(s.ScaleLaw(before))
	return g.Join(u.LogLikelihood, before.Mean, g.Add(old, s.Error), g.Sub(whole, old), scale,
		u.Mean, u.Covariance, volatility)
}

// smootherRollout goes backwards from a mean and a covariance, and writes those of each step. It
// reads the filter's findings at the start of a leg, followed by those at its end.
func (m *Model) smootherRollout() graph.Rollout {
	f := m.findingFrame(true)
	body := func(g *graph.Graph, input node) node {
		step := func(state []node, _, packed node) ([]node, node) {
			ends := g.Split(packed, f.Width, f.Width)
			start := solver.Belief{Mean: f.mean.Of(g, ends[0]), Covariance: f.covariance.Of(g, ends[0])}
			end := solver.Belief{Mean: f.expected.Of(g, ends[1]), Covariance: f.before.Of(g, ends[1])}
			slope := graph.ByRows(f.slope.Of(g, ends[1]), m.all)
			b := solver.Smooth(g, start, end, slope, solver.Belief{Mean: state[0], Covariance: state[1]})
			return b.State(), g.Join(b.State()...)
		}
		return g.Join(g.Scan(graph.Scan{Start: g.Split(input, m.all, m.triangle()), Step: step})...)
	}
	return graph.Rollout{Inputs: m.all + m.triangle(), StepInputs: 2 * f.Width, Body: body}
}

// pathFrame lays out where a path has come.
type pathFrame struct {
	graph.Frame
	state, level, burst, anchor graph.Slot
	// sign multiplies the path's normals, and bias adds to its drift.
	sign, bias graph.Slot
}

func (m *Model) pathFrame() (f pathFrame) {
	ifUsed := func(used bool, width int) graph.Slot {
		if !used {
			width = 0
		}
		return f.Add(width)
	}
	f.state = f.Add(m.all)
	f.level = ifUsed(m.parts.Volatility, 1)
	f.burst = ifUsed(m.parts.Bursts, 1)
	f.anchor = ifUsed(m.lumped(), m.all)
	f.sign = f.Add(1)
	f.bias = f.Add(m.all)
	return f
}

// pathRollout writes the measured coordinates of a path after each step, and returns where it has come.
func (m *Model) pathRollout() graph.Rollout {
	f := m.pathFrame()
	body := func(g *graph.Graph, input node) node {
		s := m.space(g, m.Equation)
		first := solver.Path{
			State: f.state.Of(g, input), Level: f.level.Of(g, input),
			Burst: f.burst.Of(g, input), Anchor: f.anchor.Of(g, input),
		}
		sign := f.sign.Of(g, input)
		bias := f.bias.Of(g, input)
		ofState, ofScale := s.Normals()
		step := func(state []node, noise, packed node) ([]node, node) {
			normals := g.Split(noise, ofState, ofScale)
			leg := m.legOf(g, packed)
			p := s.Advance(first.With(state), leg, m.leg.fresh.Of(g, packed), g.Mul(sign, normals[0]), normals[1])
			p.State = g.Add(p.State, g.Mul(leg.H, bias))
			return p.Parts(), g.Columns(p.State, 0, m.measured)
		}
		last := g.Scan(graph.Scan{Start: first.Parts(), Noise: ofState + ofScale, Step: step})
		return g.Join(append(last, sign, bias)...)
	}
	return graph.Rollout{Inputs: f.Width, StepInputs: m.leg.Width, Body: body}
}
