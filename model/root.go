package model

import "github.com/nsde/nsde/graph"

// Root is the lower-triangular L with L·Lᵀ = a, for each path. Its Value is its
// lower triangle by rows, or only its diagonal if a is diagonal.
func (n Diffusion) Root() graph.Matrix {
	if n.Matrix == nil {
		return graph.Diagonal(n.Diagonal)
	}
	root, _ := n.Graph.Cholesky(n.Triangle())
	return root
}
