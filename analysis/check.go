package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/predict"
)

// Check asks whether an SDE describes a series at all.
type Check struct {
	// Residuals are those of the held-out Transitions.
	Transitions int                 `json:"transitions"`
	Residuals   []predict.Residuals `json:"residuals"`
	// LongRun is empty for a model with covariates, whose future values are unknown.
	LongRun []LongRun `json:"long_run"`
	// Faults puts the faults into words. It is empty if the model passes.
	Faults []string `json:"faults"`
}

// Passed reports whether there were enough transitions to check, and no fault.
func (c *Check) Passed() bool { return len(c.Faults) == 0 && c.Transitions >= predict.LeastResiduals }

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

// CheckSeries checks a finished series model against its sample.
func CheckSeries(m *predict.Model) (*Check, error) {
	if err := m.FindSample(""); err != nil {
		return nil, err
	}
	c := CheckResiduals(cmp.Or(m.HeldOut, new(predict.Scores)))
	if !m.Spec.Stochastic() || len(m.Inputs) > 0 {
		return c, nil
	}

	rows, compute := m.Sample.Spread, m.Options.Doing("simulating the long run")
	states := make([][]float32, 2048)
	for path := range states {
		states[path] = m.AppendState(nil, rows, path*rows.Len()/len(states))
	}
	duration := min(5*settling*m.Series.Relaxation, 10_000*m.Series.MaxStep)
	err := compute.Blocks(len(states), 256, func(from, to int) error {
		return m.Advance(states[from:to], from, duration, kernel.Key(m.Key, -2))
	})
	for k, f := range m.Targets {
		l := LongRun{State: f.Name, Observed: slices.Sorted(slices.Values(rows.From[k]))}
		for _, x := range states {
			l.Simulated = append(l.Simulated, f.Restore(float64(x[k])))
		}
		slices.Sort(l.Simulated)
		// A state with variance 1 and noise s forgets in a time of about 2/s².
		noise := m.Spec.Series.NoiseScale[k]
		memory := 2 * m.Spec.Series.TimeUnit / (noise * noise)
		independent := min(float64(rows.Len()), max(m.Series.Span/(2*memory), slices.Max(rows.Series)+1))
		l.Distance, l.Allowed = stat.KolmogorovSmirnov(l.Simulated, nil, l.Observed, nil), min(0.5, max(0.1, 1.36/math.Sqrt(independent)))
		if c.LongRun = append(c.LongRun, l); l.Differs() {
			c.Faults = append(c.Faults, fmt.Sprintf("Long simulations of %s do not match the data (distance %.2f, where chance explains %.2f): the series may not be stationary.", f.Name, l.Distance, l.Allowed))
		}
	}
	return c, err
}

// CheckResiduals is the part of a [Check] that scores alone give.
func CheckResiduals(scores *predict.Scores) *Check {
	c := &Check{Transitions: scores.Rows, Residuals: scores.Residuals, LongRun: []LongRun{}, Faults: []string{}}
	for _, r := range c.Residuals {
		if len(r.Faults) > 0 {
			c.Faults = append(c.Faults, fmt.Sprintf("The residuals of %s are not independent standard normals. %s", r.State, strings.Join(r.Faults, " ")))
		}
	}
	return c
}
