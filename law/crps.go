package law

import (
	"math"
	"slices"
)

// CRPS is ∫ (CDF(x) − [x ≥ y])² dx.
func (l Law) CRPS(y float64) float64 {
	if l.Tail == 0 && !l.Log {
		return l.gaussianCRPS(y)
	}
	return l.integratedCRPS(y)
}

// gaussianCRPS is E|Z − y| − E|Z − Z′|/2, in closed form.
func (l Law) gaussianCRPS(y float64) (total float64) {
	meanAbsolute := func(mean, deviation float64) float64 {
		cdf, density := bump(0, mean/deviation)
		return mean*(2*cdf-1) + 2*deviation*density
	}
	n, apart := float64(len(l.Centres)), math.Sqrt2*l.Width
	for i, centre := range l.Centres {
		total += meanAbsolute(centre-y, l.Width) / n
		for _, other := range l.Centres[:i] {
			total -= meanAbsolute(centre-other, apart) / (n * n)
		}
	}
	return total - meanAbsolute(0, apart)/(2*n)
}

// crpsGrid is where the CDF is evaluated, in standard deviations from the mean.
var crpsGrid = func() (grid []float64) {
	for i := -24; i <= 24; i++ {
		grid = append(grid, math.Sinh(float64(i)/7))
	}
	return grid
}()

// integratedCRPS takes Simpson's rule.
func (l Law) integratedCRPS(y float64) (total float64) {
	mean, deviation := l.innerMoments()
	observed := l.inner(y)
	at, _ := slices.BinarySearch(crpsGrid, (observed-mean)/deviation)
	var lastX, lastCDF, lastSlope float64
	for i := range len(crpsGrid) + 1 {
		z, step := observed, 0.0
		if i < at {
			z = mean + deviation*crpsGrid[i]
		} else if i > at {
			z, step = mean+deviation*crpsGrid[i-1], 1
		}
		x := l.outer(z)
		cdf, slope := l.mixture(z)
		if l.Log {
			slope /= x
		}
		if i > 0 {
			// Hermite interpolation gives the midpoint without another evaluation.
			middle := min(max((lastCDF+cdf)/2+(x-lastX)*(lastSlope-slope)/8, lastCDF), cdf)
			total += (x - lastX) * (square(lastCDF-step) + 4*square(middle-step) + square(cdf-step)) / 6
		}
		lastX = x
		lastCDF = cdf
		lastSlope = slope
	}
	return total
}
