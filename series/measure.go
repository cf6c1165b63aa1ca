package series

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

// rounding is the variance that a state's resolution gives its standardised values.
func rounding(f data.Feature, values []float64) float64 {
	distinct := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(values), math.IsNaN))))
	resolution := math.Inf(1)
	for i := 1; i < len(distinct); i++ {
		resolution = min(resolution, distinct[i]-distinct[i-1])
	}
	if f.Log {
		resolution /= math.Exp(f.Mean)
	}
	resolution /= f.Scale
	return resolution * resolution / 12
}

// manyStarts is the fewest series from which a model learns how series differ.
const manyStarts = 8

// measure finds the model's measured coordinates, and the scales of their moves.
func (d *designer) measure(r *record) (err error) {
	d.Measuring.ManySeries = len(r.wholeSeries()) >= manyStarts
	d.Measuring.Varying = r.varying(d.Info.Inputs)
	m := &Model{Core: d.NewCore(), stored: d.stored}
	c := m.courseOf(r)
	measured := len(m.Targets)
	kept := 0
	if d.Measuring.Angles == nil && !hasFixedForm(d.Settings, d.Options.Custom) {
		if kept, err = componentsFor(c.covariance(measured), d.Settings.Components); err != nil {
			return err
		}
	}
	if kept > 0 {
		for k := range m.Targets {
			m.Targets[k].Scale *= c.roughness(k)
		}
		if d.Measuring.Readout, err = newReadout(m.courseOf(r).covariance(measured), kept); err != nil {
			return err
		}
		m.stored = d.stored
		c = m.courseOf(r)
		d.Measuring.Readout.findRates(c)
		measured = kept
	}
	for k := 0; k < measured && kept == 0; k++ {
		d.Measuring.Rounding = append(d.Measuring.Rounding, rounding(m.Targets[k], r.states[k]))
	}
	if measured > maxStates {
		return setting.Refusef("with {angle}, the limit of {state} is %d columns", maxStates)
	}
	m.measured = measured
	d.Measuring.Covariance = triangleOf(c.covariance(measured))
	return d.measureMoves(c, measured)
}

// varying names the covariates that change within a series.
func (r *record) varying(covariates data.Encoder) (names []string) {
	for j, column := range r.covariates {
		for row := range column {
			if !r.begins(row) && math.Abs(column[row]-column[row-1]) > 0 {
				names = append(names, covariates[j].Name)
				break
			}
		}
	}
	return names
}

// covariance is that of the first values of each row, about zero.
func (c *course) covariance(count int) *mat.SymDense {
	return secondMoments(count, c.Len(), func(row int, out []float64) {
		for k := range out {
			out[k] = float64(c.seenAt(row)[k])
		}
	})
}

// secondMoments are those of some rows. A missing cell counts as zero, and its column is scaled up to make up for it.
func secondMoments(width, rows int, fill func(row int, out []float64)) *mat.SymDense {
	const block = 1024
	moments := mat.NewSymDense(width, nil)
	counts := make([]float64, width)
	for first := 0; first < rows; first += block {
		part := mat.NewDense(min(block, rows-first), width, nil)
		for i := range min(block, rows-first) {
			fill(first+i, part.RawRowView(i))
			for k, v := range part.RawRowView(i) {
				if math.IsNaN(v) {
					part.Set(i, k, 0)
				} else {
					counts[k]++
				}
			}
		}
		moments.SymRankK(moments, 1, part.T())
	}
	for i := range width {
		for j := range i + 1 {
			moments.SetSym(i, j, moments.At(i, j)/math.Sqrt(max(counts[i]*counts[j], 1)))
		}
	}
	return moments
}

// moves gives, for each row in turn, how far each measured coordinate has come since its last
// value, per root of the time that this took.
func (c *course) moves(measured int) func(row int, out []float64) {
	lastRow := make([]int, measured)
	return func(row int, out []float64) {
		for k := range measured {
			if c.begins(row) {
				lastRow[k] = -1
			}
			out[k] = math.NaN()
			now := float64(c.seenAt(row)[k])
			if math.IsNaN(now) {
				continue
			}
			if last := lastRow[k]; last >= 0 {
				move := now - float64(c.seenAt(last)[k])
				if a := c.Measuring.angleAt(k); a != nil {
					move = math.Remainder(move, a.turn())
				}
				out[k] = move / math.Sqrt(max(c.times[row]-c.times[last], c.Timing.Gap/4))
			}
			lastRow[k] = row
		}
	}
}

// measureMoves fills in the model's scales, so that none depends on the data's units.
func (d *designer) measureMoves(c *course, measured int) error {
	walk := secondMoments(measured, c.Len(), c.moves(measured))
	gap := d.Timing.Gap
	scales := &d.Architecture.Scales
	slopes := c.slopes(measured)
	var fastest float64
	for k := range measured {
		variance := walk.At(k, k) * gap
		if variance == 0 {
			return fmt.Errorf("the state %q never changes within a series", c.CoordinateName(k))
		}
		drift := max(variance/2, min(mat.Norm(slopes.ColView(k), 2)*gap, math.Sqrt(variance)))
		fastest = max(fastest, drift)
		scales.DriftScale = append(scales.DriftScale, drift)
		scales.NoiseScale = append(scales.NoiseScale, math.Sqrt(variance))
		scales.Centre = append(scales.Centre, d.Info.Targets[k].Mean)
		scales.Spread = append(scales.Spread, d.Info.Targets[k].Scale)
		values := make([]float64, c.Len())
		for row := range values {
			values[row] = float64(c.seenAt(row)[k])
		}
		low, high := extremes(values)
		scales.Middle = append(scales.Middle, (low+high)/2)
		scales.Reach = append(scales.Reach, high-low)
	}
	for k := range measured { // the model's unit of time makes the largest drift about 1
		scales.DriftScale[k] /= fastest
		scales.NoiseScale[k] /= math.Sqrt(fastest)
	}
	for _, a := range d.Measuring.Angles {
		scales.Middle = append(scales.Middle, 0)
		scales.Reach = append(scales.Reach, 2)
		scales.Middle[a.Coordinate] = 0
		scales.Reach[a.Coordinate] = 2
	}
	scales.TimeUnit = gap / fastest
	d.Timing.Relaxation = scales.TimeUnit
	d.Timing.Walk = mat.DenseCopyOf(walk).RawMatrix().Data
	return nil
}

// slopes regress the moves between whole rows on the state, per unit of the data's time. They have a row
// for each state.
func (c *course) slopes(measured int) *mat.Dense {
	moments := secondMoments(2*measured, c.Len(), func(row int, out []float64) {
		whole := !c.begins(row) && c.Measuring.Angles == nil && c.times[row]-c.times[row-1] <= c.Timing.LongGap
		for k := 0; k < measured && whole; k++ {
			root := math.Sqrt(max(c.times[row]-c.times[row-1], c.Timing.Gap/4))
			out[k] = float64(c.seenAt(row - 1)[k]) * root
			out[measured+k] = float64(c.seenAt(row)[k]-c.seenAt(row - 1)[k]) / root
		}
		if slices.ContainsFunc(out, math.IsNaN) {
			clear(out)
		}
	})
	all := mat.DenseCopyOf(moments)
	normal := model.Identity(measured, 1e-4*c.Timing.Gap)
	normal.Add(normal, all.Slice(0, measured, 0, measured))
	slopes := mat.NewDense(measured, measured, nil)
	_ = slopes.Solve(normal, all.Slice(0, measured, measured, 2*measured)) // the ridge keeps it regular
	return slopes
}
