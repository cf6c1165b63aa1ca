package series

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/solver"
)

// A free run is a lane in which the filter gets no measurement after its warm-up. These bound its rows.
const (
	fewestAhead = 8
	mostAhead   = 128
)

// looksAhead reports whether the model is also fitted to free runs. One step alone says little of
// how a hidden state behaves in those.
func (m *Model) looksAhead() bool {
	return m.Timing.Ahead > 0 && (m.parts.nonlinear() || m.isDriven())
}

func (m *Model) isDriven() bool { return m.Measuring.Varying != nil }

// forFitting cuts runs into lanes.
func (c *course) forFitting(runs []window) []lane {
	lanes := lanesOf(c.cut(runs))
	if c.looksAhead() {
		lanes = append(lanes, c.freeRuns(runs, c.Timing.Ahead)...)
	}
	return lanes
}

// freeRuns score each row of some runs once in all. Those of a short record overlap, to have enough origins.
func (c *course) freeRuns(runs []window, rows int) (lanes []lane) {
	const wanted, mostOverlaps = 32, 4
	overlaps := min(max(wanted*rows/max(1, totalLength(runs)), 1), mostOverlaps)
	apart := rows / overlaps
	for _, run := range runs {
		for from := run.scored - (overlaps-1)*apart; from < run.end; from += apart {
			w := c.warmed(c.piece(run, from, from+overlaps*apart))
			if len(lanes) == 0 || lanes[len(lanes)-1].window != w { // those of a short run coincide
				lanes = append(lanes, lane{window: w, free: true})
			}
			lanes[len(lanes)-1].weight += 1 / float32(overlaps)
		}
	}
	return lanes
}

// warmed starts a free run only once the filter can know the hidden state, as one
// blind start would outweigh all others. A model that learns how its series start needs no time.
func (m *Model) warmed(w window) window {
	const needed = 20
	if !m.learnsStart() {
		w.scored = min(max(w.scored, w.first+needed), w.end-1)
	}
	return w
}

// foresight is how many rows a free run may have, or 0. Once even a fit to them misses much of the data's variance,
// the law of the state need not be Gaussian, and they would bias the drift. If they do little better
// than a state that stands still, they would only add noise.
// If they miss next to nothing, they have nothing to teach.
func (c *course) foresight(ctx context.Context, s sizes) (int, error) {
	const ofVariance, ofStill, negligible, sample, iterations = 0.15, 0.5, 1e-3, 2000, 20
	plan := c.descentFrom(slices.Clone(c.Members[0]), s, iterations)
	clear(c.block(plan.start, freeSpread).values)
	clear(c.block(plan.units, freeSpread).values)
	variance := floats.Dot(c.freeSizes(), c.freeSizes())
	for rows := mostAhead; rows >= fewestAhead; rows /= 2 {
		lanes := thinned(c.freeRuns(c.runsOf(everyRow, true), rows), sample)
		o := c.newObjective(lanes)
		plan.needed = new(freeWeight / 2 * min(ofVariance*variance*o.rows, ofStill*c.missedIfStill(lanes)))
		_, total, err := o.minimise(ctx, plan)
		if err != nil || total < freeWeight/2*negligible*variance*o.rows {
			return 0, err
		}
		if total < *plan.needed {
			return rows, nil
		}
	}
	return 0, nil
}

// missedIfStill is the sum of the squared errors of free runs that keep the last values before them.
func (c *course) missedIfStill(lanes []lane) (total float64) {
	sizes := c.freeSizes()
	for _, l := range lanes {
		for j, size := range sizes {
			var last float32
			for row := l.first; row < l.end; row++ {
				switch value := c.seenAt(row)[j]; {
				case value != value:
				case row < l.scored:
					last = value
				default:
					total += float64(l.weight) * math.Pow(size*float64(value-last), 2)
				}
			}
		}
	}
	return total
}

// freeWeight is that of a free run's score, beside the likelihood of the next row.
const freeWeight = 2.0

// freeSizes say what each measured coordinate counts in a free run: a component, by how far it moves the columns.
func (m *Model) freeSizes() []float64 {
	if r := m.Measuring.Readout; r != nil {
		return floats.ScaleTo(make([]float64, r.Kept), 1/r.Spread[0], r.Spread[:r.Kept])
	}
	return slices.Repeat([]float64{1}, m.measured)
}

// withBestSpread is some weights with the spread that suits the objective's free runs, if it has any. The
// slope by its logarithm s is a − b·e^(−2s), so two slopes give its zero.
func (o *objective) withBestSpread(ctx context.Context, weights []float32) ([]float32, error) {
	if !o.hasFreeRuns {
		return weights, nil
	}
	p, _ := o.Layout.Find(freeSpread)
	const narrow, wide = -4, 20
	own := slices.Clone(weights)
	gradient := make([]float64, len(own))
	var slopes []float64
	for _, s := range []float32{narrow, wide} {
		own[p.Offset] = s
		if _, err := o.total(ctx, own, gradient); err != nil {
			return nil, err
		}
		slopes = append(slopes, gradient[p.Offset])
	}
	best := narrow + math.Log(1-slopes[0]/slopes[1])/2
	if math.IsNaN(best) || math.IsInf(best, 0) {
		return weights, nil
	}
	own[p.Offset] = float32(best)
	return own, nil
}

// freeScore is the log-density of a row about a belief's mean, with one learned spread for all rows. The
// belief's own would let the noise excuse the rows that the drift gets most wrong.
func (m *Model) freeScore(g *graph.Graph, b solver.Belief, measured node) node {
	zero := g.Constant(0)
	there := g.Present(measured)
	logSpread := row(g, freeSpread, 1)
	miss := g.Sub(g.Select(there, measured, zero), g.Columns(b.Mean, 0, m.measured))
	miss = g.Mul(g.Mul(miss, g.Constant(m.freeSizes()...)), g.Exp(g.Scale(-1, logSpread)))
	return g.Scale(-freeWeight, g.Sum(g.Select(there, g.Add(logSpread, g.Scale(0.5, g.Square(miss))), zero)))
}
