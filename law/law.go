// Package law has predictive distributions, and how they are made from the ends of paths.
package law

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Law is a predictive distribution: an equal mixture of bumps of one width. The
// mean, the quantiles and every score describe this one law.
type Law struct {
	// Centres are sorted.
	Centres []float64
	Width   float64
	// Tail is the even number of degrees of freedom of Student-t bumps, or 0 for Gaussian ones.
	Tail int
	// Log makes it the law of the exponential of such a mixture. Its bumps are then Gaussian.
	Log bool
}

// tailVariance is the variance of a bump of width 1.
func tailVariance(tail int) float64 {
	if tail == 0 {
		return 1
	}
	return float64(tail) / float64(tail-2)
}

// bump is the distribution function and the density of one bump of width 1. With an
// even number of degrees of freedom, both are algebraic.
func bump(tail int, t float64) (cdf, density float64) {
	if tail == 0 {
		return math.Erfc(-t/math.Sqrt2) / 2, math.Exp(-t*t/2) / (math.Sqrt2 * math.SqrtPi)
	}
	inverse := 1 / math.Sqrt(float64(tail)+t*t)
	squaredCos := float64(tail) * inverse * inverse
	term := 1.0
	sum := 1.0
	for _, ratio := range bumpRatios[:tail/2-1] {
		term *= squaredCos * ratio
		sum += term
	}
	return 0.5 + 0.5*t*inverse*sum, 0.5 * float64(tail-1) * term * squaredCos * inverse
}

// MaxTail is the lightest Student-t tail.
const MaxTail = 2*len(bumpRatios) + 2

var bumpRatios = [...]float64{1. / 2, 3. / 4, 5. / 6, 7. / 8, 9. / 10, 11. / 12, 13. / 14, 15. / 16, 17. / 18}

// mixture is the distribution function and the density before any exponential.
func (l Law) mixture(z float64) (cdf, density float64) {
	inverse := 1 / l.Width
	for _, centre := range l.Centres {
		c, d := bump(l.Tail, (z-centre)*inverse)
		cdf, density = cdf+c, density+d
	}
	n := float64(len(l.Centres))
	return cdf / n, density * inverse / n
}

func (l Law) inner(y float64) float64 {
	if l.Log {
		return math.Log(y)
	}
	return y
}

func (l Law) outer(z float64) float64 {
	if l.Log {
		return math.Exp(z)
	}
	return z
}

func (l Law) innerMoments() (mean, deviation float64) {
	mean, variance := stat.PopMeanVariance(l.Centres, nil)
	if len(l.Centres) == 1 {
		variance = 0
	}
	return mean, math.Sqrt(variance + l.Width*l.Width*tailVariance(l.Tail))
}

// Moments are the mean and the standard deviation.
func (l Law) Moments() (mean, deviation float64) {
	mean, deviation = l.innerMoments()
	if !l.Log {
		return mean, deviation
	}
	var first, second float64
	for _, centre := range l.Centres {
		first += math.Exp(centre-mean+l.Width*l.Width/2) / float64(len(l.Centres))
		second += math.Exp(2*(centre-mean+l.Width*l.Width)) / float64(len(l.Centres))
	}
	return math.Exp(mean) * first, math.Exp(mean) * math.Sqrt(max(0, second-first*first))
}

// CDF is the probability of a value of at most y.
func (l Law) CDF(y float64) float64 {
	cdf, _ := l.mixture(l.inner(y))
	return cdf
}

// LogDensity is the logarithm of the density at y.
func (l Law) LogDensity(y float64) float64 {
	z := l.inner(y)
	_, density := l.mixture(z)
	logDensity := math.Log(density)
	if density == 0 { // far out, the nearest bump is all that counts
		t := math.Inf(1)
		for _, centre := range l.Centres {
			t = min(t, math.Abs(z-centre)/l.Width)
		}
		logDensity = distuv.UnitNormal.LogProb(t)
		if l.Tail > 0 {
			logDensity = distuv.StudentsT{Sigma: 1, Nu: float64(l.Tail)}.LogProb(t)
		}
		logDensity -= math.Log(l.Width * float64(len(l.Centres)))
	}
	if l.Log {
		return logDensity - z
	}
	return logDensity
}

// Quantile inverts the CDF for 0 < p < 1, by Newton's method kept within a bracket.
func (l Law) Quantile(p float64) float64 {
	// By Chebyshev's inequality the quantile lies within these.
	mean, deviation := l.innerMoments()
	low := mean - deviation/math.Sqrt(p)
	high := mean + deviation/math.Sqrt(1-p)
	z := mean + 0.55*deviation*math.Log(p/(1-p))
	for range 200 {
		cdf, density := l.mixture(z)
		if cdf < p {
			low = z
		} else {
			high = z
		}
		next := z + (p-cdf)/density
		if !(low <= next && next <= high) {
			next = (low + high) / 2
		}
		if step := math.Abs(next - z); step <= 1e-7*deviation {
			return l.outer(next)
		}
		z = next
	}
	return l.outer(z)
}

func square(x float64) float64 { return x * x }
