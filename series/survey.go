package series

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
)

// sizes are those of a model's coordinates. They give the optimisers their units.
type sizes struct {
	// Spread is each coordinate's standard deviation, and Surprise how far a measurement usually corrects it.
	Spread   []float64 `json:"spread"`
	Surprise []float64 `json:"surprise"`
}

// survey is what a model's filter finds over some windows.
type survey struct {
	sizes
	typical gaussian
	// states is a sample of the filter's means, and low and high are the extremes of their features.
	states    [][]float64
	low, high []float64
	residuals
}

// surveyedStates bounds the sample.
const surveyedStates = 4000

func (c *course) survey(ctx context.Context, windows []window) (*survey, error) {
	f := c.findingFrame(false)
	sight := c.sight()
	features := c.moving + len(sight.Angles)
	s := &survey{
		residuals: c.newResiduals(),
		low:       slices.Repeat([]float64{math.Inf(1)}, features),
		high:      slices.Repeat([]float64{math.Inf(-1)}, features),
	}
	s.Surprise = make([]float64, c.all)
	mean := make([]float64, c.all)
	moments := make([]float64, c.triangle())
	stride := 1 + totalLength(windows)/surveyedStates
	var count float64
	visit := func(w window, row int, findings [][]float32) error {
		if row < w.scored || !c.isSeen(row) {
			return nil
		}
		s.mark(&f, row, findings)
		x := graph.Convert[float64](f.mean.In(findings[0]))
		for j, v := range sight.Features(x) {
			s.low[j] = min(s.low[j], v)
			s.high[j] = max(s.high[j], v)
		}
		for i, expected := range f.expected.In(findings[0]) {
			s.Surprise[i] += math.Pow(x[i]-float64(expected), 2)
			mean[i] += x[i]
			for j := range i + 1 {
				at := graph.InTriangle(i, j)
				moments[at] += x[i]*x[j] + float64(f.covariance.In(findings[0])[at])
			}
		}
		if int(count)%stride == 0 {
			s.states = append(s.states, x)
		}
		count++
		return nil
	}
	err := pass{course: c, start: c.packBelief(c.plainStart(), true), visit: visit}.over(ctx, windows)
	floats.Scale(1/count, mean)
	for i := range mean {
		for j := range i + 1 {
			at := graph.InTriangle(i, j)
			moments[at] = moments[at]/count - mean[i]*mean[j]
		}
		const leastSpread, leastSurprise = 1e-3, 1e-4
		s.Spread = append(s.Spread, max(math.Sqrt(math.Abs(moments[graph.InTriangle(i, i)])), leastSpread))
		s.Surprise[i] = max(math.Sqrt(s.Surprise[i]/count), leastSurprise*s.Spread[i])
	}
	s.typical = gaussian{graph.Convert[float32](mean), graph.Convert[float32](moments)}
	return s, err
}

// isFinite reports whether the filter stayed so.
func (s *survey) isFinite() bool {
	sum := floats.Sum(s.Spread) + floats.Sum(s.Surprise)
	return !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

// scales are a model's, with the box that the survey found, and with a basis if a cubic part needs one.
func (s *survey) scales(m *Model, cubic bool) model.Scales {
	scales := m.Architecture.Scales
	scales.Middle = nil
	scales.Reach = nil
	scales.Basis = nil
	for j, low := range s.low {
		const leastReach = 1e-3
		scales.Middle = append(scales.Middle, (low+s.high[j])/2)
		scales.Reach = append(scales.Reach, max(s.high[j]-low, leastReach))
	}
	scales.Extent = model.NetworkShare
	if cubic {
		scales.Basis = s.cubicBasis(m.sight())
	}
	return scales
}

// cubicBasis turns the monomials into features that are uncorrelated over the data, with each other and
// with the linear part.
func (s *survey) cubicBasis(sight model.Sight) []float64 {
	d := len(s.low)
	terms := model.Monomials(d)
	gram := secondMoments(len(terms), len(s.states), func(row int, out []float64) {
		x := append(sight.Features(s.states[row]), 1)
		for i, t := range terms {
			out[i] = x[t[0]] * x[t[1]] * x[t[2]]
		}
	})
	for i := range terms {
		const ridge = 1e-4
		gram.SetSym(i, i, (1+ridge)*gram.At(i, i))
	}
	var inverse mat.TriDense
	_ = inverse.InverseTri(rootOf(gram)) // it only warns of the condition
	return mat.DenseCopyOf(mat.DenseCopyOf(inverse.T()).Slice(0, len(terms), d+1, len(terms))).RawMatrix().Data
}

// driftRollout maps a state and the equation's covariates to its drift.
func (m *Model) driftRollout() graph.Rollout {
	return graph.Rollout{Inputs: m.moving + m.Equation.Covariates, Body: func(g *graph.Graph, input node) node {
		parts := g.Split(input, m.moving, m.Equation.Covariates)
		return m.filtered.Drift.At(g, parts[0], parts[1])
	}}
}

// eigenvalues are those of a matrix, or NaN.
func eigenvalues(m mat.Matrix) []complex128 {
	var eigen mat.Eigen
	if sum := mat.Sum(m); math.IsNaN(sum) || math.IsInf(sum, 0) || !eigen.Factorize(m, mat.EigenNone) {
		return []complex128{complex(math.NaN(), 0)}
	}
	return eigen.Values(nil)
}

// fastestRate is the size of the drift's largest eigenvalue, per unit of the data's time, at most of the
// surveyed states.
func (m *Model) fastestRate(s *survey) (float64, error) {
	const probes, nudge = 32, 0.05
	n := m.moving
	count := min(probes, len(s.states))
	if m.isLinear() {
		count = 1
	}
	batch := engine.Batch[float32]{Paths: 1}
	covariates := m.AtRest(make([]float32, m.Inputs.Width()))
	for i := range count {
		for nudged := -1; nudged < n; nudged++ {
			x := graph.Convert[float32](s.states[i*len(s.states)/count][:n])
			if nudged >= 0 {
				x[nudged] += float32(nudge * s.Spread[nudged])
			}
			batch.Inputs = append(append(batch.Inputs, x...), covariates...)
		}
	}
	drifts, err := m.drifts.Forward(m.Members[0], batch)
	if err != nil {
		return 0, err
	}
	rates := make([]float64, count)
	for i := range rates {
		own := drifts[i*n*(n+1):]
		jacobian := mat.NewDense(n, n, nil)
		jacobian.Apply(func(j, k int, _ float64) float64 {
			return float64(own[(j+1)*n+k]-own[k]) / (nudge * s.Spread[j])
		}, jacobian)
		for _, value := range eigenvalues(jacobian) {
			rates[i] = max(rates[i], math.Hypot(real(value), imag(value)))
		}
	}
	slices.Sort(rates)
	return rates[count*4/5] / m.Architecture.Scales.TimeUnit, nil
}

// growth is the largest real part of an eigenvalue of the linear part of a member's drift.
func (m *Model) growth(weights []float32) float64 {
	linear := model.Weights{Layout: m.Layout, Values: weights}.Matrix(model.LinearWeight)
	for _, a := range m.Measuring.Angles { // it is bounded
		linear.SetRow(a.Coordinate, make([]float64, m.moving))
		linear.Set(a.Coordinate, a.Coordinate, -1)
	}
	growth := math.Inf(-1)
	for _, value := range eigenvalues(linear) {
		growth = max(growth, real(value))
	}
	return growth
}
