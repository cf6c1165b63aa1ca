package series

import (
	"math"
	"slices"

	"github.com/nsde/nsde/setting"
)

// future knows until when a record gives the covariates that vary.
type future struct {
	*course
	// until has that time for the series of each row, and lacking the covariate that ends first.
	until   []float64
	lacking []string
}

func (c *course) future(hold bool) *future {
	f := &future{course: c}
	varying := slices.Concat(c.Measuring.Varying, c.varying(c.Inputs))
	if hold || varying == nil {
		return f
	}
	// A covariate that holds its value does so for one usual gap.
	lasts := slack * max(c.Timing.LongGap, c.Timing.Gap)
	if c.parts.Interpolated {
		lasts = instant * c.Timing.Gap
	}
	for _, w := range c.wholeSeries() {
		until := math.Inf(1)
		var lacking string
		for j, covariate := range c.Inputs {
			last := w.end - 1
			for last > w.first && math.IsNaN(c.rows.Inputs[j][last]) && !c.isSeen(last) {
				last--
			}
			if end := c.times[last] + lasts; end < until && slices.Contains(varying, covariate.Name) {
				until = end
				lacking = covariate.Name
			}
		}
		f.until = append(f.until, slices.Repeat([]float64{until}, w.end-w.first)...)
		f.lacking = append(f.lacking, slices.Repeat([]string{lacking}, w.end-w.first)...)
	}
	return f
}

// check refuses a forecast from a row to a time that its covariates do not reach.
func (f *future) check(row int, time float64) error {
	if f.until == nil || time <= f.until[row] {
		return nil
	}
	const format = "%s: the forecast from here needs later values of the covariate %q, which varies; " +
		"add rows with their times, covariates and empty states, or say {hold} to keep its last value"
	return setting.Errorf(format, f.Place(row), f.lacking[row])
}
