package series

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/setting"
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

const (
	maxPaths     = 10_000_000
	maxPathSteps = 1_000_000_000
	// simulationBudget bounds the numbers that a simulation holds at once.
	simulationBudget = 1 << 22
)

// start checks a state and its covariates, given in the data's units, and standardises them.
func (m *Model) start(state []float64, covariates map[string]string) ([]float32, error) {
	if len(state) != len(m.Targets) {
		names := strings.Join(m.Targets.Names(), ", ")
		return nil, fmt.Errorf("a state has %d value(s), for %s, not %d", len(m.Targets), names, len(state))
	}
	t := Transitions{Rows: new(family.Rows)}
	for k, f := range m.Targets {
		if z := f.Standardise(state[k]); !(math.Abs(z) < 1e15) {
			return nil, fmt.Errorf("%s cannot be %g in this model", f.Name, state[k])
		}
		t.From = append(t.From, state[k:k+1])
	}
	var err error
	if t.Inputs, err = m.Inputs.Named(covariates); err != nil {
		return nil, err
	}
	return m.AppendStart(nil, t, 0), nil
}

// Simulate hands emit every path in order, in parts, so its memory does not grow
// with its output. A part is valid only during the call. Paths take the members in turn.
func (m *Model) Simulate(ctx context.Context, s Simulation, emit func(Future) error) error {
	if err := m.needPaths("simulate"); err != nil {
		return err
	}
	switch {
	case !(s.Horizon > 0 && s.Every > 0):
		return setting.Refusef("{horizon} and {every} must be above 0")
	case s.Paths < 1 || s.Paths > maxPaths:
		return setting.Refusef("{paths} must be from 1 to %d", maxPaths)
	case s.Horizon/min(s.Every, m.Timing.MaxStep) > maxPathSteps:
		return fmt.Errorf("a path would take more than the limit of %d steps", maxPathSteps)
	}
	start, err := m.start(s.From, s.Covariates)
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
			states[path] = slices.Clone(start)
		}
		for from := 0; from <= intervals; from += simulationBudget / d {
			var times []float64
			for i := from; i <= min(intervals, from+simulationBudget/d-1); i++ {
				times = append(times, min(float64(i)*s.Every, s.Horizon))
			}
			m.Options.Report(family.Progress{Done: first, Total: s.Paths, Phase: "simulating"})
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
func (m *Model) simulatePart(
	ctx context.Context, s Simulation, states [][]float32, first, from int, times []float64,
) ([]float64, error) {
	d := len(s.From)
	workers := m.Options.Workers()
	out := make([]float64, len(states)*len(times)*d)
	share := kernel.WholeVectors((len(states) + workers - 1) / workers)
	return out, m.Options.InBlocks(ctx, "", len(states), share, func(low, high int) error {
		for i, time := range times {
			if index := from + i; index > 0 {
				key := kernel.Key(m.Key, -1, s.Seed, index)
				span := time - float64(index-1)*s.Every
				if err := cmp.Or(context.Cause(ctx), m.Advance(states[low:high], first+low, span, key)); err != nil {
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
	steps, h := solver.Grid(time, m.Timing.MaxStep)
	d, members := len(m.Targets), len(m.Members)
	frame, start, stepSize := m.advanceInput()
	for turn := range min(members, len(states)) {
		member := (first + turn) % members
		batch := engine.Batch[float32]{Paths: 1, Steps: steps, Key: kernel.Key(key, member)}
		batch.FirstID = uint32((first + turn) / members)
		batch.Inputs = make([]float32, 0, (len(states)/members+1)*frame.Width)
		for path := turn; path < len(states); path += members {
			var row []float32
			batch.Inputs, row = frame.Grow(batch.Inputs)
			copy(start.In(row), states[path])
			stepSize.In(row)[0] = float32(h / m.Architecture.Scales.TimeUnit)
		}
		ends, err := m.advance.Forward(m.Members[member], batch)
		if err != nil {
			return err
		}
		for path := turn; path < len(states); path += members {
			copy(states[path], ends[path/members*d:][:d])
		}
	}
	return nil
}
