package series

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/family"
)

// residuals map each measurement through its forecast to a normal score. If the
// model is right, those of different rows are independent standard normals.
type residuals struct {
	*course
	// scores has one for each measured coordinate and row, or NaN. rows lists those that have any.
	scores [][]float32
	rows   []int
}

func (c *course) newResiduals() residuals {
	r := residuals{course: c}
	for range c.measured {
		r.scores = append(r.scores, slices.Repeat([]float32{missing}, c.Len()))
	}
	return r
}

func (r *residuals) mark(f *findingFrame, row int, findings [][]float32) {
	r.rows = append(r.rows, row)
	for k, scores := range r.scores {
		if seen := r.seenAt(row)[k]; seen == seen {
			scores[row] = float32(f.normalScore(findings, k, seen))
		}
	}
}

// estimate is a statistic that is about 0 if the model is right, with its standard error then.
type estimate struct{ value, chance float64 }

// beyond is how many standard errors the estimate lies above 0.
func (e estimate) beyond() float64 { return e.value / e.chance }

// correlation is that between two functions of a row, over the rows at which neither is NaN.
func (r *residuals) correlation(first, second func(row int) float64) estimate {
	var n, x, y, xx, xy, yy float64
	for _, row := range r.rows {
		if a, b := first(row), second(row); !math.IsNaN(a + b) {
			n++
			x += a
			y += b
			xx += a * a
			xy += a * b
			yy += b * b
		}
	}
	const leastVariance = 1e-9
	if n < family.LeastResiduals || min(xx-x*x/n, yy-y*y/n) < leastVariance*n {
		return estimate{0, 1}
	}
	return estimate{(xy - x*y/n) / math.Sqrt((xx-x*x/n)*(yy-y*y/n)), 1 / math.Sqrt(n)}
}

// score is a coordinate's at some rows back in the same series.
func (r *residuals) score(k, back int) func(row int) float64 {
	return func(row int) float64 {
		if row < back || r.series[row] != r.series[row-back] {
			return math.NaN()
		}
		return float64(r.scores[k][row-back])
	}
}

func (r *residuals) size(k, back int) func(row int) float64 {
	score := r.score(k, back)
	return func(row int) float64 { return math.Abs(score(row)) }
}

func (r *residuals) autocorrelation(k, lag int) estimate {
	return r.correlation(r.score(k, 0), r.score(k, lag))
}

// clustering is the correlation of a score's size with that of the last few.
func (r *residuals) clustering(k int) estimate {
	const recent = 5
	return r.correlation(r.size(k, 0), func(row int) (sum float64) {
		for back := 1; back <= recent; back++ {
			sum += r.size(k, back)(row)
		}
		return sum
	})
}

func (r *residuals) known(k int) (scores []float64) {
	for _, row := range r.rows {
		if z := float64(r.scores[k][row]); !math.IsNaN(z) {
			scores = append(scores, z)
		}
	}
	return scores
}

func (r *residuals) kurtosis(k int) estimate {
	z := r.known(k)
	if len(z) < family.LeastResiduals || stat.StdDev(z, nil) == 0 {
		return estimate{0, 1}
	}
	return estimate{stat.ExKurtosis(z, nil), math.Sqrt(24 / float64(len(z)))}
}

// beyondChance is how many standard errors the largest of some estimates exceeds once in 400 times.
func beyondChance(estimates int) float64 {
	return -distuv.UnitNormal.Quantile(0.00125 / float64(estimates))
}

func (r *residuals) each(statistic func(k int) float64) (all []float64) {
	for k := range r.scores {
		all = append(all, statistic(k))
	}
	return all
}

// hints reports whether a statistic, in standard errors, is large for any coordinate or for all together.
func (r *residuals) hints(statistic func(k int) float64) bool {
	all := r.each(statistic)
	const lenience = 1
	together := floats.Sum(all) / math.Sqrt(float64(len(all)))
	return floats.Max(all) > beyondChance(len(all))-lenience+0.3*math.Log(float64(len(all))) ||
		together > beyondChance(1)
}

func (r *residuals) haveClusters() bool {
	return r.hints(func(k int) float64 { return r.clustering(k).beyond() })
}

func (r *residuals) haveHeavyTails() bool {
	return r.hints(func(k int) float64 { return r.kurtosis(k).beyond() })
}

// areCorrelated looks at the first few lags together, as Box and Pierce do.
func (r *residuals) areCorrelated() bool {
	const lags = 8
	return r.hints(func(k int) float64 {
		var squares float64
		for lag := 1; lag <= lags; lag++ {
			squares += math.Pow(r.autocorrelation(k, lag).beyond(), 2)
		}
		// The cube root of χ² is close to normal.
		all := (math.Cbrt(squares/lags) - 1 + 2./(9*lags)) / math.Sqrt(2./(9*lags))
		return max(all-0.5, math.Abs(r.autocorrelation(k, 1).beyond())-1)
	})
}

// mostCorrelated is the coordinate whose scores have the most memory.
func (r *residuals) mostCorrelated() int {
	return floats.MaxIdx(r.each(func(k int) float64 { return math.Abs(r.autocorrelation(k, 1).value) }))
}

// CoordinateName names one of the equation's.
func (m *Model) CoordinateName(j int) string {
	switch {
	case j >= m.measured:
		return fmt.Sprint("hidden ", j-m.measured+1)
	case m.Measuring.Readout != nil:
		return fmt.Sprint("component ", j+1)
	}
	return m.Targets[j].Name
}
