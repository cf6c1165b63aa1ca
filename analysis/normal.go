package analysis

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
)

// normalSums adds up the Gauss–Newton matrix and the gradient of a path, segment by segment.
type normalSums struct {
	dim int
	// band has, for each coordinate of each state, its row of the matrix from the diagonal on.
	band, gradient []float64
	block          blas64.Symmetric
}

func newNormalSums(p path) normalSums {
	both := 2 * p.dim
	return normalSums{
		dim:      p.dim,
		band:     make([]float64, len(p.states)*both),
		gradient: make([]float64, len(p.states)),
		block:    blas64.Symmetric{Uplo: blas.Upper, N: both, Stride: both, Data: make([]float64, both*both)},
	}
}

// add takes a segment's residuals, and their slopes by its two ends.
func (n normalSums) add(segment int, slopes blas64.General, residuals []float64) {
	both := 2 * n.dim
	first := segment * n.dim
	blas64.Syrk(blas.Trans, 1, slopes, 0, n.block)
	blas64.Gemv(blas.Trans, 1, slopes, vector(residuals), 1, vector(n.gradient[first:][:both]))
	for i := range both {
		floats.Add(n.row(first + i)[:both-i], n.block.Data[i*both+i:][:both-i])
	}
}

// row is the band from a coordinate's diagonal entry on.
func (n normalSums) row(coordinate int) []float64 { return n.band[coordinate*2*n.dim:] }

// equations are those of so many coordinates, after the first state's.
func (n normalSums) equations(free int) (blas64.SymmetricBand, []float64) {
	both := 2 * n.dim
	normal := blas64.SymmetricBand{
		Uplo:   blas.Upper,
		N:      free,
		K:      both - 1,
		Stride: both,
		Data:   n.row(n.dim)[:free*both],
	}
	return normal, n.gradient[n.dim:][:free]
}
