package predict

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/solver"
)

// Simulation asks for sampled futures of a series model, in the data's units.
type Simulation struct {
	From []float64
	// Covariates gives each covariate's value by name. They stay fixed.
	Covariates map[string]string
	// States are reported at 0, Every, 2·Every, … and at Horizon.
	Horizon, Every float64
	Paths          int
	Seed           int
}

// Future is part of one path: its states, by rows, at consecutive times.
type Future struct {
	Path          int
	Times, States []float64
}

// simulationBudget bounds the numbers that a simulation holds at once.
const simulationBudget = 1 << 22

// Start checks a state and its covariates, given in the data's units, and makes a row of them.
func (m *Model) Start(state []float64, covariates map[string]string) (*Rows, error) {
	if len(state) != len(m.Targets) {
		return nil, fmt.Errorf("a state has %d value(s), for %s, not %d", len(m.Targets), strings.Join(m.Targets.Names(), ", "), len(state))
	}
	rows := &Rows{Line: []float64{1}}
	for k, f := range m.Targets {
		if z := f.Standardise(state[k]); !(math.Abs(z) < 1e15) {
			return nil, fmt.Errorf("%s cannot be %g in this model", f.Name, state[k])
		}
		rows.From = append(rows.From, state[k:k+1])
	}
	var err error
	rows.Inputs, err = m.Inputs.Named(covariates)
	return rows, err
}

// Simulate hands emit every path in order, in parts, so its memory does not grow
// with its output. A part is valid only during the call. Paths take the members in turn.
func (m *Model) Simulate(ctx context.Context, s Simulation, emit func(Future) error) error {
	if err := m.needPaths("simulate"); err != nil {
		return err
	}
	switch {
	case !(s.Horizon > 0 && s.Every > 0):
		return Refusef("--horizon and --every must be above 0")
	case s.Paths < 1 || s.Paths > MaxPaths:
		return Refusef("--paths must be from 1 to %d", MaxPaths)
	case s.Horizon/min(s.Every, m.Series.MaxStep) > 1000*MaxSteps:
		return fmt.Errorf("a path would take more than the limit of %d steps", 1000*MaxSteps)
	}
	start, err := m.Start(s.From, s.Covariates)
	if err != nil {
		return err
	}
	intervals, _ := solver.Grid(s.Horizon, s.Every)
	d := len(s.From)
	// Several paths run side by side only if all their output fits the budget.
	together := max(1, simulationBudget/(d*(intervals+1)))
	for first := 0; first < s.Paths; first += together {
		count := min(together, s.Paths-first)
		states := make([][]float32, count)
		for path := range states {
			states[path] = m.AppendState(nil, start, 0)
		}
		for from := 0; from <= intervals; from += simulationBudget / d {
			var times []float64
			for i := from; i <= min(intervals, from+simulationBudget/d-1); i++ {
				times = append(times, min(float64(i)*s.Every, s.Horizon))
			}
			if m.Options.Working != nil {
				m.Options.Working(Progress{Done: first, Total: s.Paths, Phase: "simulating"})
			}
			out, err := m.simulatePart(ctx, s, states, first, from, times)
			for path := 0; path < count && err == nil; path++ {
				err = emit(Future{first + path, times, out[path*len(times)*d:][:len(times)*d]})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// simulatePart takes states, of the paths from first on, through the times from index from on.
func (m *Model) simulatePart(ctx context.Context, s Simulation, states [][]float32, first, from int, times []float64) ([]float64, error) {
	d, compute := len(s.From), m.Options.Compute()
	out := make([]float64, len(states)*len(times)*d)
	share := kernel.WholeVectors((len(states) + compute.Workers() - 1) / compute.Workers())
	return out, compute.Blocks(len(states), share, func(low, high int) error {
		for i, time := range times {
			if index := from + i; index > 0 {
				key := kernel.Key(m.Key, -1, s.Seed, index)
				if err := cmp.Or(ctx.Err(), m.Advance(states[low:high], first+low, time-float64(index-1)*s.Every, key)); err != nil {
					return err
				}
			}
			for path := low; path < high; path++ {
				at := out[(path*len(times)+i)*d:][:d]
				for k, f := range m.Targets {
					at[k] = f.Restore(float64(states[path][k]))
				}
				if from+i == 0 {
					copy(at, s.From)
				}
			}
		}
		return nil
	})
}

// Advance moves standardised states, each followed by its covariates, on by a time in
// the data's unit. They belong to the paths from first on.
func (m *Model) Advance(states [][]float32, first int, time float64, key uint64) error {
	if err := m.needPaths("Advance"); err != nil {
		return err
	}
	steps, h := solver.Grid(time, m.Series.MaxStep)
	d, members := len(m.Targets), len(m.Members)
	for turn := range min(members, len(states)) {
		batch := engine.Batch[float32]{Paths: 1, Steps: steps, Key: kernel.Key(key, (first+turn)%members), FirstID: uint32((first + turn) / members)}
		batch.Inputs = make([]float32, 0, (len(states)/members+1)*(len(states[0])+1))
		for path := turn; path < len(states); path += members {
			batch.Inputs = append(append(batch.Inputs, states[path]...), float32(h/m.Spec.Series.TimeUnit))
		}
		ends, err := m.advance.Forward(m.Members[(first+turn)%members], batch)
		if err != nil {
			return err
		}
		for path := turn; path < len(states); path += members {
			copy(states[path], ends[path/members*d:][:d])
		}
	}
	return nil
}
