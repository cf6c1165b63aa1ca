package series

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// readout turns many standardised columns into their principal components, each of variance 1. The first
// Kept are the model's measured coordinates. Each of the others reverts to zero by itself, at its Rate.
type readout struct {
	// Axes has a row for each component, of length 1, and Spread is the standard deviation along it.
	Axes   [][]float64 `json:"axes"`
	Spread []float64   `json:"spread"`
	Kept   int         `json:"kept"`
	Rate   []float64   `json:"rate"`
}

// Without a setting, more than manyColumns are read out, if that many components hold this share of their variance.
const (
	manyColumns = 12
	enoughShare = 0.85
)

// principalAxes are the eigenvectors of a covariance, and their variances, the largest first.
func principalAxes(covariance *mat.SymDense) (axes [][]float64, variances []float64, err error) {
	var eigen mat.EigenSym
	var vectors mat.Dense
	if !eigen.Factorize(covariance, true) {
		return nil, nil, errors.New("its states have no principal components")
	}
	eigen.VectorsTo(&vectors)
	for j, variance := range slices.Backward(eigen.Values(nil)) {
		axes = append(axes, mat.Col(nil, j, &vectors))
		variances = append(variances, variance)
	}
	return axes, variances, nil
}

// componentsFor is how many to keep of columns with some correlations, or 0 for no read-out.
func componentsFor(correlations *mat.SymDense, asked *int) (kept int, err error) {
	d := correlations.SymmetricDim()
	switch {
	case asked != nil:
		return *asked, nil
	case d <= manyColumns:
		return 0, nil
	}
	_, variances, err := principalAxes(correlations)
	for kept < len(variances) && floats.Sum(variances[:kept]) < enoughShare*floats.Sum(variances) {
		kept++
	}
	if kept > min(manyColumns, d/3) && d <= maxStates {
		return 0, err
	}
	return min(kept, manyColumns), err
}

func newReadout(covariance *mat.SymDense, kept int) (*readout, error) {
	const leastVariance = 1e-6
	axes, variances, err := principalAxes(covariance)
	r := &readout{Axes: axes, Kept: kept, Rate: make([]float64, len(axes))}
	for _, variance := range variances {
		r.Spread = append(r.Spread, math.Sqrt(max(variance, leastVariance)))
	}
	return r, err
}

// roughness is the size of a standardised column's second differences, which is mostly that of its noise.
// In those units, the principal components are those that stand out most from the noise.
func (c *course) roughness(column int) float64 {
	const least = 1e-3
	sum, count := 6.0, 1.0 // as for one value of white noise
	for row := 2; row < c.Len(); row++ {
		bend := float64(c.seenAt(row)[column] - 2*c.seenAt(row - 1)[column] + c.seenAt(row - 2)[column])
		if !math.IsNaN(bend) && c.series[row] == c.series[row-2] {
			sum += bend * bend
			count++
		}
	}
	return max(math.Sqrt(sum/count), least)
}

// loading is how far a component moves a column.
func (r *readout) loading(component, column int) float64 {
	return r.Axes[component][column] * r.Spread[component]
}

// project gives the components of a row, or the row itself without a read-out. Missing cells
// are first filled from the kept components, unless too few cells are left to tell those.
func (r *readout) project(values []float64) []float64 {
	if r == nil {
		return values
	}
	if slices.ContainsFunc(values, math.IsNaN) {
		values = r.filled(values)
	}
	components := make([]float64, len(values))
	for j, axis := range r.Axes {
		components[j] = floats.Dot(axis, values) / r.Spread[j]
	}
	return components
}

func (r *readout) filled(values []float64) []float64 {
	rest := 1e-6 + math.Pow(floats.Norm(r.Spread[r.Kept:], 2), 2)/float64(len(values))
	normal := mat.NewSymDense(r.Kept, nil)
	projected := mat.NewVecDense(r.Kept, nil)
	loadings := func(column int) *mat.VecDense {
		v := mat.NewVecDense(r.Kept, nil)
		for j := range r.Kept {
			v.SetVec(j, r.loading(j, column))
		}
		return v
	}
	known := 0
	for column, v := range values {
		if !math.IsNaN(v) {
			normal.SymRankOne(normal, 1, loadings(column))
			projected.AddScaledVec(projected, v, loadings(column))
			known++
		}
	}
	for j := range r.Kept {
		normal.SetSym(j, j, normal.At(j, j)+rest)
	}
	if known < r.Kept || projected.SolveVec(normal, projected) != nil {
		return values
	}
	filled := slices.Clone(values)
	for column, v := range values {
		if math.IsNaN(v) {
			filled[column] = mat.Dot(loadings(column), projected)
		}
	}
	return filled
}

// findRates takes each rate from the size of the component's moves over the usual gaps.
func (r *readout) findRates(c *course) {
	for j := r.Kept; j < len(r.Rate); j++ {
		squares, time, count := 2.0, c.Timing.Gap, 1.0
		for row := range c.Len() {
			if c.begins(row) {
				continue
			}
			gap := c.times[row] - c.times[row-1]
			if move := float64(c.seenAt(row)[j] - c.seenAt(row - 1)[j]); !math.IsNaN(move) && gap <= c.Timing.LongGap {
				squares += move * move
				time += gap
				count++
			}
		}
		const leastKept = 0.01
		r.Rate[j] = -math.Log(max(1-squares/count/2, leastKept)) * count / time
	}
}

// fade is the mean and the variance of a component that is not kept, some time after it had a value, which may be NaN.
func (r *readout) fade(component int, value float32, time float64) (mean, variance float64) {
	if value != value {
		return 0, 1
	}
	kept := math.Exp(-r.Rate[component] * time)
	return kept * float64(value), max(1-kept*kept, 1e-6)
}

// rest is the mean and the variance that the components that are not kept give a column, some time after a row.
func (r *readout) rest(column int, seen []float32, time float64) (mean, variance float64) {
	for j := r.Kept; j < len(seen); j++ {
		ownMean, ownVariance := r.fade(j, seen[j], time)
		loading := r.loading(j, column)
		mean += loading * ownMean
		variance += loading * loading * ownVariance
	}
	return mean, variance
}

// logLikelihood is what the components that are not kept, and the change of coordinates, add to that of a row.
func (r *readout) logLikelihood(before, now []float32, time float64) (total float64) {
	for j, spread := range r.Spread {
		total -= math.Log(spread)
		if j >= r.Kept {
			mean, variance := r.fade(j, before[j], time)
			total -= (math.Pow(float64(now[j])-mean, 2)/variance + math.Log(2*math.Pi*variance)) / 2
		}
	}
	return total
}

// loadings has how far each measured coordinate moves a standardised column.
func (m *Model) loadings(column int) []float64 {
	all := make([]float64, m.measured)
	r := m.Measuring.Readout
	if r == nil {
		all[column] = 1
		return all
	}
	for j := range all {
		all[j] = r.loading(j, column)
	}
	return all
}
