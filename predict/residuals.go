package predict

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Residuals describe one state's observations, each mapped through its forecast's
// CDF to a normal score. If the model is right, those are independent standard normals.
type Residuals struct {
	State           string  `json:"state"`
	Mean            float64 `json:"mean"`
	Deviation       float64 `json:"std"`
	ExcessKurtosis  float64 `json:"excess_kurtosis"`
	Autocorrelation float64 `json:"autocorrelation"`
	// Faults say in words what is off, both by more than chance and by enough to matter.
	Faults []string `json:"faults"`
}

// LeastResiduals is the fewest that are checked.
const LeastResiduals = 5

func residualsOf(state string, rows *Rows, marks []mark) Residuals {
	r, n := Residuals{State: state, Faults: []string{}}, float64(len(marks))
	z := make([]float64, len(marks))
	for i, m := range marks {
		z[i] = distuv.UnitNormal.Quantile(min(max(m.cdf, 1e-9), 1-1e-9))
	}
	if r.Mean = stat.Mean(z, nil); len(z) < LeastResiduals || stat.StdDev(z, nil) == 0 {
		return r
	}
	r.Deviation, r.ExcessKurtosis = stat.StdDev(z, nil), stat.ExKurtosis(z, nil)
	var pairs float64
	for i := 1; i < len(z); i++ {
		if rows.Series[i] == rows.Series[i-1] {
			r.Autocorrelation, pairs = r.Autocorrelation+(z[i]-r.Mean)*(z[i-1]-r.Mean), pairs+1
		}
	}
	r.Autocorrelation /= max(pairs, 1) * square(r.Deviation)

	fault := func(excess, matters, standardError float64, format string, value float64) {
		if excess > max(matters, 3*standardError) {
			r.Faults = append(r.Faults, fmt.Sprintf(format, value))
		}
	}
	fault(math.Abs(r.Mean), 0.1, 1/math.Sqrt(n), "Their mean is %.2f, not 0: the drift is off here.", r.Mean)
	fault(r.Deviation-1, 0.1, 1/math.Sqrt(2*n), "Their spread is %.2f, not 1: the data are noisier than the model.", r.Deviation)
	fault(1-r.Deviation, 0.1, 1/math.Sqrt(2*n), "Their spread is %.2f, not 1: the data are calmer than the model.", r.Deviation)
	fault(r.ExcessKurtosis, 1, math.Sqrt(24/n), "Their tails are heavy (excess kurtosis %.1f): jumps, or noise whose strength varies over time.", r.ExcessKurtosis)
	fault(-r.Autocorrelation, 0.06, 1/math.Sqrt(pairs), "Each tends to undo the last (correlation %.2f), as with measurement noise.", r.Autocorrelation)
	fault(r.Autocorrelation, 0.06, 1/math.Sqrt(pairs), "Each tends to repeat the last (correlation %.2f), as with a hidden state or smoothed data.", r.Autocorrelation)
	return r
}
