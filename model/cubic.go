package model

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
)

// Monomials lists the factors of each term of [Cubic], by degree,
// with d standing for the constant 1. Beyond three coordinates there are no mixed terms.
func Monomials(d int) [][3]int {
	terms := [][3]int{{d, d, d}}
	for i := range d {
		terms = append(terms, [3]int{i, d, d})
	}
	for i := range d {
		for j := i; j < d && (d <= 3 || j == i); j++ {
			terms = append(terms, [3]int{i, j, d})
			for k := j; k < d && (d <= 3 || k == i); k++ {
				terms = append(terms, [3]int{i, j, k})
			}
		}
	}
	return terms
}

// cubicDecay is weaker than the network's, so the cubic part takes what both could fit.
const cubicDecay = 0.02

// Cubic is a part of [Confined]. It fits a smooth drift with few weights, and so with less
// sampling error than a network. Beyond the range of the data it is constant.
type Cubic struct {
	*Scales
	Name string
}

func (c Cubic) weightName() string { return c.Name + ".cubic.weight" }

// At implements [Drift].
func (c Cubic) At(g *graph.Graph, x, _ *graph.Node) *graph.Node {
	d := graph.Width(x)
	terms := Monomials(d)
	factors := g.Join(c.clamped(g, x, dataShare), g.Constant(1))
	factor := func(f int) *graph.Node { return g.Gather(factors, len(terms), func(i int) int { return terms[i][f] }) }
	basis := g.MatMul(g.Mul(g.Mul(factor(0), factor(1)), factor(2)), g.ConstantMatrix(len(terms), c.Basis))
	return g.MatMul(basis, g.Parameter(c.weightName(), graph.Width(basis), d, graph.Init{Decay: cubicDecay}))
}

// Bound implements [Drift], monomial by monomial.
func (c Cubic) Bound(w Weights) Bound {
	d := len(c.Middle)
	terms := Monomials(d)
	var coefficients mat.Dense
	coefficients.Mul(mat.NewDense(len(terms), len(c.Basis)/len(terms), c.Basis), w.Matrix(c.weightName()))
	slopes := make([]float64, d)
	for m, factors := range terms {
		var degree, largest float64
		for _, j := range factors {
			if j < d {
				degree++
				largest = max(largest, math.Abs(c.Middle[j])+dataShare*c.Reach[j])
			}
		}
		for j := 0; j < d && degree > 0; j++ {
			slopes[j] += math.Abs(coefficients.At(m, j)) * degree * math.Pow(largest, degree-1)
		}
	}
	return Bound{Terms: []Term{{Linear: Identity(d, 0), Slopes: slopes}}}
}
