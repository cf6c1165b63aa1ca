package model

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
)

// Monomials lists the factors of each term of a series drift's cubic part, by degree,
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

// cubic fits a smooth drift with few weights, and so with less sampling error than the
// network, which is left with what remains. x is clamped to the range of the data.
func (s *Spec) cubic(g *graph.Graph, name string, x *graph.Node) *graph.Node {
	terms, x := Monomials(s.Dim()), g.Join(x, g.Constant(1))
	factor := func(f int) *graph.Node { return g.Gather(x, len(terms), func(i int) int { return terms[i][f] }) }
	basis := g.MatMul(g.Mul(g.Mul(factor(0), factor(1)), factor(2)), g.ConstantMatrix(len(terms), s.Series.Basis))
	return g.MatMul(basis, g.Parameter(name+".cubic.weight", graph.Width(basis), s.Dim(), graph.Init{Decay: cubicDecay}))
}

// cubicSteepness bounds the Lipschitz constant of the cubic part, term by term.
func (s *Spec) cubicSteepness(w Weights) float64 {
	d, terms := s.Dim(), Monomials(s.Dim())
	var coefficients mat.Dense
	coefficients.Mul(mat.NewDense(len(terms), len(s.Series.Basis)/len(terms), s.Series.Basis), w.Matrix("drift.cubic.weight"))
	slopes := make([]float64, d)
	for m, factors := range terms {
		var degree, largest float64
		for _, j := range factors {
			if j < d {
				degree, largest = degree+1, max(largest, math.Abs(s.Series.Middle[j])+dataShare*s.Series.Reach[j])
			}
		}
		for j := 0; j < d && degree > 0; j++ {
			slopes[j] += s.Series.DriftScale[j] * math.Abs(coefficients.At(m, j)) * degree * math.Pow(largest, degree-1)
		}
	}
	return floats.Norm(slopes, 2)
}
