package model

import (
	"math"

	"github.com/nsde/nsde/graph"
)

// Diffusion is g at one state for each path. The covariance of the noise is
// a = diag(Diagonal)² + G·Gᵀ, where G is Matrix by rows. Either part may be nil.
type Diffusion struct {
	Graph            *graph.Graph
	Diagonal, Matrix *graph.Node
}

func (n Diffusion) dim() int {
	if n.Diagonal != nil {
		return graph.Width(n.Diagonal)
	}
	return int(math.Round(math.Sqrt(float64(graph.Width(n.Matrix)))))
}

// sum adds what each part that is present contributes.
func (n Diffusion) sum(diagonal, matrix func() *graph.Node) *graph.Node {
	switch {
	case n.Matrix == nil:
		return diagonal()
	case n.Diagonal == nil:
		return matrix()
	}
	return n.Graph.Add(diagonal(), matrix())
}

// Kick is g·w. With both parts, w has 2d columns.
func (n Diffusion) Kick(w *graph.Node) *graph.Node {
	g := n.Graph
	d := n.dim()
	return n.sum(
		func() *graph.Node { return g.Mul(n.Diagonal, g.Columns(w, 0, d)) },
		func() *graph.Node { return g.MatVec(n.Matrix, g.Columns(w, graph.Width(w)-d, d)) },
	)
}

// Along is vᵀav.
func (n Diffusion) Along(v *graph.Node) *graph.Node {
	g := n.Graph
	d := n.dim()
	return g.Sum(n.sum(
		func() *graph.Node { return g.Square(g.Mul(n.Diagonal, v)) },
		func() *graph.Node {
			return g.Square(g.Product(graph.ByRows(n.Matrix, d).T(), graph.Vector(v)).Value)
		},
	))
}

// Variances is the diagonal of a.
func (n Diffusion) Variances() *graph.Node {
	g := n.Graph
	d := n.dim()
	return n.sum(
		func() *graph.Node { return g.Square(n.Diagonal) },
		func() *graph.Node { return g.Route(g.Square(n.Matrix), graph.Summing(d*d, d)) },
	)
}

// Triangle is the lower triangle of a, by rows.
func (n Diffusion) Triangle() *graph.Node {
	g := n.Graph
	return n.sum(
		func() *graph.Node { return g.LowerEntries(graph.Diagonal(g.Square(n.Diagonal))) },
		func() *graph.Node { return g.Gram(graph.ByRows(n.Matrix, n.dim())) },
	)
}

// Covariance is all of a, by rows.
func (n Diffusion) Covariance() *graph.Node { return n.Graph.Entries(graph.Symmetric(n.Triangle())) }
