package series

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/law"
)

// trail is what the filter found at each step of a series, for each member.
type trail struct {
	window
	rows     []int
	findings [][]float32
}

// Smooth gives, for each row of a table, the law of the true state given the row's whole series.
func (m *Model) Smooth(ctx context.Context, t *data.Table) ([]Estimate, error) {
	c, tableRows, err := m.cleanRecord(t)
	if err != nil {
		return nil, err
	}
	all := make([]Estimate, t.Rows)
	for row := range all {
		all[row] = Estimate{Row: row, Time: math.NaN()}
	}
	for row, own := range tableRows {
		all[own].Time = c.times[row]
	}
	m.Options.Begin("smoothing")
	trails := map[int]*trail{}
	visit := func(w window, row int, findings [][]float32) error {
		if trails[w.first] == nil {
			trails[w.first] = &trail{window: w, findings: make([][]float32, len(findings))}
		}
		own := trails[w.first]
		own.rows = append(own.rows, row)
		for member, found := range findings {
			own.findings[member] = append(own.findings[member], found...)
		}
		if row < w.end-1 {
			return nil
		}
		delete(trails, w.first)
		if c.countSeen(w.first, w.end) == 0 {
			return nil
		}
		return c.smoothBack(ctx, own, func(row int, laws []law.Law) { all[tableRows[row]].Laws = laws })
	}
	return all, pass{course: c, start: c.firstBelief(true), sloped: true, visit: visit}.over(ctx, c.wholeSeries())
}

// smoothBack goes through a series from its end, some steps at a time.
func (c *course) smoothBack(ctx context.Context, t *trail, done func(row int, laws []law.Law)) error {
	f := c.findingFrame(true)
	at := func(member, step int) []float32 { return t.findings[member][step*f.Width:][:f.Width] }
	last := len(t.rows) - 1
	width := c.all + c.triangle()
	beliefs := make([][]float32, len(c.Members))
	for member := range beliefs {
		beliefs[member] = slices.Concat(f.mean.In(at(member, last)), f.covariance.In(at(member, last)))
	}
	done(t.rows[last], c.smoothedLaws(t.rows[last], beliefs))
	outputs := make([][]float32, len(beliefs))
	for last > 0 {
		steps := min(last, mostTurns, max(1, findingBudget/f.Width))
		for member, weights := range c.Members {
			outputs[member] = make([]float32, steps*width)
			batch := engine.Batch[float32]{Inputs: beliefs[member], Paths: 1, Steps: steps}
			batch.Tracks.Outputs = outputs[member]
			for step := last - 1; step >= last-steps; step-- {
				batch.Tracks.Inputs = append(batch.Tracks.Inputs, t.findings[member][step*f.Width:][:2*f.Width]...)
			}
			var err error
			if beliefs[member], err = c.smoother.Forward(weights, batch); err != nil {
				return err
			}
		}
		own := make([][]float32, len(outputs))
		for i := range steps {
			for member := range own {
				own[member] = outputs[member][i*width:][:width]
			}
			if row := t.rows[last-1-i]; row >= 0 {
				done(row, c.smoothedLaws(row, own))
			}
		}
		last -= steps
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// smoothedLaws are Gaussians with the moments of the members' beliefs, each of which is a mean and a covariance.
func (c *course) smoothedLaws(row int, beliefs [][]float32) (laws []law.Law) {
	members := float64(len(beliefs))
	for k, state := range c.Targets {
		var mean, square, variance float64
		for _, b := range beliefs {
			own, ownVariance := c.columnMoments(k, b)
			mean += own / members
			square += own * own / members
			variance += ownVariance / members
		}
		variance += max(0, square-mean*mean)
		if out := c.Measuring.Readout; out != nil {
			last := c.lastSeen(row)
			restMean, restVariance := out.rest(k, c.seenAt(last), c.times[row]-c.times[last])
			mean += restMean
			variance += restVariance
			if c.isSeen(row) && math.IsNaN(c.states[k][row]) { // the other components say nothing of this cell
				_, variance = out.rest(k, slices.Repeat([]float32{missing}, len(c.Targets)), 0)
			}
		}
		laws = append(laws, c.inRange(k, gaussianLaw(mean, max(variance, leastError), state)))
	}
	return laws
}

func (m *Model) columnMoments(k int, belief []float32) (mean, variance float64) {
	covariance := belief[m.all:]
	if m.Measuring.Readout == nil {
		return float64(belief[k]), float64(covariance[graph.InTriangle(k, k)])
	}
	loadings := m.loadings(k)
	along := mat.NewVecDense(m.measured, loadings)
	return m.column(k, loadings, belief), mat.Inner(along, symmetricOf(covariance, m.measured), along)
}
