package model

import (
	"cmp"
	"math"
	"slices"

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

// Cubic is a part of a drift. It fits a smooth drift with few weights, and so with less
// sampling error than a network. Beyond its extent it is constant.
type Cubic struct {
	*Scales
	Name    string
	Outputs int
}

// CubicWeight is the parameter of the [Cubic] part that is named "drift".
const CubicWeight = "drift.cubic.weight"

func (c Cubic) weightName() string { return c.Name + ".cubic.weight" }

// At implements [Drift].
func (c Cubic) At(g *graph.Graph, x, _ *graph.Node) *graph.Node {
	d := graph.Width(x)
	terms := Monomials(d)
	factors := g.Join(c.clamped(g, x, c.cubicShare()), g.Constant(1))
	// Each term is a product of two factors, times a third.
	var pairs [][2]int
	byPair := make([][2]int, len(terms))
	for i, t := range terms {
		if !slices.Contains(pairs, [2]int(t[:2])) {
			pairs = append(pairs, [2]int(t[:2]))
		}
		byPair[i] = [2]int{slices.Index(pairs, [2]int(t[:2])), t[2]}
	}
	monomials := g.Products(g.Products(factors, factors, pairs), factors, byPair)
	basis := g.MatMul(monomials, g.ConstantMatrix(len(terms), c.Basis))
	return g.MatMul(basis, g.Parameter(c.weightName(), graph.Width(basis), c.Outputs, graph.Init{Decay: cubicDecay}))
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
				largest = max(largest, math.Abs(c.Middle[j])+c.cubicShare()*c.Reach[j])
			}
		}
		for j := 0; j < d && degree > 0; j++ {
			slopes[j] += math.Abs(coefficients.At(m, j)) * degree * math.Pow(largest, degree-1)
		}
	}
	return Bound{Terms: []Term{{Linear: Identity(d, 0), Slopes: slopes}}}
}

// cubicShare is how far, as a share of the reach, the cubic part goes on.
func (s *Scales) cubicShare() float64 { return cmp.Or(s.Extent, dataShare) }
