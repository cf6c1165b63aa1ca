package series

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

const (
	mostHarmonics = 6
	// hint is the power, 1 by chance, from which a cycle is worth a fit.
	hint = 4
	// leastCycles is how many a record must hold of a period that no calendar proposes.
	leastCycles = 3
)

// power is that of a frequency in the residuals of the coordinate that shows it most, less what chance gives several.
func (r *residuals) power(frequency float64) (most float64) {
	sums := make([]complex128, len(r.scores))
	squares := make([]float64, len(r.scores))
	for _, row := range r.rows {
		sine, cosine := math.Sincos(2 * math.Pi * math.Mod(frequency*(r.times[row]-r.Timing.First), 1))
		for k, scores := range r.scores {
			if z := float64(scores[row]); !math.IsNaN(z) {
				sums[k] += complex(z*cosine, z*sine)
				squares[k] += z * z
			}
		}
	}
	for k, sum := range sums {
		most = max(most, math.Pow(cmplx.Abs(sum), 2)/max(squares[k], 1))
	}
	return most - math.Log(float64(len(sums)))
}

// harmonicsOf is the highest harmonic of a season that the residuals hint at, or else the highest that it has.
func (r *residuals) harmonicsOf(s Season) int {
	for k := min(mostHarmonics, int(s.Period/(2*r.Timing.Gap)+0.05)); k > s.Harmonics; k-- {
		if r.power(float64(k)/s.Period) > hint+1 {
			return k
		}
	}
	return s.Harmonics
}

// sameCycle reports whether the record is too short to tell two frequencies apart.
func (r *residuals) sameCycle(a, b float64) bool {
	return math.Abs(a-b)*(r.Timing.Last-r.Timing.First) < 1
}

// seasons proposes new ones: those of the calendar that the residuals hint at, or else a sharp line of
// their periodogram.
func (r *residuals) seasons(known []Season) (proposed []Season) {
	t := &r.Timing
	isKnown := func(period float64) bool {
		return slices.ContainsFunc(known, func(s Season) bool {
			k := math.Round(s.Period / period)
			return k >= 1 && k <= mostHarmonics && r.sameCycle(k/s.Period, 1/period)
		})
	}
	for _, period := range []float64{1, week, year} {
		if !t.Dated || period < 2*t.Gap || 1.5*period > t.Last-t.First || isKnown(period) {
			continue
		}
		s := Season{Period: period}
		if s.Harmonics = r.harmonicsOf(s); s.Harmonics > 0 {
			proposed = append(proposed, s)
		}
	}
	if proposed != nil {
		return proposed
	}
	for _, frequency := range r.lines() {
		if s := (Season{Period: r.refined(frequency), Harmonics: 1, Sought: true}); !isKnown(s.Period) {
			s.Harmonics = r.harmonicsOf(s)
			return []Season{s}
		}
	}
	return nil
}

// joining adds a season to others, in place of those that are its harmonics.
func (s Season) joining(others []Season) (all []Season) {
	for _, other := range others {
		k := math.Round(s.Period / other.Period)
		if harmonics := int(k) * other.Harmonics; other.Sought && k > 1 && harmonics <= mostHarmonics &&
			math.Abs(s.Period/other.Period-k) < 1e-3 {
			s.Harmonics = max(s.Harmonics, harmonics)
		} else {
			all = append(all, other)
		}
	}
	return append(all, s)
}

// lines are the frequencies whose power stands out from that around them, the strongest first.
// The broad peak of a cycle that drifts does not: that is for a hidden state.
func (r *residuals) lines() (frequencies []float64) {
	const mostPoints, around, looked, beyond = 1 << 20, 24, 8, 4
	t := &r.Timing
	points := int((t.Last-t.First)/t.Gap) + 2
	if points > mostPoints || points < 4*leastCycles {
		return nil
	}
	size := 1 << bits.Len(uint(2*points))
	transform := fourier.NewFFT(size)
	powers := make([]float64, size/2+1)
	for _, scores := range r.scores {
		grid := make([]float64, size)
		for _, row := range r.rows {
			if z := float64(scores[row]); !math.IsNaN(z) {
				grid[int(math.Round((r.times[row]-t.First)/t.Gap))] += z
			}
		}
		for i, c := range transform.Coefficients(nil, grid) {
			powers[i] = max(powers[i], real(c)*real(c)+imag(c)*imag(c))
		}
	}
	perBin := size / points
	rest := slices.Clone(powers)
	clear(rest[:leastCycles*size/points])
	for range looked {
		peak := floats.MaxIdx(rest)
		// The higher side counts, as power may climb steeply towards either end.
		var background float64
		for _, side := range [][]float64{
			powers[max(0, peak-around*perBin):peak], powers[peak:min(len(powers), peak+around*perBin)],
		} {
			if len(side) > 4*perBin {
				background = max(background, slices.Sorted(slices.Values(side))[len(side)/2]/math.Ln2)
			}
		}
		if rest[peak] > background*(math.Log(float64(points))+beyond) {
			frequencies = append(frequencies, float64(peak)/float64(size)/t.Gap)
		}
		clear(rest[max(0, peak-2*perBin):min(len(rest), peak+2*perBin)])
	}
	return frequencies
}

// refined is the period of the peak near a frequency, or a whole number of gaps if the record cannot tell it from that.
func (r *residuals) refined(frequency float64) float64 {
	span := r.Timing.Last - r.Timing.First
	const rounds, indistinct = 7, 0.15
	best := r.power(frequency)
	for step, round := 0.25/span, 0; round < rounds; step, round = step/2, round+1 {
		for _, other := range []float64{frequency - step, frequency + step} {
			if power := r.power(other); power > best {
				best = power
				frequency = other
			}
		}
	}
	whole := math.Round(1/frequency/r.Timing.Gap) * r.Timing.Gap
	if math.Abs(1/whole-frequency)*span < indistinct {
		return significant(whole)
	}
	return significant(1 / frequency)
}

// significant drops the dust of rounding.
func significant(x float64) float64 {
	scale := math.Pow(10, 8-math.Ceil(math.Log10(x)))
	return math.Round(x*scale) / scale
}
