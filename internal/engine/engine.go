// Package engine runs rollouts: in tiles on all cores, or unrolled on Gorgonia's
// own machine.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// The back ends.
const (
	Fast     = "fast"
	Gorgonia = "gorgonia"
)

// Batch is the work of one call: Paths paths from each row of Inputs, over Steps
// turns of the loop. Paths are numbered row by row; such a number is a lane.
type Batch[T kernel.Float] struct {
	Inputs       []T
	Paths, Steps int
	// Key and a lane's id determine its noise. The id is FirstID plus the lane,
	// unless Shared lists ids, which the lanes then take in turn.
	Key     uint64
	FirstID uint32
	Shared  []uint32
	Tracks  Tracks[T]
}

// Tracks are what the steps of a scan read and write. Each holds, in turn for each of its
// rows or lanes, a row for every step. All but Inputs may be nil.
type Tracks[T kernel.Float] struct {
	// Inputs belong to the rows of the batch, and the others to its lanes.
	Inputs, Outputs []T
	// Sharing, if above 1, is how many consecutive rows of the batch read the same Inputs.
	Sharing int
	// [Engine.Pullback] reads OutputGrads, and writes InputGrads.
	OutputGrads, InputGrads []T
}

func (t *Tracks[T]) of(track program.Track) []T {
	return [...][]T{
		program.StepInputs: t.Inputs, program.StepOutputs: t.Outputs,
		program.StepOutputGrads: t.OutputGrads, program.StepInputGrads: t.InputGrads,
	}[track]
}

func (b *Batch[T]) id(lane int) uint32 {
	if b.Shared != nil {
		return b.Shared[lane%len(b.Shared)]
	}
	return b.FirstID + uint32(lane)
}

// Engine runs one rollout. It is not safe for concurrent use. Its results do not
// depend on the number of threads.
type Engine[T kernel.Float] interface {
	// Forward writes the output of every lane.
	Forward(weights []T, b Batch[T], out []T) error
	// Loss returns the mean loss and, unless weightGrad is nil, writes its gradient.
	Loss(weights []T, b Batch[T], weightGrad []T) (float64, error)
	// Pullback takes a gradient for every lane's output, and writes those of the
	// weights and of every lane's input. Either may be nil.
	Pullback(weights []T, b Batch[T], outGrad, weightGrad, inputGrad []T) error
}

// Compiled is a lowered rollout, which any number of engines can share.
type Compiled struct {
	Rollout              graph.Rollout
	Layout               *graph.Layout
	Body, Score          *program.Program
	Outputs, StepOutputs int
	// Unsupported says why only Gorgonia's machine can run the rollout, if so.
	Unsupported error
}

// Compile lowers a rollout, and adds its new parameters to layout.
func Compile(rollout graph.Rollout, layout *graph.Layout) (*Compiled, error) {
	c := &Compiled{Rollout: rollout, Layout: layout}
	traced := rollout
	traced.Body = func(g *graph.Graph, input *graph.Node) *graph.Node {
		output := rollout.Body(g, input)
		c.Outputs = graph.Width(output)
		return output
	}
	var err error
	c.Body, err = program.Lower(layout, traced)
	c.StepOutputs = c.Body.StepOutputs
	if err := c.tolerate(err); err != nil || rollout.Loss == nil {
		return c, err
	}
	c.Score, err = program.LowerAcrossPaths(c.Outputs, rollout.Loss)
	return c, c.tolerate(err)
}

// tolerate notes an operation that Gorgonia's machine can run, and returns any other error.
func (c *Compiled) tolerate(err error) error {
	if unsupported, ok := errors.AsType[program.UnsupportedError](err); ok {
		c.Unsupported = unsupported
		return nil
	}
	return err
}

// maxThreads is more than any machine can use; each thread costs memory.
const maxThreads = 1024

// Options choose how an engine runs. The zero value is the fast back end on all cores.
type Options struct {
	Backend string
	Threads int
	// Context, if set, cuts [Engine.Loss] and [Options.Blocks] short when it ends.
	Context context.Context
	// Progress, if set, is told how far [Options.Blocks] has come, from several goroutines.
	Progress func(done, total int)
}

// Workers is the number of threads to use. GOMAXPROCS follows a container's CPU limit.
func (o Options) Workers() int {
	if o.Threads > 0 {
		return min(o.Threads, maxThreads)
	}
	return runtime.GOMAXPROCS(0)
}

// Kernels names the code that does the arithmetic in float32.
func (o Options) Kernels() string {
	if o.Backend == "" || o.Backend == Fast {
		return kernel.Sets[float32]()[0].Name
	}
	return o.Backend
}

// New makes an engine for a rollout.
func New[T kernel.Float](c *Compiled, o Options) (Engine[T], error) {
	switch {
	case o.Backend == Gorgonia || c.Unsupported != nil:
		//nolint:nilerr // this back end runs it all the same
		return &unrolled[T]{Compiled: c, machines: map[shape]*machine{}}, nil
	case o.Backend == Fast || o.Backend == "":
		e := newTiled(c, kernel.Sets[T]()[0], o.Workers())
		e.context = cmp.Or(o.Context, e.context)
		return e, nil
	}
	return nil, fmt.Errorf("unknown engine %q: use %s or %s", o.Backend, Fast, Gorgonia)
}
