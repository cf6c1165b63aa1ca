package series

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/model"
)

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
