package graph

import "math"

// A pivot is at least leastShare of its diagonal entry, as rounding in float32 can take
// that much, and at least leastPivot.
const (
	leastShare = 1e-6
	leastPivot = 1e-18
)

// Cholesky gives the lower-triangular root L of a symmetric matrix, L·Lᵀ = a, and its inverse.
// The matrix is given by its lower triangle, and may be singular.
func (g *Graph) Cholesky(a *Node) (root, inverse Matrix) {
	floor := g.Shift(g.Scale(leastShare, g.Clamp(g.DiagonalEntries(Symmetric(a)), 0, math.Inf(1))), leastPivot)
	return g.cholesky(Symmetric(a), floor)
}

// cholesky works on halves, so its graph grows only with the side of the matrix.
func (g *Graph) cholesky(a Matrix, floor *Node) (root, inverse Matrix) {
	if a.Rows == 1 {
		excess := g.Clamp(g.Sub(g.Entries(a), floor), 0, math.Inf(1))
		pivot := g.Sqrt(g.Add(floor, excess))
		return Lower(pivot), Lower(g.Div(g.Constant(1), pivot))
	}
	top := a.Rows / 2
	rest := a.Rows - top
	floors := g.Split(floor, top, rest)
	topRoot, topInverse := g.cholesky(Symmetric(g.LowerEntries(a.Block(0, 0, top, top))), floors[0])
	side := g.Product(a.Block(top, 0, rest, top), topInverse.T())
	remainder := g.Sub(g.LowerEntries(a.Block(top, top, rest, rest)), g.Gram(side))
	restRoot, restInverse := g.cholesky(Symmetric(remainder), floors[1])
	inverseSide := g.Product(restInverse, g.Product(side, topInverse))
	inverseSide.Value = g.Scale(-1, inverseSide.Value)
	return g.lowerOf(topRoot, side, restRoot), g.lowerOf(topInverse, inverseSide, restInverse)
}

// lowerOf puts a lower-triangular matrix together from its three blocks.
func (g *Graph) lowerOf(top, side, rest Matrix) Matrix {
	n := top.Rows + rest.Rows
	return Lower(g.Add(
		g.LowerEntries(top.Block(0, 0, n, n)),
		g.LowerEntries(side.Block(-top.Rows, 0, n, n)),
		g.LowerEntries(rest.Block(-top.Rows, -top.Rows, n, n)),
	))
}
