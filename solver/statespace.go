package solver

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// StateSpace is an equation whose first coordinates are measured, in a graph. Its noise
// is multiplied by e^(s/2), where s is a slow volatility plus a burst that lasts for one gap.
type StateSpace struct {
	Graph    *graph.Graph
	Equation model.Equation
	// Constants are further coordinates of the state, which never change. They are the equation's last covariates.
	Constants int
	// Flow takes a state through one step without noise.
	Flow func(d Dynamics, x *graph.Node) *graph.Node
	// Linear says that the flow is affine in the state.
	Linear bool
	// Lumped noise comes all at the end of its time, with its strength at the start, as in Euler's scheme.
	// Other noise is spread over two half steps by Simpson's rule, which gives a position whose
	// velocity is noisy its variance of h³/3.
	Lumped bool

	// Error is the variance of the measurement of each measured coordinate.
	Error *graph.Node
	// The volatility forgets at a Rate, and has a Variance in the long run. Without one, both are nil.
	Volatility struct{ Rate, Variance *graph.Node }
	// Burst is the variance of a burst, or nil.
	Burst *graph.Node
}

// Leg is what one step is given.
type Leg struct {
	H *graph.Node
	// Lump is the time whose lumped noise comes at the end of this step.
	Lump *graph.Node
	// Covariates are none, or the same throughout, or those at the start, the middle and the end.
	Covariates []*graph.Node
	// Push, unless nil, moves the equation's coordinates at the start.
	Push *graph.Node
}

// Dim is the number of coordinates, with the constants.
func (s StateSpace) Dim() int { return s.Equation.Dim + s.Constants }

// Scaled reports whether the strength of the noise is itself random.
func (s StateSpace) Scaled() bool { return s.Volatility.Rate != nil || s.Burst != nil }

// covariatesAt follows the parabola through a leg's covariates.
func (s StateSpace) covariatesAt(leg Leg, share float64) *graph.Node {
	g := s.Graph
	switch u := leg.Covariates; {
	case len(u) == 0:
		return nil
	case len(u) == 1:
		return u[0]
	case share == 0 || share == 0.5 || share == 1:
		return u[int(2*share)]
	default:
		first := g.Scale((1-share)*(1-2*share), u[0])
		return g.Add(first, g.Scale(4*share*(1-share), u[1]), g.Scale(share*(2*share-1), u[2]))
	}
}

// over is the equation between two shares of a leg, for the constants of a state. It also returns the rest of that.
func (s StateSpace) over(leg Leg, from, to float64, z *graph.Node) (d Dynamics, x, constants *graph.Node) {
	g := s.Graph
	parts := g.Split(z, s.Equation.Dim, s.Constants)
	course := func(share float64) *graph.Node {
		u := s.covariatesAt(leg, from+share*(to-from))
		if u == nil {
			return parts[1]
		}
		return g.Join(u, parts[1])
	}
	d = Dynamics{Graph: g, Equation: s.Equation, Covariates: course(0), H: g.Scale(to-from, leg.H), Course: course}
	return d, parts[0], parts[1]
}

// flow takes a state between two shares of a leg.
func (s StateSpace) flow(leg Leg, from, to float64, z *graph.Node) *graph.Node {
	d, x, constants := s.over(leg, from, to, z)
	return s.Graph.Join(s.Flow(d, x), constants)
}

// diffusion is g at a state and a share of a leg.
func (s StateSpace) diffusion(leg Leg, share float64, z *graph.Node) model.Diffusion {
	d, x, _ := s.over(leg, share, share, z)
	return d.Diffusion(x)
}

// padded makes a value as wide as another, by zeros.
func (s StateSpace) padded(x, like *graph.Node) *graph.Node {
	if graph.Width(x) == graph.Width(like) {
		return x
	}
	return s.Graph.Route(x, graph.Placing(graph.Width(x), graph.Width(like), 0))
}

func (s StateSpace) pushed(leg Leg, z *graph.Node) *graph.Node {
	if leg.Push == nil {
		return z
	}
	return s.Graph.Add(z, s.padded(leg.Push, z))
}

// simpson has the shares of a step's noise that come at its start, its middle and its end.
var simpson = [3]float64{1. / 6, 4. / 6, 1. / 6}

// fading is the share of the volatility that outlasts a leg.
func (s StateSpace) fading(leg Leg) *graph.Node {
	g := s.Graph
	return g.Exp(g.Scale(-1, g.Mul(s.Volatility.Rate, leg.H)))
}

// present lists the parts of a scan's state that are in use.
func present(parts ...**graph.Node) (used []**graph.Node) {
	for _, part := range parts {
		if *part != nil {
			used = append(used, part)
		}
	}
	return used
}

func values(parts []**graph.Node) (state []*graph.Node) {
	for _, part := range parts {
		state = append(state, *part)
	}
	return state
}

func assign(parts []**graph.Node, state []*graph.Node) {
	for i, part := range parts {
		*part = state[i]
	}
}
