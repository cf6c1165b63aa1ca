package analysis

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/series"
)

// Check asks whether an SDE describes a series at all.
type Check struct {
	// Residuals are those of so many Transitions: in a fit, of all.
	Transitions int                `json:"transitions"`
	Residuals   []family.Residuals `json:"residuals"`
	// LongRun is empty for a model that has none: one that is driven, or not stationary.
	LongRun []LongRun `json:"long_run"`
	// Faults puts the faults into words. It is empty if the model passes.
	Faults []string `json:"faults"`
	// Odd names outlying rows and stale stretches.
	Odd []string `json:"odd_rows"`
}

// Passed reports whether there were enough transitions to show a fault, and none showed.
func (c *Check) Passed() bool { return len(c.Faults) == 0 && c.Transitions >= family.EnoughResiduals }

// LongRun compares the distribution of one state in long simulations with that in the data.
type LongRun struct {
	State string `json:"state"`
	// Distance is the largest gap between the two distribution functions, and Allowed the
	// most that chance explains, given how few independent values the data hold.
	Distance float64 `json:"distance"`
	Allowed  float64 `json:"allowed"`
	// Simulated and Observed are sorted.
	Simulated []float64 `json:"-"`
	Observed  []float64 `json:"-"`
}

// Differs reports whether the distance is more than chance explains.
func (l LongRun) Differs() bool { return l.Distance > l.Allowed }

// closeEnough is the distance below which two distributions match.
const closeEnough = 0.1

// Matches reports whether the distance is small, whatever chance explains.
func (l LongRun) Matches() bool { return l.Distance <= closeEnough }

// CheckModel checks a finished model against rows of its training data. It returns nil for a family
// that has no such check, as tables do not.
func CheckModel(ctx context.Context, m *predict.Model) (*Check, error) {
	own, err := specialistFor(m)
	if err != nil {
		return nil, nil //nolint:nilerr // nor has it a check
	}
	if err := m.ReadData(ctx, ""); err != nil {
		return nil, err
	}
	return own.checkModel(ctx)
}

func (m timeSeries) checkModel(ctx context.Context) (*Check, error) {
	c := CheckResiduals(m.LatestReview())
	if !m.HasLongRun() {
		return c, nil
	}
	const paths, mostSteps = 1024, 4000
	rows := series.TransitionsOf(m.Sample.Overview)
	m.Options.Begin("simulating the long run")
	states, err := m.LongRun(ctx, rows, paths, min(5*settling*m.Timing.Relaxation, mostSteps*m.Timing.MaxStep))
	if err != nil {
		return nil, err
	}
	for k := range m.Targets {
		l := m.longRun(k, rows, states[k])
		c.LongRun = append(c.LongRun, l)
		if l.Differs() {
			const format = "Long simulations of %s do not match the data " +
				"(distance %.2f, where chance explains %.2f): the series may not be stationary."
			c.Faults = append(c.Faults, fmt.Sprintf(format, l.State, l.Distance, l.Allowed))
		}
	}
	return c, nil
}

// longRun compares one coordinate of simulated states with the data's.
func (m timeSeries) longRun(k int, rows series.Transitions, simulated []float64) LongRun {
	f, scales := m.Targets[k], &m.Architecture.Scales
	l := LongRun{State: f.Name, Observed: slices.Sorted(slices.Values(rows.From[k]))}
	l.Simulated = slices.Sorted(slices.Values(simulated))
	// A state with variance 1 and noise s forgets in a time of about 2/s².
	memory := 2 * scales.TimeUnit / (scales.NoiseScale[k] * scales.NoiseScale[k])
	independent := min(float64(rows.Len()), max(m.Timing.Span/(2*memory), slices.Max(rows.Series)+1))
	l.Distance = stat.KolmogorovSmirnov(l.Simulated, nil, l.Observed, nil)
	l.Allowed = min(0.5, max(closeEnough, 1.36/math.Sqrt(independent)))
	return l
}

// CheckResiduals is the part of a [Check] that residuals alone give.
func CheckResiduals(review family.Review) *Check {
	c := &Check{Transitions: review.Checked, Residuals: review.Residuals, LongRun: []LongRun{}, Faults: []string{}}
	c.Odd = append([]string{}, review.Odd...)
	for _, r := range c.Residuals {
		if len(r.Faults) > 0 {
			const format = "The residuals of %s are not independent standard normals. %s"
			c.Faults = append(c.Faults, fmt.Sprintf(format, r.State, strings.Join(r.Faults, " ")))
		}
	}
	c.Faults = append(c.Faults, review.Across...)
	return c
}
