package series

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/law"
)

// gaussian is a law of the state. Its Covariance is a lower triangle, by rows.
type gaussian struct {
	Mean       []float32 `json:"mean"`
	Covariance []float32 `json:"covariance"`
}

// gaussianLaw is that of a column, from the moments of its standardised values.
func gaussianLaw(mean, variance float64, state data.Feature) law.Law {
	return law.Summary{Mean: mean, Shape: []float64{0}}.Law(0, math.Sqrt(variance), 0, state, nil)
}

func symmetricOf(triangle []float32, n int) *mat.SymDense {
	s := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			s.SetSym(i, j, float64(triangle[graph.InTriangle(i, j)]))
		}
	}
	return s
}

func triangleOf(m mat.Matrix) (triangle []float32) {
	n, _ := m.Dims()
	for i := range n {
		for j := range i + 1 {
			triangle = append(triangle, float32(m.At(i, j)))
		}
	}
	return triangle
}

// rootOf is the lower-triangular root of a covariance, whose diagonal it raises as far as rounding
// makes necessary. It is NaN if that does not help.
func rootOf(covariance *mat.SymDense) *mat.TriDense {
	n := covariance.SymmetricDim()
	raised := mat.NewSymDense(n, nil)
	var factor mat.Cholesky
	for share := 1e-7; share < 1e3; share *= 10 {
		raised.CopySym(covariance)
		for j := range n {
			raised.SetSym(j, j, (1+share)*math.Abs(covariance.At(j, j))+share*leastError)
		}
		if factor.Factorize(raised) {
			var root mat.TriDense
			factor.LTo(&root)
			return &root
		}
	}
	return mat.NewTriDense(n, mat.Lower, slices.Repeat([]float64{math.NaN()}, n*n))
}

// plainStart has the measured coordinates as they are over the data, and the others as standard normals.
func (m *Model) plainStart() gaussian {
	start := gaussian{make([]float32, m.all), make([]float32, m.triangle())}
	for j := range m.all {
		start.Covariance[graph.InTriangle(j, j)] = 1
	}
	copy(start.Covariance, m.Measuring.Covariance)
	return start
}

// typical is the law of the state over the data, as far as it is known.
func (m *Model) typical() gaussian {
	if m.Typical == nil {
		return m.plainStart()
	}
	return *m.Typical
}

// unmeasured is the typical law of the other coordinates given the measured ones x: the mean is offset + x·slopes,
// and the columns of root are independent deviations from it.
type unmeasured struct {
	offset       []float64
	slopes, root *mat.Dense
}

func (m *Model) unmeasured() (u unmeasured) {
	d := m.measured
	typical := m.typical()
	mean := graph.Convert[float64](typical.Mean)
	root := mat.DenseCopyOf(rootOf(symmetricOf(typical.Covariance, m.all)))
	u.root = mat.DenseCopyOf(root.Slice(d, m.all, d, m.all))
	u.slopes = new(mat.Dense)
	_ = u.slopes.Solve(root.Slice(0, d, 0, d).T(), root.Slice(d, m.all, 0, d).T()) // it only warns of the condition
	for j, own := range mean[d:] {
		u.offset = append(u.offset, own-mat.Dot(u.slopes.ColView(j), mat.NewVecDense(d, mean[:d])))
	}
	return u
}

// given is the law of the whole state, given the measured coordinates.
func (m *Model) given(measured []float64) gaussian {
	g := gaussian{graph.Convert[float32](measured[:m.measured]), make([]float32, m.triangle())}
	if m.all == m.measured {
		return g
	}
	u := m.unmeasured()
	var covariance mat.Dense
	covariance.Mul(u.root, u.root.T())
	for i, offset := range u.offset {
		g.Mean = append(g.Mean,
			float32(offset+mat.Dot(u.slopes.ColView(i), mat.NewVecDense(m.measured, measured[:m.measured]))))
		for j := range i + 1 {
			g.Covariance[graph.InTriangle(m.measured+i, m.measured+j)] = float32(covariance.At(i, j))
		}
	}
	return g
}
