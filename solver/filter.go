package solver

import (
	"math"

	"github.com/nsde/nsde/graph"
)

// Belief is a Gaussian law of the state, and one of the volatility. Symmetric matrices are given by
// their lower triangles.
type Belief struct {
	Mean, Covariance *graph.Node
	// Level and Doubt are the mean and the variance of the volatility.
	Level, Doubt *graph.Node
	// Inherited is the part of the covariance that is older than the last measurement, so that no scale changes it.
	Inherited *graph.Node
	// Anchor is the mean where the time of the next lump of noise began.
	Anchor *graph.Node
}

// Begin completes a belief of which only the mean and the covariance need be given.
func (s StateSpace) Begin(b Belief) Belief {
	if s.Volatility.Rate != nil && b.Level == nil {
		b.Level = s.Graph.Constant(0)
		b.Doubt = s.Volatility.Variance
	}
	if s.Scaled() && b.Inherited == nil {
		b.Inherited = b.Covariance
	}
	if s.Lumped && b.Anchor == nil {
		b.Anchor = b.Mean
	}
	return b
}

func (b *Belief) parts() []**graph.Node {
	return present(&b.Mean, &b.Covariance, &b.Level, &b.Doubt, &b.Inherited, &b.Anchor)
}

// State lists the parts of a belief, for a scan.
func (b Belief) State() []*graph.Node { return values(b.parts()) }

// With is a belief of the same form that has the parts of a scan's state.
func (b Belief) With(state []*graph.Node) Belief {
	assign(b.parts(), state)
	return b
}

// prediction is a belief on its way through a leg.
type prediction struct {
	StateSpace
	Belief
	leg Leg
	// slope is the derivative of the last piece of flow, and whole that of all so far, if it is wanted.
	slope, whole graph.Matrix
	wantsWhole   bool
}

// Predict takes a belief through a leg.
func (s StateSpace) Predict(b Belief, leg Leg) Belief {
	p := prediction{StateSpace: s, Belief: b, leg: leg}
	p.run()
	return p.Belief
}

// PredictWithSlope also gives the derivative of the new state by the old, averaged over the belief.
func (s StateSpace) PredictWithSlope(b Belief, leg Leg) (Belief, graph.Matrix) {
	p := prediction{StateSpace: s, Belief: b, leg: leg, wantsWhole: true}
	p.run()
	return p.Belief, p.whole
}

func (p *prediction) run() {
	g := p.Graph
	p.Mean = p.pushed(p.leg, p.Mean)
	if p.Level != nil {
		kept := p.fading(p.leg)
		p.Level = g.Mul(kept, p.Level)
		p.Doubt = g.Add(p.Volatility.Variance, g.Mul(g.Square(kept), g.Sub(p.Doubt, p.Volatility.Variance)))
	}
	if p.Lumped {
		p.carry(0, 1)
		p.addNoise(0, p.Anchor, p.leg.Lump)
		p.Anchor = g.Select(p.leg.Lump, p.Mean, p.Anchor)
		return
	}
	for i, weight := range simpson {
		share := float64(i) / 2
		p.addNoise(share, p.Mean, g.Scale(weight, p.leg.H))
		if share < 1 {
			p.carry(share, share+0.5)
		}
	}
}

func (p *prediction) addNoise(share float64, at, time *graph.Node) {
	g := p.Graph
	if p.Level != nil {
		time = g.Mul(time, g.Exp(p.Level))
	}
	noise := g.Mul(p.diffusion(p.leg, share, at).Triangle(), time)
	p.Covariance = g.Add(p.Covariance, p.padded(noise, p.Covariance))
}

// carry takes the belief along the flow, between two shares of the leg.
func (p *prediction) carry(from, to float64) {
	g := p.Graph
	flow := func(z *graph.Node) *graph.Node { return p.flow(p.leg, from, to, z) }
	if p.Linear {
		p.carryLinear(flow)
	} else {
		p.carryPoints(flow)
	}
	if p.Inherited != nil {
		p.Inherited = g.Sandwich(p.slope, p.Inherited)
	}
	switch {
	case !p.wantsWhole:
	case p.whole.Value == nil:
		p.whole = p.slope
	default:
		p.whole = g.Product(p.slope, p.whole)
	}
}

// carryLinear finds the slope from where the flow takes the origin and the unit vectors. Both halves of a leg share it.
func (p *prediction) carryLinear(flow func(*graph.Node) *graph.Node) {
	g := p.Graph
	n := p.Dim()
	if p.slope.Value == nil {
		units := graph.Diagonal(g.Tile(g.Constant(1), n))
		moved := g.Each(units.Block(0, -1, n, n+1), flow)
		origin := g.Repeat(g.Entries(moved.Block(0, 0, n, 1)), n)
		p.slope = graph.ByRows(g.Sub(g.Entries(moved.Block(0, 1, n, n)), origin), n)
	}
	p.Mean = flow(p.Mean)
	p.Covariance = g.Sandwich(p.slope, p.Covariance)
}

// stride is how many standard deviations the points lie from the mean. It matches a Gaussian's fourth moment.
var stride = math.Sqrt(3)

// carryPoints takes the moments from central differences along the columns of the covariance's
// root (Nørgaard, Poulsen and Ravn, 2000). They are exact for a quadratic, and never indefinite.
func (p *prediction) carryPoints(flow func(*graph.Node) *graph.Node) {
	g := p.Graph
	n := p.Dim()
	count := 2*n + 1
	root, inverse := g.Cholesky(p.Covariance)
	offsets := g.Sub(g.Entries(root.Block(0, -1, n, count)), g.Entries(root.Block(0, -1-n, n, count)))
	moved := g.Each(graph.ByRows(g.Add(g.Repeat(p.Mean, count), g.Scale(stride, offsets)), n), flow)

	centre := g.Entries(moved.Block(0, 0, n, 1))
	ahead := g.Sub(g.Entries(moved.Block(0, 1, n, n)), g.Repeat(centre, n))
	behind := g.Sub(g.Entries(moved.Block(0, 1+n, n, n)), g.Repeat(centre, n))
	first := graph.ByRows(g.Scale(1/(2*stride), g.Sub(ahead, behind)), n)
	second := g.Scale(1/(2*stride*stride), g.Add(ahead, behind))
	p.Mean = g.Add(centre, g.Route(second, graph.Summing(n*n, n)))
	p.Covariance = g.Add(g.Gram(first), g.Scale(stride*stride-1, g.Gram(graph.ByRows(second, n))))
	if p.Inherited != nil || p.wantsWhole {
		p.slope = g.Product(first, inverse)
	}
}
