package series

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/family"
)

// residualsOf takes, for each transition, the level of its observed state in its forecast.
func residualsOf(state string, t Transitions, level func(row int) float64) family.Residuals {
	r := family.Residuals{State: state, Faults: []string{}}
	n := float64(t.Len())
	z := make([]float64, t.Len())
	for row := range z {
		z[row] = distuv.UnitNormal.Quantile(min(max(level(row), 1e-9), 1-1e-9))
	}
	r.Mean = stat.Mean(z, nil)
	if len(z) < family.LeastResiduals || stat.StdDev(z, nil) == 0 {
		return r
	}
	r.Deviation = stat.StdDev(z, nil)
	r.ExcessKurtosis = stat.ExKurtosis(z, nil)
	var pairs float64
	for i := 1; i < len(z); i++ {
		if t.Series[i] == t.Series[i-1] {
			r.Autocorrelation += (z[i] - r.Mean) * (z[i-1] - r.Mean)
			pairs++
		}
	}
	r.Autocorrelation /= max(pairs, 1) * (r.Deviation * r.Deviation)

	fault := func(excess, matters, standardError float64, format string, value float64) {
		if excess > max(matters, 3*standardError) {
			r.Faults = append(r.Faults, fmt.Sprintf(format, value))
		}
	}
	fault(math.Abs(r.Mean), 0.1, 1/math.Sqrt(n),
		"Their mean is %.2f, not 0: the drift is off here.", r.Mean)
	fault(r.Deviation-1, 0.1, 1/math.Sqrt(2*n),
		"Their spread is %.2f, not 1: the data are noisier than the model.", r.Deviation)
	fault(1-r.Deviation, 0.1, 1/math.Sqrt(2*n),
		"Their spread is %.2f, not 1: the data are calmer than the model.", r.Deviation)
	fault(r.ExcessKurtosis, 1, math.Sqrt(24/n),
		"Their tails are heavy (excess kurtosis %.1f): jumps, or noise whose strength varies over time.",
		r.ExcessKurtosis)
	fault(-r.Autocorrelation, 0.06, 1/math.Sqrt(pairs),
		"Each tends to undo the last (correlation %.2f), as with measurement noise.", r.Autocorrelation)
	fault(r.Autocorrelation, 0.06, 1/math.Sqrt(pairs),
		"Each tends to repeat the last (correlation %.2f), as with a hidden state or smoothed data.", r.Autocorrelation)
	return r
}
