package family

import (
	"fmt"
	"slices"
	"sync"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/solver"
)

// MaxSteps is the most solver steps that one prediction may take.
const MaxSteps = 1_000_000

// Info is what a run stores of any model, beside its weights and its family's own part.
type Info struct {
	// Family is the name of the model's family.
	Family string `json:"family"`
	// For a series, Inputs are its covariates and Targets its states.
	Inputs  data.Encoder `json:"inputs"`
	Targets data.Encoder `json:"targets"`
	// Key seeds the noise of predictions.
	Key uint64 `json:"key,string"`
	// Missing has the codes for a missing cell that training was given.
	Missing []string `json:"missing,omitempty"`
	// CellsAsStored is set for a run of format 1: see [data.Table.AsStored].
	CellsAsStored bool `json:"cells_as_stored,omitempty"`
	// Untrained is set for a run of format 1 that ended with its starting weights.
	Untrained bool `json:"untrained,omitempty"`
	// HeldOut is nil until training has finished.
	HeldOut *Scores `json:"held_out,omitempty"`
}

// Core is the part of a model that all families have.
type Core struct {
	Info
	Options Options
	Layout  *graph.Layout
	// Members has the weights of each member.
	Members [][]float32
	// Baseline, if set, is a simpler model that this one is scored beside.
	Baseline Model
	Source   Source
	// Sample is nil in a loaded model until its data are found, unless its run keeps rows.
	Sample *Sample

	// The family sets the rest when it builds a model.
	Spec     *model.Spec
	Equation model.Equation
	// Blocks has a drift for each block of a ResNet.
	Blocks []model.Drift
	// Stochastic is set if noise drives the model's paths.
	Stochastic bool
	// StartsFitted is set if the starting weights are a model of the data already.
	StartsFitted bool
	// Clock, if set, is how rows are ordered. Dated says that its times are dates.
	Clock *data.Clock
	Dated bool

	sampleMutex sync.Mutex
	// told has the messages that the user is to hear only once, by a key.
	told sync.Map
}

// Shared implements [Model].
func (c *Core) Shared() *Core { return c }

// Sibling starts the shared part of another model of the same data.
func (c *Core) Sibling() *Core {
	s := &Core{Info: c.Info, Options: c.Options, Baseline: c.Baseline, Source: c.Source, Sample: c.Sample}
	s.HeldOut = nil
	s.Untrained = false
	return s
}

// With is the shared part of the same model with other weights.
func (c *Core) With(members [][]float32) *Core {
	s := c.Sibling()
	s.Members = members
	s.Layout = c.Layout
	s.Spec = c.Spec
	s.Equation = c.Equation
	s.Blocks = c.Blocks
	s.Stochastic = c.Stochastic
	s.StartsFitted = c.StartsFitted
	s.Clock = c.Clock
	s.Dated = c.Dated
	return s
}

// Finished reports whether the model's training has ended.
func (c *Core) Finished() bool { return c.HeldOut != nil }

// Caveat is what must go with every result of the model, or "".
func (c *Core) Caveat() string {
	switch {
	case !c.Finished():
		return "the model has not finished training, so its predictions are provisional " +
			"and its intervals are not calibrated; resume its run to finish it"
	case c.Untrained:
		return "the model has its starting weights, as training never improved on them"
	}
	return ""
}

// Parameters counts the weights of one member.
func (c *Core) Parameters() int { return c.Layout.Size }

// Weights gives one member's parameters by name.
func (c *Core) Weights(member int) model.Weights {
	return model.Weights{Layout: c.Layout, Values: c.Members[member]}
}

// Classes lists the labels of a classifier, or nothing.
func (c *Core) Classes() []string { return c.Targets[0].Levels }

// Continuous reports whether the model is an equation, which any number of steps can solve.
func (c *Core) Continuous() bool { return c.Stochastic || c.Spec.Kind == model.ODE }

// MemberKey is the key of a member's noise.
func (c *Core) MemberKey(member int) uint64 { return kernel.Key(c.Key, member) }

// SetDrift gives the model its drift, or its blocks, by the name of their weights. A custom drift replaces them.
func (c *Core) SetDrift(scales *model.Scales, builtIn func(name string) model.Drift) {
	drift := builtIn
	if field := c.Options.Custom.Drift; field != nil {
		drift = func(string) model.Drift { return model.GivenDrift{Field: field, Scales: scales} }
	}
	c.Equation.Drift = drift("drift")
	for block := 0; block < c.Spec.Steps && c.Spec.Kind == model.ResNet; block++ {
		c.Blocks = append(c.Blocks, drift(fmt.Sprint("block", block)))
	}
}

// SetNoise gives the model its noise. A custom diffusion replaces it.
func (c *Core) SetNoise(scales *model.Scales, builtIn model.Noise) {
	c.Equation.Noise = builtIn
	if field := c.Options.Custom.Diffusion; field != nil {
		c.Equation.Noise = model.GivenNoise{Field: field, Scales: scales}
	}
}

// Dynamics is the model's equation in a graph.
func (c *Core) Dynamics(g *graph.Graph, covariates, h *graph.Node) solver.Dynamics {
	return solver.Dynamics{Graph: g, Equation: c.Equation, Covariates: covariates, H: h}
}

// Flow takes x through the model without its noise.
func (c *Core) Flow(g *graph.Graph, x, covariates, h *graph.Node) *graph.Node {
	d := c.Dynamics(g, covariates, h)
	d.Equation.Noise = nil
	if c.Blocks == nil {
		return d.Solve(MustScheme(c.Spec.Solver), x)
	}
	return c.ThroughBlocks(d, x)
}

// ThroughBlocks takes one Euler step with each block of a ResNet.
func (c *Core) ThroughBlocks(d solver.Dynamics, x *graph.Node) *graph.Node {
	for _, block := range c.Blocks {
		d.Equation.Drift = block
		x = solver.Euler.Step(d, x, nil)
	}
	return x
}

// MustScheme finds the scheme that a model names. It is for use in a graph, whose panics become errors.
func MustScheme(name string) solver.Scheme {
	scheme, known := solver.SchemeNamed(name)
	if !known {
		panic(fmt.Errorf("the model has the unknown scheme %q", name))
	}
	return scheme
}

// Declare lays the model's weights out, from a rollout that uses them all.
func (c *Core) Declare(rollout graph.Rollout) error {
	if c.Options.Threads < 0 {
		return setting.Refusef("{threads} cannot be negative")
	}
	c.Layout = new(graph.Layout)
	compiled, err := engine.Compile(rollout, c.Layout)
	if err == nil && compiled.Unsupported != nil {
		c.Options.Notifyf("%v; the model runs on Gorgonia's own machine, which is much slower", compiled.Unsupported)
	}
	return err
}

// CheckSteps refuses a number of solver steps that the model cannot take. 0 stands for its own.
func (c *Core) CheckSteps(steps int) error {
	switch {
	case steps < 0 || steps > MaxSteps:
		return setting.Refusef("{steps} must be from 1 to %d", MaxSteps)
	case steps != 0 && steps != c.Spec.Steps && !c.Continuous():
		return setting.Refusef("{steps} does not apply: this %s model does not solve an equation", c.Spec.Kind)
	}
	return nil
}

// Forward runs a block of rows for a member's weights and the key of its noise.
type Forward func(weights []float32, key uint64) ([]float32, error)

// Gather runs some members, or with nil all, on a block of rows with some paths each.
func (c *Core) Gather(members []int, rows, paths int, forward Forward) (*law.Paths, error) {
	gathered := &law.Paths{PerRow: paths}
	for member, weights := range c.Members {
		if members != nil && !slices.Contains(members, member) {
			continue
		}
		out, err := forward(weights, c.MemberKey(member))
		if err != nil {
			return nil, err
		}
		gathered.Outputs = append(gathered.Outputs, out)
		gathered.Width = len(out) / rows / paths
	}
	return gathered, nil
}

// TellOnce notifies the user of something, unless that has been done under the same key.
func (c *Core) TellOnce(key, format string, args ...any) {
	if _, told := c.told.LoadOrStore(key, true); !told {
		c.Options.Notifyf(format, args...)
	}
}
