package series

import (
	"math"

	"github.com/nsde/nsde/model"
)

// cost is the gain in log-likelihood that some parts must bring, to be more than chance.
func (s *search) cost(p Parts) (total float64) {
	d := s.base.measured
	n := d + p.Hidden
	// Chance gives k weights a gain of k/2, with a spread of √(k/2), and they cost new rows k/2 again. In a long
	// record, a part must also be worth a little to each row, as no model is exactly right, and more if
	// it makes the model slow.
	weights := func(k int) float64 { return float64(k) + 2*math.Sqrt(float64(k)) + 2 }
	rows := float64(min(s.rows, sampleRows))
	const perRow, perRowIfCostly = 2e-4, 5e-3
	part := func(there bool, k int) {
		if there {
			total += weights(k) + perRow*rows
		}
	}
	if p.Reversion != "" { // a random walk seems to revert far more often than χ² says (Dickey and Fuller)
		total += 1.5*float64(d) + 4.5*math.Sqrt(float64(d))
	}
	inputs := s.base.Inputs.Width()
	for _, season := range p.Seasons {
		total += weights(2 * season.Harmonics * d)
		inputs += 2 * season.Harmonics
		if season.Sought {
			total += math.Log(rows) + perRowIfCostly*rows
		}
	}
	for hidden := range p.Hidden {
		part(true, 2*d+min(hidden, 1)*(d-1)+inputs)
		total += perRowIfCostly * rows
	}
	if p.Hidden > 0 && p.Cubic {
		total += perRowIfCostly * rows
	}
	features := n + len(s.base.Measuring.Angles)
	part(p.Reversion == Coupled, d*d-d)
	part(p.Trend, n)
	part(p.Levels, d*n)
	part(p.MeasurementNoise, d)
	part(p.Volatility, 2)
	part(p.Bursts, 1)
	part(p.Cubic, (len(model.Monomials(features))-features-1)*n)
	part(p.CurvedNoise, (2*features+inputs)*n)
	part(p.Interpolated, 0)
	part(p.Weekdays, 0)
	return total
}
