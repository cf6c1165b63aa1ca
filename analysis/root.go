package analysis

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// roots are the lower-triangular roots L of a, at several states. Each has its entries
// by rows, or only its diagonal if the rest is zero.
type roots struct {
	dim      int
	diagonal bool
	entries  []float64
}

// row returns the entries of a row before the diagonal, and the one on it.
func (r roots) row(state, i int) (before []float64, on float64) {
	at := state*r.dim + i
	if r.diagonal {
		return nil, r.entries[at]
	}
	return r.entries[at*r.dim:][:i], r.entries[at*r.dim+i]
}

// solve overwrites b, which has dim rows, with L⁻¹·b.
func (r roots) solve(state int, b []float64) {
	columns := len(b) / r.dim
	for i := range r.dim {
		row := b[i*columns:][:columns]
		before, on := r.row(state, i)
		for j, entry := range before {
			floats.AddScaled(row, -entry, b[j*columns:][:columns])
		}
		floats.Scale(1/on, row)
	}
}

// addTimes adds scale·L·u to sum.
func (r roots) addTimes(state int, sum []float64, scale float64, u []float64) {
	for i := range r.dim {
		before, on := r.row(state, i)
		sum[i] += scale * (floats.Dot(before, u[:len(before)]) + on*u[i])
	}
}

func (r roots) logDet(state int) (total float64) {
	for i := range r.dim {
		_, on := r.row(state, i)
		total += math.Log(on)
	}
	return total
}

// matrix is L.
func (r roots) matrix(state int) *mat.Dense {
	root := mat.NewDense(r.dim, r.dim, nil)
	for i := range r.dim {
		before, on := r.row(state, i)
		copy(root.RawRowView(i), before)
		root.Set(i, i, on)
	}
	return root
}

// covariance is L·Lᵀ.
func (r roots) covariance(state int) *mat.Dense {
	root := r.matrix(state)
	a := new(mat.Dense)
	a.Mul(root, root.T())
	return a
}
