// Package datatest generates tables and time series with a known truth, for tests and examples.
package datatest

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
)

func table(values []float64, names []string) *data.Table {
	t, _ := data.FromMatrix(mat.NewDense(len(values)/len(names), len(names), values), names...) // the shapes agree
	return t
}

// Table draws each row from a function.
func Table(seed uint64, rows int, draw func(*rand.Rand) []float64, names ...string) *data.Table {
	rng := rand.New(rand.NewPCG(seed, 1))
	var values []float64
	for range rows {
		values = append(values, draw(rng)...)
	}
	return table(values, names)
}

// Points is a table of the given rows.
func Points(names []string, values ...float64) *data.Table { return table(values, names) }

// Process is an SDE that is observed at intervals.
type Process struct {
	// States names the coordinates.
	States []string
	// Drift is f, and Noise is g·w.
	Drift func(x []float64) []float64
	Noise func(x, w []float64) []float64
	Start func(*rand.Rand) []float64
	// Each of Series series has Points observations, Gap apart.
	Series int
	Points func(*rand.Rand) int
	Gap    func(*rand.Rand) float64
}

// Fixed is a choice that is always the same.
func Fixed[T any](value T) func(*rand.Rand) T { return func(*rand.Rand) T { return value } }

// OU is dX = −X dt + σ dW, started in its stationary law.
func OU(sigma float64, series, points int, gap float64) Process {
	return Process{
		States: []string{"x"}, Series: series, Points: Fixed(points), Gap: Fixed(gap),
		Drift: func(x []float64) []float64 { return []float64{-x[0]} },
		Noise: func(_, w []float64) []float64 { return []float64{sigma * w[0]} },
		Start: func(rng *rand.Rand) []float64 { return []float64{sigma / math.Sqrt2 * rng.NormFloat64()} },
	}
}

// Sample simulates with fine Euler steps. The columns are id, t and the states.
func (p Process) Sample(seed uint64) *data.Table {
	const fineStep = 0.004
	rng := rand.New(rand.NewPCG(seed, 2))
	w := make([]float64, len(p.States))
	var values []float64
	for id := range p.Series {
		x := slices.Clone(p.Start(rng))
		time := 0.0
		for range p.Points(rng) {
			values = append(append(values, float64(id), time), x...)
			gap := p.Gap(rng)
			steps := math.Ceil(gap / fineStep)
			for range int(steps) {
				for j := range w {
					w[j] = rng.NormFloat64() * math.Sqrt(gap/steps)
				}
				drift := p.Drift(x)
				noise := p.Noise(x, w)
				for j := range x {
					x[j] += drift[j]*gap/steps + noise[j]
				}
			}
			time += gap
		}
	}
	return table(values, append([]string{"id", "t"}, p.States...))
}

// Curve is a table of x, uniform on [−2, 2], and of y drawn for that x.
func Curve(seed uint64, rows int, y func(x float64, rng *rand.Rand) float64) *data.Table {
	return Table(seed, rows, func(rng *rand.Rand) []float64 {
		x := 4*rng.Float64() - 2
		return []float64{x, y(x, rng)}
	}, "x", "y")
}

// NoisySine is sin 2x with Gaussian noise of 0.1, for [Curve].
func NoisySine(x float64, rng *rand.Rand) float64 { return math.Sin(2*x) + 0.1*rng.NormFloat64() }
