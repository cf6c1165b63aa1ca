package model

import (
	"math"

	"github.com/nsde/nsde/graph"
)

// Root is the lower-triangular L with L·Lᵀ = a, for each path.
type Root struct {
	g        *graph.Graph
	diagonal *graph.Node
	// columns[j] is column j from the diagonal down. It is nil if a is diagonal.
	columns []*graph.Node
}

// Root factors a by Cholesky's method, one column at a time.
func (n Diffusion) Root() Root {
	g := n.Graph
	d := n.dim()
	if n.Matrix == nil {
		return Root{g: g, diagonal: n.Diagonal}
	}
	root := Root{g: g}
	pivots := make([]*graph.Node, d)
	for j := range d {
		column := g.MatVec(g.Columns(n.Matrix, j*d, (d-j)*d), g.Columns(n.Matrix, j*d, d))
		if j > 0 {
			// The rows from j on of the columns found so far, as one matrix by rows.
			found := g.Gather(g.Join(root.columns...), (d-j)*j, func(i int) int {
				row, k := j+i/j, i%j
				return k*d - k*(k-1)/2 + row - k
			})
			column = g.Sub(column, g.MatVec(found, g.Columns(found, 0, j)))
		}
		// What is left of G·Gᵀ is not negative, except by rounding.
		square := g.Clamp(g.Columns(column, 0, 1), 0, math.Inf(1))
		if n.Diagonal != nil {
			square = g.Add(square, g.Square(g.Columns(n.Diagonal, j, 1)))
		}
		pivots[j] = g.Sqrt(square)
		if j < d-1 {
			column = g.Join(pivots[j], g.Div(g.Columns(column, 1, d-j-1), pivots[j]))
		} else {
			column = pivots[j]
		}
		root.columns = append(root.columns, column)
	}
	root.diagonal = g.Join(pivots...)
	return root
}

// Times is L·w.
func (r Root) Times(w *graph.Node) *graph.Node {
	if r.columns == nil {
		return r.g.Mul(r.diagonal, w)
	}
	d := len(r.columns)
	terms := make([]*graph.Node, len(r.columns))
	for j, column := range r.columns {
		terms[j] = r.g.Route(r.g.Mul(column, r.g.Columns(w, j, 1)), graph.Placing(d-j, d, j))
	}
	return r.g.Add(terms[0], terms[1:]...)
}

// Solve is L⁻¹·v.
func (r Root) Solve(v *graph.Node) *graph.Node {
	g := r.g
	if r.columns == nil {
		return g.Div(v, r.diagonal)
	}
	solution := make([]*graph.Node, len(r.columns))
	for j, column := range r.columns {
		solution[j] = g.Div(g.Columns(v, 0, 1), g.Columns(column, 0, 1))
		if rest := graph.Width(v) - 1; rest > 0 {
			v = g.Columns(g.Sub(v, g.Mul(column, solution[j])), 1, rest)
		}
	}
	return g.Join(solution...)
}

// LogDet is ln det a.
func (r Root) LogDet() *graph.Node { return r.g.Sum(r.g.Log(r.g.Square(r.diagonal))) }

// Entries is L by columns, each from the diagonal down, or only its diagonal if a is diagonal.
func (r Root) Entries() *graph.Node {
	if r.columns == nil {
		return r.diagonal
	}
	return r.g.Join(r.columns...)
}
