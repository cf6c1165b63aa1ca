package solver

import (
	"math"

	"github.com/nsde/nsde/graph"
)

// ScaleNodes and ScaleWeights are the Gauss–Hermite rule of a standard normal, over which the noise's
// scale is averaged.
var (
	ScaleNodes = []float64{
		-3.750439717725742, -2.366759410734541, -1.154405394739968, 0,
		1.154405394739968, 2.366759410734541, 3.750439717725742,
	}
	ScaleWeights = []float64{
		0.000548268855972217, 0.0307571239675865, 0.240123178605013, 0.457142857142857,
		0.240123178605013, 0.0307571239675865, 0.000548268855972217,
	}
)

// leftOver is the share of each variance that a measurement leaves, which is more than rounding can take.
const leftOver = 4e-6

// leastError keeps the roots and ratios of variances finite, with their gradients.
const leastError = 1e-12

// Update is what a measurement did to a belief.
type Update struct {
	Belief
	// LogLikelihood is the log-density of the cells that were there.
	LogLikelihood *graph.Node
	// Before is the covariance before the measurement, at the scale that the measurement suggests.
	Before *graph.Node
}

// Measure updates a belief by measured values, any of which may be NaN.
func (s StateSpace) Measure(b Belief, measured *graph.Node) Update {
	g := s.Graph
	zero := g.Constant(0)
	there := g.Select(g.Present(measured), g.Constant(1), zero)
	miss := g.Mul(there, g.Sub(g.Select(there, measured, zero), g.Columns(b.Mean, 0, graph.Width(measured))))
	measures := g.Sum(there)

	u := Update{Belief: b, Before: b.Covariance}
	var shift *graph.Node
	if s.Scaled() {
		shift = s.mixScales(&u, there, miss)
	} else {
		u.LogLikelihood, shift, u.Covariance = s.condition(b.Covariance, there, miss)
	}
	u.Mean = g.Add(b.Mean, shift)
	variances := g.Scale(leftOver, g.DiagonalEntries(graph.Symmetric(u.Before)))
	u.Covariance = s.withinError(g.Add(u.Covariance, g.LowerEntries(graph.Diagonal(variances))), there)
	u.Covariance = g.Select(measures, u.Covariance, b.Covariance)
	if b.Inherited != nil {
		u.Inherited = g.Select(measures, u.Covariance, b.Inherited)
		u.Before = g.Select(measures, u.Before, b.Covariance)
	}
	if b.Anchor != nil {
		u.Anchor = g.Select(measures, u.Mean, b.Anchor)
	}
	return u
}

// withinError scales each measured coordinate down to the variance of its measurement, which only rounding can exceed.
func (s StateSpace) withinError(covariance, there *graph.Node) *graph.Node {
	g := s.Graph
	d := graph.Width(there)
	variances := g.Clamp(g.DiagonalEntries(graph.Symmetric(covariance).Block(0, 0, d, d)), leastError, math.Inf(1))
	excess := g.Mul(there, g.Shift(g.Sqrt(g.Clamp(g.Div(s.Error, variances), leastError, 1)), -1))
	factors := g.Shift(g.Route(excess, graph.Placing(d, s.Dim(), 0)), 1)
	return g.Mul(covariance, g.Gram(graph.Vector(factors)))
}

// condition is Kalman's update. A cell that is not there gets a variance of 1 and no covariance, so it changes nothing.
func (s StateSpace) condition(covariance, there, miss *graph.Node) (logLikelihood, shift, after *graph.Node) {
	g := s.Graph
	d := graph.Width(there)
	n := s.Dim()
	toState := graph.ByRows(g.Mul(g.Entries(graph.Symmetric(covariance).Block(0, 0, d, n)), g.Repeat(there, n)), d)
	among := g.LowerProduct(toState.Block(0, 0, d, d), graph.Diagonal(there))
	own := g.Select(there, s.Error, g.Constant(1))
	_, inverse := g.Cholesky(g.Add(among, g.LowerEntries(graph.Diagonal(own))))

	gain := g.Product(inverse, toState).T()
	surprise := g.Product(inverse, graph.Vector(miss))
	perCell := g.Sub(g.Log(g.DiagonalEntries(inverse)), g.Scale(0.5, g.Square(surprise.Value)))
	logLikelihood = g.Sum(g.Sub(perCell, g.Scale(math.Log(2*math.Pi)/2, there)))
	return logLikelihood, g.Product(gain, surprise).Value, g.Sub(covariance, g.Gram(gain))
}

// ScaleLaw is the mean and the standard deviation of the logarithm of the factor by which the
// noise since the last measurement differs from what a belief holds. A burst leaves its mean square as it is.
func (s StateSpace) ScaleLaw(b Belief) (mean, deviation *graph.Node) {
	g := s.Graph
	mean = g.Constant(0)
	variance := g.Constant(leastError)
	if b.Doubt != nil {
		variance = g.Add(variance, b.Doubt)
	}
	if s.Burst != nil {
		mean = g.Scale(-0.5, s.Burst)
		variance = g.Add(variance, s.Burst)
	}
	return mean, g.Sqrt(variance)
}

// mixScales updates once for each of several scales, weighs those by their likelihoods, and takes the moments.
func (s StateSpace) mixScales(u *Update, there, miss *graph.Node) (shift *graph.Node) {
	g := s.Graph
	n := s.Dim()
	count := len(ScaleNodes)
	nodes := g.Constant(ScaleNodes...)
	mean, deviation := s.ScaleLaw(u.Belief)
	factors := g.Exp(g.Add(mean, g.Mul(deviation, nodes)))
	fresh := g.Sub(u.Covariance, u.Inherited)
	each := g.Each(graph.ByRows(factors, 1), func(factor *graph.Node) *graph.Node {
		return g.Join(s.condition(g.Add(u.Inherited, g.Mul(factor, fresh)), there, miss))
	})

	logLikelihoods := g.Entries(each.Block(0, 0, 1, count))
	top := g.Columns(logLikelihoods, 0, 1)
	for k := 1; k < count; k++ {
		other := g.Columns(logLikelihoods, k, 1)
		top = g.Select(g.Sub(other, top), other, top)
	}
	const negligible = -60
	weights := g.Mul(g.Constant(ScaleWeights...), g.Exp(g.Clamp(g.Sub(logLikelihoods, top), negligible, 1)))
	total := g.Sum(weights)
	weights = g.Div(weights, total)
	u.LogLikelihood = g.Add(top, g.Log(total))

	average := func(m graph.Matrix) *graph.Node { return g.Product(m, graph.Vector(weights)).Value }
	shifts := each.Block(1, 0, n, count)
	shift = average(shifts)
	apart := graph.ByRows(g.Sub(g.Entries(shifts), g.Repeat(shift, count)), n)
	between := g.LowerProduct(g.Product(apart, graph.Diagonal(weights)), apart.T())
	u.Covariance = g.Add(average(each.Block(1+n, 0, graph.Triangle(n), count)), between)
	u.Before = g.Add(u.Inherited, g.Mul(average(graph.ByRows(factors, 1)), fresh))

	if u.Level != nil { // the volatility takes its share of what was learned of the scale
		node := average(graph.ByRows(nodes, 1))
		spread := average(graph.ByRows(g.Square(g.Sub(nodes, node)), 1))
		slope := g.Div(u.Doubt, deviation)
		u.Level = g.Add(u.Level, g.Mul(slope, node))
		u.Doubt = g.Add(u.Doubt, g.Mul(g.Square(slope), g.Shift(spread, -1)))
	}
	return shift
}

// Smooth is a step of Rauch, Tung and Striebel's backward pass. It gives the belief at the start of a leg given all
// measurements, from the filter's beliefs at its start and before the measurement at its end, and from
// the later result.
func Smooth(g *graph.Graph, start, end Belief, slope graph.Matrix, later Belief) Belief {
	_, inverse := g.Cholesky(end.Covariance)
	gain := g.Product(g.Product(g.Product(graph.Symmetric(start.Covariance), slope.T()), inverse.T()), inverse)
	return Belief{
		Mean:       g.Add(start.Mean, g.Product(gain, graph.Vector(g.Sub(later.Mean, end.Mean))).Value),
		Covariance: g.Add(start.Covariance, g.Sandwich(gain, g.Sub(later.Covariance, end.Covariance))),
	}
}
