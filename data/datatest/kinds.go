package datatest

import (
	"math"
	"math/rand/v2"

	"github.com/nsde/nsde/data"
)

// Kind is a kind of series, with the parts that its model needs.
type Kind struct {
	Name                               string
	Reverts, Noisy, Seasonal, Volatile bool
	Hidden                             int
	// next gives one series' values in turn, a unit of time apart.
	next func(rng *rand.Rand) func(time float64) float64
}

// reverting is an Ornstein–Uhlenbeck process of variance 1, which keeps a share of its value from step to step.
func reverting(rng *rand.Rand, kept float64) func(scale float64) float64 {
	x := rng.NormFloat64()
	return func(scale float64) float64 {
		x = kept*x + scale*math.Sqrt(1-kept*kept)*rng.NormFloat64()
		return x
	}
}

// SeasonLength is the period of the seasonal kind.
const SeasonLength = 24

// Kinds are those that a fit should tell apart.
var Kinds = []Kind{
	{Name: "random walk", next: func(rng *rand.Rand) func(float64) float64 {
		x := 0.0
		return func(float64) float64 {
			x += rng.NormFloat64()
			return x
		}
	}},
	{Name: "clean OU", Reverts: true, next: func(rng *rand.Rand) func(float64) float64 {
		x := reverting(rng, 0.9)
		return func(float64) float64 { return x(1) }
	}},
	{Name: "noisy OU", Reverts: true, Noisy: true, next: func(rng *rand.Rand) func(float64) float64 {
		x := reverting(rng, 0.9)
		return func(float64) float64 { return x(1) + 0.4*rng.NormFloat64() }
	}},
	{Name: "hidden velocity", Reverts: true, Hidden: 1, next: func(rng *rand.Rand) func(float64) float64 {
		const steps, h = 100, 0.003
		x, v := rng.NormFloat64(), rng.NormFloat64()
		return func(float64) float64 {
			for range steps {
				v += (-x-0.5*v)*h + math.Sqrt(h)*rng.NormFloat64()
				x += v * h
			}
			return x
		}
	}},
	{Name: "seasonal", Reverts: true, Seasonal: true, next: func(rng *rand.Rand) func(float64) float64 {
		x := reverting(rng, 0.8)
		return func(time float64) float64 { return x(1) + 2*math.Sin(2*math.Pi*time/SeasonLength) }
	}},
	{Name: "volatile", Reverts: true, Volatile: true, next: func(rng *rand.Rand) func(float64) float64 {
		x := reverting(rng, 0.9)
		level := reverting(rng, 0.97)
		return func(float64) float64 { return x(math.Exp(level(1) / 2)) }
	}},
}

// Sample is one series of the kind. Its columns are t and x.
func (k Kind) Sample(seed uint64, points int) *data.Table {
	next := k.next(rand.New(rand.NewPCG(seed, 3)))
	var values []float64
	for t := range points {
		values = append(values, float64(t), next(float64(t)))
	}
	return table(values, []string{"t", "x"})
}
