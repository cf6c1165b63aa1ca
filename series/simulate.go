package series

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/solver"
)

// Simulation asks for sampled futures of a series model, in the data's units. They are those of the
// true state, without measurement noise. Seasons and a trend go on from where training ended.
type Simulation struct {
	// From is the start. Each path draws the coordinates that are not measured from their law given it.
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

// simulation is one in progress.
type simulation struct {
	Simulation
	*course
	start     gaussian
	seen      []float32
	intervals int
}

func (m *Model) newSimulation(s Simulation) (*simulation, error) {
	switch {
	case !(s.Horizon > 0 && s.Every > 0):
		return nil, setting.Refusef("{horizon} and {every} must be above 0")
	case s.Paths < 1 || s.Paths > maxPaths:
		return nil, setting.Refusef("{paths} must be from 1 to %d", maxPaths)
	case s.Horizon/min(s.Every, m.Timing.MaxStep) > maxPathSteps:
		return nil, fmt.Errorf("a path would take more than the limit of %d steps", maxPathSteps)
	case len(s.From) != len(m.Targets):
		names := strings.Join(m.Targets.Names(), ", ")
		return nil, fmt.Errorf("a state has %d value(s), for %s, not %d", len(m.Targets), names, len(s.From))
	}
	values := make([]float64, len(s.From))
	for k, f := range m.Targets {
		if values[k] = f.Standardise(s.From[k]); !(math.Abs(values[k]) < 1e15) {
			return nil, fmt.Errorf("%s cannot be %g in this model", f.Name, s.From[k])
		}
	}
	covariates, err := m.Inputs.Named(s.Covariates)
	if err != nil {
		return nil, err
	}
	values = m.Measuring.Readout.project(values)
	own := &simulation{
		Simulation: s,
		course:     m.alone(covariates),
		start:      m.given(values),
		seen:       graph.Convert[float32](values),
	}
	own.timed = true
	own.intervals, _ = solver.Grid(s.Horizon, s.Every)
	return own, nil
}

// Simulate hands emit every path in order, in parts, so its memory does not grow
// with its output. A part is valid only during the call. Paths take the members in turn.
func (m *Model) Simulate(ctx context.Context, request Simulation, emit func(Future) error) error {
	if err := m.needPaths("simulate"); err != nil {
		return err
	}
	s, err := m.newSimulation(request)
	if err != nil {
		return err
	}
	// Several paths run side by side only if all their output fits the budget.
	together := max(1, simulationBudget/((len(s.From)+1)*(s.intervals+1)))
	for first := 0; first < s.Paths; first += together {
		m.Options.Report(family.Progress{Done: first, Total: s.Paths, Phase: "simulating"})
		futures := make([]Future, min(together, s.Paths-first))
		share := min(kernel.WholeVectors((len(futures)+m.Options.Workers()-1)/m.Options.Workers()), 4*kernel.TileLanes)
		err := m.Options.InBlocks(ctx, "", len(futures), share, func(from, to int) error {
			return s.run(ctx, first+from, futures[from:to], emit)
		})
		for i := 0; i < len(futures) && err == nil; i++ {
			err = emit(futures[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) timeOf(interval int) float64 { return min(float64(interval)*s.Every, s.Horizon) }

// run fills the futures of some paths from the first on. It emits the start of one that outgrows the budget.
func (s *simulation) run(ctx context.Context, first int, futures []Future, emit func(Future) error) error {
	for i := range futures {
		futures[i] = Future{first + i, []float64{0}, append([]float64(nil), s.From...)}
	}
	loadings := make([][]float64, len(s.Targets))
	for k := range loadings {
		loadings[k] = s.loadings(k)
	}
	j := s.setOut(ctx, kernel.Key(s.Key, -1, s.Seed), first, len(futures), func(int) gaussian { return s.start })
	rests := make([]float64, len(s.Targets))
	j.arrive = func(stop int, of func(member, path int) []float32) error {
		if own := &futures[0]; len(own.States) >= simulationBudget {
			if err := emit(*own); err != nil {
				return err
			}
			*own = Future{own.Path, own.Times[:0], own.States[:0]}
		}
		for k := 0; k < len(rests) && s.Measuring.Readout != nil; k++ {
			rests[k], _ = s.Measuring.Readout.rest(k, s.seen, s.timeOf(stop+1))
		}
		for member, ids := range j.ids {
			for i, path := range ids {
				own := &futures[int(path)-first]
				own.Times = append(own.Times, s.timeOf(stop+1))
				for k, rest := range rests {
					own.States = append(own.States, s.Restore(k, rest+s.column(k, loadings[k], of(member, i))))
				}
			}
		}
		return nil
	}
	for interval := range s.intervals {
		// A long interval goes in pieces, so that its legs need not all be held.
		from := s.timeOf(interval)
		pieces, length := solver.Grid(s.timeOf(interval+1)-from, partSteps*s.Timing.MaxStep)
		for piece := range pieces {
			start := s.Timing.Last + from + float64(piece)*length
			j.track = s.appendLegsOf(j.track, 0, start, length, length, false)
			if err := j.travel(2 * partSteps); err != nil {
				return err
			}
		}
		if err := j.stop(); err != nil {
			return err
		}
	}
	return j.travel(1)
}

// column is a standardised one's value at some measured coordinates, given its loadings.
func (m *Model) column(k int, loadings []float64, measured []float32) (value float64) {
	if m.Measuring.Readout == nil {
		return float64(measured[k])
	}
	for j, loading := range loadings {
		value += loading * float64(measured[j])
	}
	return value
}
