//go:build nsde_cuda && linux

package engine

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"unsafe"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/cuda"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
	"github.com/nsde/nsde/internal/ptx"
)

// frameBudget bounds the floats of the tape and the log. A larger batch runs in parts.
const frameBudget = 1 << 30

// gpu is the CUDA back end.
type gpu struct {
	*Compiled
	stream  *cuda.Stream
	modules map[ptx.Shape]*gpuModule
	args    [ptx.Args]uint64
	// scorer runs a loss whose rows do not fit in a block.
	scorer *tiled[float32]
}

type gpuModule struct {
	*ptx.Module
	lanes     int
	constants []float32
	kernels   []cuda.Kernel
}

func newGPU[T kernel.Float](c *Compiled) (Engine[T], error) {
	e := &gpu{Compiled: c, modules: map[ptx.Shape]*gpuModule{}, scorer: newTiled(c, kernel.Sets[float32]()[0], 1)}
	asked, ok := any(e).(Engine[T])
	if !ok {
		return nil, errors.New("the GPU computes in float32 only")
	}
	device, err := cuda.Open()
	if err == nil {
		err = device.Do(func() (err error) {
			e.stream, err = device.NewStream()
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	runtime.AddCleanup(e, (*cuda.Stream).Close, e.stream)
	return asked, nil
}

func (e *gpu) Forward(weights []float32, b Batch[float32], out []float32) error {
	_, err := e.run(call[float32]{batch: b, weights: weights, out: out})
	return err
}

func (e *gpu) Pullback(weights []float32, b Batch[float32], outGrad, weightGrad, inputGrad []float32) error {
	_, err := e.run(call[float32]{batch: b, weights: weights, outGrad: outGrad, weightGrad: weightGrad, inputGrad: inputGrad})
	return err
}

var errNoRoom = errors.New("the model is too wide for the GPU's shared memory; use --engine fast")

func (e *gpu) Loss(weights []float32, b Batch[float32], weightGrad []float32) (float64, error) {
	loss, err := e.run(call[float32]{batch: b, weights: weights, weightGrad: weightGrad, scored: true})
	if !errors.Is(err, errNoRoom) {
		return loss, err
	}
	out := make([]float32, len(b.Inputs)/e.Rollout.Inputs*b.Paths*e.Outputs)
	if err := e.Forward(weights, b, out); err != nil {
		return 0, err
	}
	if loss = e.scorer.scoreOutputs(b, out); weightGrad == nil {
		return loss, nil
	}
	return loss, e.Pullback(weights, b, out, weightGrad, nil)
}

// scoreOutputs returns the mean loss of every lane's outputs, and replaces them with their gradient.
func (e *tiled[T]) scoreOutputs(b Batch[T], out []T) (loss float64) {
	e.call, e.lanes = call[T]{batch: b}, len(out)/e.Outputs
	wide := e.prepare(new(tile[T]), planFor(e.scores, e.Score, program.Wanted{Input: true}), nil)
	for first, group := 0, wholeRows(b.Paths, kernel.TileLanes); first < e.lanes; first += group {
		wide.open(first, min(group, e.lanes-first), e.budget)
		wide.load(wide.Input, out)
		loss += e.runLoss(wide) / float64(e.lanes)
		wide.store(wide.InputGrad, out)
	}
	return loss
}

// module picks the smallest tile that gives no multiprocessor a second one, if it fits.
func (e *gpu) module(c call[float32], lanes int) (*gpuModule, error) {
	shape := ptx.Shape{Want: program.Wanted{Weights: c.weightGrad != nil, Input: c.inputGrad != nil}, SharedLimit: e.stream.SharedLimit}
	unit, size := 1, 4
	if c.scored {
		shape.Paths, unit = c.batch.Paths, c.batch.Paths
	}
	for size < kernel.TileLanes && size*e.stream.Multiprocessors < lanes {
		size *= 2
	}
	// A loss with constants of its own would need them packed too.
	for ; size >= 4 && unit <= kernel.TileLanes && (!c.scored || e.Score.Constants == nil); size /= 2 {
		shape.Lanes = max(1, size/unit) * unit
		m, known := e.modules[shape]
		if !known {
			if printed := ptx.Print(e.Body, e.Score, e.Layout.Size, shape); printed != nil {
				kernels, err := e.stream.Compile(printed.Text, "pack", "rollout", "multiply", "gather")
				if err != nil {
					return nil, err
				}
				m = &gpuModule{printed, shape.Lanes, graph.Convert[float32](printed.Constants), kernels}
			}
			e.modules[shape] = m
		}
		if m != nil {
			return m, nil
		}
	}
	return nil, errNoRoom
}

func (e *gpu) run(c call[float32]) (loss float64, err error) {
	defer runtime.KeepAlive(e)
	err = e.stream.Do(func() error {
		lanes := len(c.batch.Inputs) / e.Rollout.Inputs * c.batch.Paths
		m, err := e.module(c, lanes)
		if err == nil && lanes > 0 {
			loss, err = e.launch(m, c, lanes)
		}
		return err
	})
	return loss, err
}

func blocksFor(items, each int) int { return max(1, (items+each-1)/each) }

func (e *gpu) launch(m *gpuModule, c call[float32], lanes int) (loss float64, err error) {
	reserve := func(a ptx.Arg, size int, onHost bool) []float32 {
		address, failure := e.stream.Reserve(int(a), size, onHost)
		if e.args[a], err = uint64(uintptr(address)), cmp.Or(err, failure); !onHost || failure != nil {
			return nil
		}
		return unsafe.Slice((*float32)(address), size)
	}
	b, args, tiles := c.batch, &e.args, blocksFor(lanes, m.lanes)
	atOnce := tiles
	if c.weightGrad != nil || c.inputGrad != nil {
		atOnce = min(tiles, max(1, frameBudget/(b.Steps*m.StepFrame+m.OnceFrame)))
		reserve(ptx.StepFrames, atOnce*b.Steps*m.StepFrame+ptx.FrameSlack, false)
		reserve(ptx.OnceFrames, atOnce*m.OnceFrame+ptx.FrameSlack, false)
	}
	// Enough warps to fill the card, each with a few frames to add up.
	splits := min(blocksFor(16*e.stream.Multiprocessors, max(1, m.Patches)), blocksFor(atOnce*m.lanes*max(1, b.Steps), 16))
	reserve(ptx.Partials, splits*m.Patches*ptx.PatchSize, false)
	reserve(ptx.Packed, m.Packed, false)
	weights, out := reserve(ptx.Weights, len(c.weights)+len(m.constants), true), reserve(ptx.Out, max(lanes, len(c.out)), true)
	weightGrad, inputGrad := reserve(ptx.WeightGrad, len(c.weightGrad), true), reserve(ptx.InputGrad, len(c.inputGrad), true)
	copy(weights[copy(weights, c.weights):], m.constants)
	copy(reserve(ptx.Inputs, len(b.Inputs), true), b.Inputs)
	copy(reserve(ptx.OutGrad, len(c.outGrad), true), c.outGrad)
	if args[ptx.SharedIDs] = 0; b.Shared != nil {
		copy(reserve(ptx.SharedIDs, len(b.Shared), true), unsafe.Slice((*float32)(unsafe.Pointer(&b.Shared[0])), len(b.Shared)))
	}
	if err != nil {
		return 0, err
	}
	args[ptx.Paths], args[ptx.Steps], args[ptx.Splits], args[ptx.EndLane] = uint64(b.Paths), uint64(b.Steps), uint64(splits), uint64(lanes)
	args[ptx.Key0], args[ptx.Key1], args[ptx.FirstID], args[ptx.Seed] = b.Key, b.Key>>32, uint64(b.FirstID), uint64(math.Float32bits(1/float32(lanes)))

	start := func(kernel, blocks, sharedBytes int) {
		err = cmp.Or(err, e.stream.Launch(m.kernels[kernel], blocks, ptx.Threads, sharedBytes, args[:]))
	}
	start(0, blocksFor(len(weights), ptx.Threads), 0)
	for first := 0; first < tiles && err == nil; first += atOnce {
		args[ptx.FirstLane], args[ptx.Blocks] = uint64(first*m.lanes), uint64(min(atOnce, tiles-first))
		if start(1, int(args[ptx.Blocks]), m.SharedBytes); c.weightGrad != nil {
			start(2, blocksFor(32*splits*m.Patches, ptx.Threads), 0)
			start(3, blocksFor(len(weightGrad)*ptx.GatherThreads, ptx.Threads), 0)
		}
		if err = cmp.Or(err, e.stream.Wait()); first == 0 {
			copy(c.weightGrad, weightGrad)
			continue
		}
		for i, v := range weightGrad {
			c.weightGrad[i] += v
		}
	}
	copy(c.out, out)
	copy(c.inputGrad, inputGrad)
	for l := 0; l < lanes && c.scored; l++ {
		loss += float64(out[l])
	}
	return loss / float64(lanes), err
}
