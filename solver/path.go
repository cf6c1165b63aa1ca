package solver

import "github.com/nsde/nsde/graph"

// Path is where one path of a [StateSpace] has come.
type Path struct {
	State *graph.Node
	// Level is the volatility, Burst the burst in force, and Anchor the state where the next lump's time began.
	Level, Burst, Anchor *graph.Node
}

func (p *Path) parts() []**graph.Node { return present(&p.State, &p.Level, &p.Burst, &p.Anchor) }

// Parts lists those of a path, for a scan.
func (p Path) Parts() []*graph.Node { return values(p.parts()) }

// With is a path of the same form that has the parts of a scan's state.
func (p Path) With(state []*graph.Node) Path {
	assign(p.parts(), state)
	return p
}

// Normals is how many one leg of a path takes: those for the state, and those for the scale of its noise.
func (s StateSpace) Normals() (state, scale int) {
	state = s.Equation.Noise.Normals(s.Equation.Dim)
	if !s.Lumped {
		state *= len(simpson)
	}
	if s.Scaled() {
		scale = 2
	}
	return state, scale
}

// Advance takes a path through a leg, by the steps that [StateSpace.Predict] takes. Where fresh is above
// 0, a new burst begins.
func (s StateSpace) Advance(p Path, leg Leg, fresh, stateNormals, scaleNormals *graph.Node) Path {
	g := s.Graph
	logScale := g.Constant(0)
	if p.Level != nil {
		kept := s.fading(leg)
		spread := g.RootOrZero(g.Mul(s.Volatility.Variance, g.Shift(g.Scale(-1, g.Square(kept)), 1)))
		p.Level = g.Add(g.Mul(kept, p.Level), g.Mul(spread, g.Columns(scaleNormals, 0, 1)))
		logScale = p.Level
	}
	if p.Burst != nil {
		drawn := g.Sub(g.Mul(g.Sqrt(s.Burst), g.Columns(scaleNormals, 1, 1)), g.Scale(0.5, s.Burst))
		p.Burst = g.Select(fresh, drawn, p.Burst)
		logScale = g.Add(logScale, p.Burst)
	}
	kick := func(share float64, at, time, w *graph.Node) *graph.Node {
		size := g.Sqrt(time)
		if s.Scaled() {
			size = g.Mul(size, g.Exp(g.Scale(0.5, logScale)))
		}
		return s.padded(g.Mul(size, s.diffusion(leg, share, at).Kick(w)), p.State)
	}

	p.State = s.pushed(leg, p.State)
	if s.Lumped {
		p.State = g.Add(s.flow(leg, 0, 1, p.State), kick(0, p.Anchor, leg.Lump, stateNormals))
		p.Anchor = g.Select(leg.Lump, p.State, p.Anchor)
		return p
	}
	each := graph.Width(stateNormals) / len(simpson)
	for i, weight := range simpson {
		share := float64(i) / 2
		p.State = g.Add(p.State, kick(share, p.State, g.Scale(weight, leg.H), g.Columns(stateNormals, i*each, each)))
		if share < 1 {
			p.State = s.flow(leg, share, share+0.5, p.State)
		}
	}
	return p
}
