package series

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/family"
)

// LatestReview is that of all training rows, or in a run of format 1 that of the held-out ones.
// It is empty until training has finished.
func (m *Model) LatestReview() (review family.Review) {
	switch {
	case m.Review != nil:
		review = *m.Review
	case m.HeldOut != nil:
		review = m.HeldOut.Review
		review.Checked = m.HeldOut.Rows
	}
	return review
}

// review says what is off in the residuals, both by more than chance and by enough to matter.
func (r *residuals) review() family.Review {
	slices.Sort(r.rows)
	v := family.Review{Checked: len(r.rows)}
	for k := range r.scores {
		v.Residuals = append(v.Residuals, r.reviewOf(k))
		if odd := r.outlying(k); odd != nil {
			v.Odd = append(v.Odd,
				fmt.Sprintf("%s: %s lies far outside its forecast.", r.record.lines(odd), r.CoordinateName(k)))
		}
	}
	const mostNamed = 8
	v.Odd = v.Odd[:min(len(v.Odd), mostNamed)]
	v.Across = r.across()
	return v
}

func (r *residuals) reviewOf(k int) family.Residuals {
	own := family.Residuals{State: r.CoordinateName(k), Faults: []string{}}
	z := r.known(k)
	n := float64(len(z))
	if len(z) < family.LeastResiduals {
		return own
	}
	own.Mean, own.Deviation = stat.MeanStdDev(z, nil)
	kurtosis := r.kurtosis(k)
	next := r.autocorrelation(k, 1)
	own.ExcessKurtosis = kurtosis.value
	own.Autocorrelation = next.value

	fault := func(e estimate, side, matters float64, format string, args ...any) {
		if side*e.value > max(matters, beyondChance(len(r.scores))*e.chance) {
			own.Faults = append(own.Faults, fmt.Sprintf(format, args...))
		}
	}
	fault(estimate{math.Abs(own.Mean), 1 / math.Sqrt(n)}, 1, 0.1, "Their mean is %.2f, not 0: the drift is off here.",
		own.Mean)
	spread := estimate{own.Deviation - 1, 1 / math.Sqrt(2*n)}
	fault(spread, 1, 0.1, "Their spread is %.2f, not 1: the data are noisier than the model.", own.Deviation)
	fault(spread, -1, 0.1, "Their spread is %.2f, not 1: the data are calmer than the model.", own.Deviation)
	fault(kurtosis, 1, 1, "Their tails are heavy (excess kurtosis %.1f): jumps, or outliers.", kurtosis.value)
	fault(next, -1, 0.06, "Each tends to undo the last (correlation %.2f), as with measurement noise.", next.value)
	fault(next, 1, 0.06, "Each tends to repeat the last (correlation %.2f), as with a hidden state or smoothed data.",
		next.value)
	lag, later := r.strongestLag(k)
	fault(later, 1, 0.1, "They are correlated %d rows apart (by %.2f), as with a season or a cycle.", lag, later.value)
	clusters := r.clustering(k)
	fault(clusters, 1, 0.1, "Large ones come together (correlation %.2f), as with volatility.", clusters.value)
	byGap := r.correlation(r.size(k, 0), r.logGap)
	fault(byGap, 1, 0.06, "They grow with the gap (correlation %.2f): over long gaps the model is too sure.",
		byGap.value)
	fault(byGap, -1, 0.06, "They shrink with the gap (correlation %.2f): over short gaps the model is too sure.",
		byGap.value)
	return own
}

func (r *residuals) logGap(row int) float64 {
	return math.Log(max(r.elapsed(r.times[row-1], r.times[row], true)/r.Timing.Gap, instant))
}

// strongestLag finds the largest autocorrelation beyond the next row. Its standard error allows for the search.
func (r *residuals) strongestLag(k int) (lag int, strongest estimate) {
	const lags = 24
	strongest.chance = 1
	for back := 2; back <= lags; back++ {
		e := r.autocorrelation(k, back)
		e = estimate{math.Abs(e.value), e.chance * beyondChance(lags) / beyondChance(1)}
		if e.beyond() > strongest.beyond() {
			lag = back
			strongest = e
		}
	}
	return lag, strongest
}

// across names the pair of coordinates in which one's residual says most of the other's next, if that is a fault.
func (r *residuals) across() []string {
	const matters, mostProducts = 0.08, 50_000_000
	d := len(r.scores)
	sample := *r
	sample.rows = r.rows[max(0, len(r.rows)-mostProducts/(d*d)):]
	var fault []string
	var strongest float64
	for first := range d {
		for second := range d {
			if first == second {
				continue
			}
			e := sample.correlation(r.score(first, 1), r.score(second, 0))
			if size := math.Abs(e.value); size > max(strongest, matters, beyondChance(d*d)*e.chance) {
				const format = "The residual of %s foretells the next of %s (correlation %.2f): " +
					"the model misses a link between them."
				fault = []string{fmt.Sprintf(format, r.CoordinateName(first), r.CoordinateName(second), e.value)}
				strongest = size
			}
		}
	}
	return fault
}

// outlying lists the rows whose score chance does not explain, the furthest first.
func (r *residuals) outlying(k int) (rows []int) {
	limit := beyondChance(max(1, len(r.rows)*len(r.scores)))
	size := r.size(k, 0)
	for _, row := range r.rows {
		if size(row) > limit {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return int(math.Copysign(1, size(b)-size(a))) })
	return rows
}
