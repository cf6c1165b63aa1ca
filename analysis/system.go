// Package analysis says how hard it is for an SDE to get from one state to another,
// and how many noise paths its predictions need. docs/analysis.md has the proofs.
package analysis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

// MaxDim is the largest state that the action is computed for; its cost grows as the cube.
const MaxDim = 256

// Figure is a number that may be unavailable. It is then NaN, and null in JSON.
type Figure float64

// Known reports whether the figure is a finite number.
func (f Figure) Known() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

// MarshalJSON writes null for an unknown figure.
func (f Figure) MarshalJSON() ([]byte, error) {
	if !f.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

func (f Figure) String() string {
	if !f.Known() {
		return "n/a"
	}
	return fmt.Sprintf("%.4g", float64(f))
}

var unknown = Figure(math.NaN())

// System is an Itô equation dX = f(X) dt + g(X) dW. Its a = g·gᵀ may be singular.
type System struct {
	// Lambda1 ≥ the eigenvalues of a and Growth ≥ ⟨f(x) − f(x′), x − x′⟩/|x − x′|², for all
	// states, give the lower bound on the action. While Lambda1 is 0, that bound is 0.
	Lambda1, Growth float64
	// Hidden counts the last coordinates, which are free at the end of a path.
	Hidden int

	dim    int
	fields fields
	ctx    context.Context
}

// WithContext returns a copy whose calls stop when ctx ends.
func (s *System) WithContext(ctx context.Context) *System {
	copied := *s
	copied.ctx = ctx
	return &copied
}

// Every search evaluates the fields again and again, so that is where it stops.

func (s *System) at(states []float64) (drift []float64, noise roots, err error) {
	if err := context.Cause(s.ctx); err != nil {
		return nil, noise, err
	}
	return s.fields.at(states)
}

func (s *System) jacobians(states, controls []float64) ([]float64, error) {
	if err := context.Cause(s.ctx); err != nil {
		return nil, err
	}
	return s.fields.jacobians(states, controls)
}

// fields evaluates a system at many states, given by rows. L is the lower-triangular root of a.
type fields interface {
	// at returns f and L at each state.
	at(states []float64) (drift []float64, noise roots, err error)
	// jacobians returns that of f + L·u at each state, for its fixed control u.
	jacobians(states, controls []float64) ([]float64, error)
}

// NewSystem wraps a hand-written drift and diffusion. The diffusion returns the dim
// entries of a diagonal g, or a matrix with dim rows, by rows. Both must be safe for
// concurrent use. Jacobians are taken by central differences.
func NewSystem(dim int, drift, diffusion func(x []float64) []float64) *System {
	return &System{dim: dim, fields: handWritten{dim, drift, diffusion}, ctx: context.Background()}
}

type handWritten struct {
	dim              int
	drift, diffusion func(x []float64) []float64
}

var errSingular = errors.New("the noise is singular, and no control reaches this state")

func (s handWritten) at(states []float64) (drift []float64, noise roots, err error) {
	d := s.dim
	for x := range slices.Chunk(states, d) {
		f := s.drift(x)
		g := s.diffusion(x)
		root := make([]float64, d*d)
		if len(f) != d || len(g) == 0 || len(g)%d != 0 {
			return nil, noise, fmt.Errorf("the drift has %d entries and the diffusion %d, for a state of %d",
				len(f), len(g), d)
		}
		if len(g) == d {
			for j, v := range g {
				root[j*d+j] = math.Abs(v)
			}
		} else {
			lowerRoot(root, mat.NewDense(d, len(g)/d, g))
		}
		drift = append(drift, f...)
		noise = roots{dim: d, entries: append(noise.entries, root...)}
	}
	return drift, noise, nil
}

// lowerRoot writes, by rows, the lower-triangular L with L·Lᵀ = g·gᵀ. Each column of it whose pivot is zero is zero.
func lowerRoot(root []float64, g *mat.Dense) {
	d, _ := g.Dims()
	var a mat.SymDense
	a.SymOuterK(1, g)
	for j := range d {
		before := root[j*d:][:j]
		pivot := a.At(j, j) - floats.Dot(before, before)
		for i := j; i < d && pivot > 1e-14*a.At(j, j); i++ {
			root[i*d+j] = (a.At(i, j) - floats.Dot(root[i*d:][:j], before)) / math.Sqrt(pivot)
		}
	}
}

func (s handWritten) jacobians(states, controls []float64) (all []float64, err error) {
	d := s.dim
	all = make([]float64, len(states)*d)
	for i := 0; i < len(states); i += d {
		fd.Jacobian(mat.NewDense(d, d, all[i*d:][:d*d]), func(velocity, x []float64) {
			f, root, failure := s.at(x)
			if failure != nil {
				err = failure
				return
			}
			copy(velocity, f)
			root.addTimes(0, velocity, 1, controls[i:])
		}, states[i:][:d], &fd.JacobianSettings{
			Formula: fd.Central,
			Step:    1e-6 * max(1e-3, floats.Norm(states[i:][:d], math.Inf(1))),
		})
	}
	return all, err
}

func general(data []float64, rows, columns int) blas64.General {
	return blas64.General{Rows: rows, Cols: columns, Stride: columns, Data: data[:rows*columns]}
}

func vector(data []float64) blas64.Vector { return blas64.Vector{N: len(data), Inc: 1, Data: data} }

// driftJacobians is ∇f at each state.
func (s *System) driftJacobians(states []float64) ([]float64, error) {
	return s.jacobians(states, make([]float64, len(states)))
}

// steepest bounds the size of some Jacobians' eigenvalues.
func (s *System) steepest(jacobians []float64) (rate float64) {
	for j := range slices.Chunk(jacobians, s.dim*s.dim) {
		rate = max(rate, lapack64.Lange(lapack.MaxRowSum, general(j, s.dim, s.dim), nil))
	}
	return rate
}
