package bench

import (
	"fmt"
	"math"
	"testing"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

func isRight(s *predict.Structure, k datatest.Kind) bool {
	seasonal := len(s.Periods) == 1 && math.Abs(s.Periods[0]-datatest.SeasonLength) < 0.1
	return s.Stationary == k.Reverts && s.MeasurementNoise["x"] > 0 == k.Noisy && s.Hidden == k.Hidden &&
		(k.Seasonal && seasonal || !k.Seasonal && len(s.Periods) == 0) && s.Volatility == k.Volatile &&
		!s.HeavyTails && !s.Nonlinear && !s.Trend
}

// BenchmarkKinds fits 20 series of each kind. It counts those that get exactly the right
// parts, and finds how many later values their 90% forecasts cover, 1 and 20 steps ahead.
func BenchmarkKinds(b *testing.B) {
	const series, fitted, tested = 20, 2000, 1000
	first := make([]int, fitted)
	for row := range first {
		first[row] = row
	}
	for _, kind := range datatest.Kinds {
		b.Run(kind.Name, func(b *testing.B) {
			var right, next, later float64
			for seed := range uint64(series) {
				all := kind.Sample(100+seed, fitted+tested)
				settings := train.Settings{State: []string{"x"}, Time: "t"}
				m := must(train.Fit(b.Context(), all.Select(first), settings, train.Options{}))
				if s := m.Structure(); isRight(s, kind) {
					right++
				} else {
					b.Log(seed, s.Reasons)
				}
				after := fmt.Sprint(fitted - 1)
				next += must(m.Evaluate(all, predict.Request{After: after})).Coverage90
				later += must(m.Evaluate(all, predict.Request{After: after, Horizon: 20})).Coverage90
			}
			b.ReportMetric(right, "right")
			b.ReportMetric(100*next/series, "%covered-1")
			b.ReportMetric(100*later/series, "%covered-20")
		})
	}
}
