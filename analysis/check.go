package analysis

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/series"
)

// Check asks whether an SDE describes a series at all.
type Check struct {
	// Residuals are those of the held-out Transitions.
	Transitions int                `json:"transitions"`
	Residuals   []family.Residuals `json:"residuals"`
	// LongRun is empty for a model with covariates, whose future values are unknown.
	LongRun []LongRun `json:"long_run"`
	// Faults puts the faults into words. It is empty if the model passes.
	Faults []string `json:"faults"`
}

// Passed reports whether there were enough transitions to check, and no fault.
func (c *Check) Passed() bool { return len(c.Faults) == 0 && c.Transitions >= family.LeastResiduals }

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
	c := CheckResiduals(cmp.Or(m.HeldOut, new(predict.Scores)))
	if !m.Stochastic || len(m.Inputs) > 0 {
		return c, nil
	}
	rows := series.TransitionsOf(m.Sample.Overview)
	states := make([][]float32, 2048)
	for path := range states {
		states[path] = m.AppendStart(nil, rows, path*rows.Len()/len(states))
	}
	duration := min(5*settling*m.Timing.Relaxation, 10_000*m.Timing.MaxStep)
	err := m.Options.InBlocks(ctx, "simulating the long run", len(states), 256, func(from, to int) error {
		return m.Advance(states[from:to], from, duration, kernel.Key(m.Key, -2))
	})
	if err != nil {
		return nil, err
	}
	for k := range m.Targets {
		l := m.longRun(k, rows, states)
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
func (m timeSeries) longRun(k int, rows series.Transitions, states [][]float32) LongRun {
	f, scales := m.Targets[k], &m.Architecture.Scales
	l := LongRun{State: f.Name, Observed: slices.Sorted(slices.Values(rows.From[k]))}
	for _, x := range states {
		l.Simulated = append(l.Simulated, f.Restore(float64(x[k])))
	}
	slices.Sort(l.Simulated)
	// A state with variance 1 and noise s forgets in a time of about 2/s².
	memory := 2 * scales.TimeUnit / (scales.NoiseScale[k] * scales.NoiseScale[k])
	independent := min(float64(rows.Len()), max(m.Timing.Span/(2*memory), slices.Max(rows.Series)+1))
	l.Distance = stat.KolmogorovSmirnov(l.Simulated, nil, l.Observed, nil)
	l.Allowed = min(0.5, max(0.1, 1.36/math.Sqrt(independent)))
	return l
}

// CheckResiduals is the part of a [Check] that scores alone give.
func CheckResiduals(scores *predict.Scores) *Check {
	c := &Check{Transitions: scores.Rows, Residuals: scores.Residuals, LongRun: []LongRun{}, Faults: []string{}}
	for _, r := range c.Residuals {
		if len(r.Faults) > 0 {
			const format = "The residuals of %s are not independent standard normals. %s"
			c.Faults = append(c.Faults, fmt.Sprintf(format, r.State, strings.Join(r.Faults, " ")))
		}
	}
	return c
}
