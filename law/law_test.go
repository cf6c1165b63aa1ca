package law

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/data"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*max(1, math.Abs(want))) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

type distribution interface {
	CDF(float64) float64
	LogProb(float64) float64
	Mean() float64
	StdDev() float64
}

func TestOneBumpMatchesItsDistribution(t *testing.T) {
	for want, law := range map[distribution]Law{
		distuv.Normal{Mu: 1, Sigma: 0.5}:             {[]float64{1}, 0.5, 0, false},
		distuv.LogNormal{Mu: 1, Sigma: 0.5}:          {[]float64{1}, 0.5, 0, true},
		distuv.StudentsT{Mu: 1, Sigma: 0.5, Nu: 4}:   {[]float64{1}, 0.5, 4, false},
		distuv.StudentsT{Mu: 1, Sigma: 0.5, Nu: 20.}: {[]float64{1}, 0.5, MaxTail, false},
	} {
		mean, deviation := law.Moments()
		near(t, "mean", mean, want.Mean(), 1e-12)
		near(t, "standard deviation", deviation, want.StdDev(), 1e-12)
		for _, y := range []float64{0.1, 1, 2.5, 50, 1e37} {
			near(t, "CDF", law.CDF(y), want.CDF(y), 1e-12)
			near(t, "log-density", law.LogDensity(y), want.LogProb(y), 1e-9)
		}
	}
}

func TestQuantilesAndCRPSDescribeTheSameLaw(t *testing.T) {
	for _, law := range []Law{
		{[]float64{1}, 0.5, 4, false}, {[]float64{-2, -1.9, 2, 3}, 0.3, 8, false}, {[]float64{0, 0.5}, 0.3, 0, true},
		{[]float64{-2, 0.5, 1}, 0.3, 0, false},
	} {
		for _, p := range []float64{1e-6, 0.05, 0.4, 0.7, 0.999} {
			near(t, "CDF of the quantile", law.CDF(law.Quantile(p))/p, 1, 1e-5)
		}
		for _, y := range []float64{0.1, 1, 2.5, 80} {
			pinball := func(p float64) float64 { q := law.Quantile(p); return 2 * max(p*(y-q), (1-p)*(q-y)) }
			near(t, "CRPS", law.CRPS(y), quad.Fixed(pinball, 0, 1, 2000, nil, 0), 3e-3)
		}
	}
}

func TestBinSumsAreThoseOfTheSortedValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for trial := range 300 {
		bins := 1 + rng.IntN(32)
		values := make([]float64, bins+rng.IntN(200))
		for i := range values { // spread evenly, with outliers, or with ties
			values[i] = []float64{rng.NormFloat64(), 1 / rng.NormFloat64(), float64(rng.IntN(3))}[trial%3]
		}
		sorted := slices.Sorted(slices.Values(values))
		for bin, sum := range binSums(values, bins) {
			near(t, "sum", sum, floats.Sum(sorted[bin*len(values)/bins:(bin+1)*len(values)/bins]), 1e-10)
		}
	}
}

func TestSummaryKeepsTheMoments(t *testing.T) {
	s := Summarise([]float64{0, 1, 2, 5, 10, 11, 12, 15}, []float64{1, 1, 1, 1, 3, 3, 3, 3}, 2, 4)
	mean, deviation := s.Law(math.Sqrt(s.Paths), math.Sqrt(s.LastStep+s.Members), 0,
		data.Feature{Mean: 100, Scale: 10}, nil).Moments()
	near(t, "mean", mean, 170, 1e-12)
	near(t, "standard deviation", deviation, 10*math.Sqrt(3.5+2+50), 1e-12)
}
