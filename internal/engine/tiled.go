package engine

import (
	"context"

	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

const (
	// tapeBudget is how many numbers of hidden layers a worker keeps for the reverse pass.
	tapeBudget = 4 << 20
	// maxChunks bounds the partial gradients, and with them the threads that one call can use.
	maxChunks = 256
	// sumBudget bounds the numbers in all partial gradients together.
	sumBudget = 32 << 20
	// sumPiece is how many partial sums one task adds up.
	sumPiece = 4096
)

// tiled is the fast back end. It cuts a batch into groups of whole rows, and those
// into tiles. Consecutive groups form chunks, each with its own partial gradient.
// The cut depends on the batch alone, so any number of threads gives the same bits.
type tiled[T kernel.Float] struct {
	*Compiled
	context        context.Context
	kernels        *kernel.Set[T]
	crew           *crew
	workers        []worker[T]
	bodies, scores map[program.Wanted]*plan[T]
	budget         int
	// The tasks are bound once, since binding a method allocates.
	packTask, chunkTask, sumTask func(worker, index int)

	call                                         call[T]
	paired                                       bool
	byRow                                        Batch[T]
	body, loss                                   *plan[T]
	lanes, tileLanes, groupLanes, groups, chunks int
	sums                                         []T
	losses                                       [maxChunks]float64
}

// call holds the arguments of the call in progress.
type call[T kernel.Float] struct {
	batch                                        Batch[T]
	weights, out, outGrad, weightGrad, inputGrad []T
	scored                                       bool
}

func (c *call[T]) wanted() program.Wanted {
	return program.Wanted{Weights: c.weightGrad != nil, Input: c.inputGrad != nil || c.batch.Tracks.InputGrads != nil}
}

type worker[T kernel.Float] struct {
	tiles []*tile[T]
	loss  *tile[T]
}

func newTiled[T kernel.Float](c *Compiled, kernels *kernel.Set[T], threads int) *tiled[T] {
	e := &tiled[T]{
		Compiled: c,
		context:  context.Background(),
		kernels:  kernels,
		crew:     newCrew(threads),
		workers:  make([]worker[T], threads),
		budget:   tapeBudget,
		bodies:   map[program.Wanted]*plan[T]{}, scores: map[program.Wanted]*plan[T]{},
	}
	e.packTask = e.pack
	e.chunkTask = e.runChunk
	e.sumTask = e.addSums
	return e
}

func (e *tiled[T]) Forward(weights []T, b Batch[T], out []T) error {
	e.run(call[T]{batch: b, weights: weights, out: out})
	return nil
}

func (e *tiled[T]) Loss(weights []T, b Batch[T], weightGrad []T) (float64, error) {
	e.run(call[T]{batch: b, weights: weights, weightGrad: weightGrad, scored: true})
	if e.context.Err() != nil {
		return 0, context.Cause(e.context)
	}
	var total float64
	for _, loss := range e.losses[:e.chunks] {
		total += loss
	}
	return total / float64(e.lanes), nil
}

func (e *tiled[T]) Pullback(weights []T, b Batch[T], outGrad, weightGrad, inputGrad []T) error {
	e.run(call[T]{batch: b, weights: weights, outGrad: outGrad, weightGrad: weightGrad, inputGrad: inputGrad})
	return nil
}

func (e *tiled[T]) planFor(plans map[program.Wanted]*plan[T], p *program.Program, want program.Wanted) *plan[T] {
	if plans[want] == nil {
		plans[want] = newPlan(p, want, e.kernels)
	}
	return plans[want]
}

// wholeRows is the lanes of the fewest rows that nearly fill their vectors, and at
// least one tile.
func wholeRows(paths, tile int) int {
	lanes := max(1, tile/paths) * paths
	for lanes*10 < kernel.WholeVectors(lanes)*9 {
		lanes += paths
	}
	return lanes
}

// tileFor doubles the tile, which halves the cost of each call to a kernel, where that
// leaves enough tiles: two for a small network, which more threads would not speed up.
// Values with copies fill the kernels by themselves, so their tiles are narrow.
func (e *tiled[T]) tileFor(lanes int) int {
	if copies := e.body.mostCopies; copies > 2 {
		return kernel.WholeVectors(1 + kernel.TileLanes/copies)
	}
	small := e.Layout.Size*max(1, e.call.batch.Steps) <= 1<<16
	if small && lanes >= 4*kernel.TileLanes || e.body.reverses && lanes >= 32*kernel.TileLanes {
		return 2 * kernel.TileLanes
	}
	return kernel.TileLanes
}

// cut divides a call on some rows into tiles, groups and chunks.
func (e *tiled[T]) cut(c call[T], rows int) {
	e.call = c
	e.byRow = Batch[T]{Inputs: c.batch.Inputs, Paths: 1}
	e.body = e.planFor(e.bodies, e.Body, c.wanted())
	e.lanes = rows * c.batch.Paths
	e.tileLanes = e.tileFor(e.lanes)
	e.groupLanes = e.tileLanes
	if c.scored {
		e.loss = e.planFor(e.scores, e.Score, program.Wanted{Input: e.body.reverses})
		e.groupLanes = wholeRows(c.batch.Paths, e.tileLanes)
	}
	e.groups = (e.lanes + e.groupLanes - 1) / e.groupLanes
	e.chunks = min(e.groups, maxChunks, max(2, sumBudget/max(len(e.body.targets), 1)))
}

func (e *tiled[T]) run(c call[T]) {
	e.cut(c, len(c.batch.Inputs)/e.Rollout.Inputs)
	size := len(e.body.targets)
	e.sums = resize(e.sums, e.chunks*size)
	e.paired = e.worthPacking()
	if e.paired {
		e.crew.run(len(e.body.packing), e.packTask)
	}
	e.crew.run(e.chunks, e.chunkTask)

	if c.weightGrad != nil {
		e.crew.run((size+sumPiece-1)/sumPiece, e.sumTask)
		clear(c.weightGrad)
		for i, target := range e.body.targets {
			if target >= 0 {
				c.weightGrad[target] += e.sums[i]
			}
		}
	}
}

// worthPacking weighs packing, which costs about as much as one step of one tile. It changes
// the rounding, so for outputs it must not depend on the number of rows.
func (e *tiled[T]) worthPacking() bool {
	if b := &e.call.batch; e.call.out != nil {
		return b.Paths*b.Steps >= kernel.TileLanes
	}
	return e.lanes >= kernel.TileLanes && e.lanes*e.call.batch.Steps >= 8*kernel.TileLanes
}

func (e *tiled[T]) pack(_, index int) {
	in := &e.body.packing[index]
	perOut, perIn := in.strides()
	in.packed.Pack(e.body.matrix(in.Weight, e.call.weights), in.outRows, in.xRows, perOut, perIn)
}

// addSums adds one piece of every chunk's partial gradient to the first chunk's.
func (e *tiled[T]) addSums(_, piece int) {
	size := len(e.body.targets)
	total := e.sums[piece*sumPiece : min(size, (piece+1)*sumPiece)]
	for chunk := 1; chunk < e.chunks; chunk++ {
		e.kernels.Map(kernel.Add, total, total, e.sums[chunk*size+piece*sumPiece:][:len(total)], nil, 0, 0)
	}
}

func (e *tiled[T]) runChunk(worker, chunk int) {
	sums := e.sums[chunk*len(e.body.targets):][:len(e.body.targets)]
	clear(sums)
	var loss float64
	for group := chunk * e.groups / e.chunks; group < (chunk+1)*e.groups/e.chunks; group++ {
		if e.call.scored && e.context.Err() != nil {
			return
		}
		first := group * e.groupLanes
		loss += e.runGroup(&e.workers[worker], sums, first, min(e.groupLanes, e.lanes-first))
	}
	e.losses[chunk] = loss
}

func (e *tiled[T]) prepare(t *tile[T], p *plan[T], sums []T) *tile[T] {
	t.plan = p
	t.kernels = e.kernels
	t.batch = &e.call.batch
	t.weights = e.call.weights
	t.sums = sums
	t.paired = e.paired
	return t
}

// perRowBatch is the batch for a tile's row tile, or nil if that would save nothing or
// each path needs its own gradient of the input.
func (e *tiled[T]) perRowBatch(t *tile[T]) *Batch[T] {
	if e.call.batch.Paths == 1 || t.lanes == kernel.Vector || e.call.inputGrad != nil {
		return nil
	}
	return &e.byRow
}

func (e *tiled[T]) runGroup(w *worker[T], sums []T, first, lanes int) (loss float64) {
	count := (lanes + e.tileLanes - 1) / e.tileLanes
	for len(w.tiles) < count {
		w.tiles = append(w.tiles, new(tile[T]))
	}
	tiles := w.tiles[:count]
	width := kernel.WholeVectors((lanes + count - 1) / count)
	for i, t := range tiles {
		e.prepare(t, e.body, sums).open(first+i*width, min(width, lanes-i*width), e.budget/count)
		t.start(e.perRowBatch(t))
		t.forward()
		if e.call.out != nil {
			t.store(t.value(t.Output), e.call.out, 0, 1)
		}
		if e.call.outGrad != nil {
			t.load(t.value(t.OutputGrad), e.call.outGrad, 0, 1)
		}
	}
	if e.call.scored {
		if w.loss == nil {
			w.loss = new(tile[T])
		}
		e.prepare(w.loss, e.loss, nil).open(first, lanes, e.budget)
		loss = e.score(w.loss, tiles)
	}
	for i := count - 1; i >= 0 && e.body.reverses; i-- {
		tiles[i].backward()
		tiles[i].finish()
		if e.call.inputGrad != nil {
			tiles[i].store(tiles[i].value(e.body.InputGrad), e.call.inputGrad, 0, 1)
		}
	}
	return loss
}

// score runs the loss on a group's outputs, side by side in one wide tile, and
// hands each tile its gradient.
func (e *tiled[T]) score(wide *tile[T], tiles []*tile[T]) (total float64) {
	part := func(v program.Value, t *tile[T], row int) []T {
		return wide.value(v)[row*wide.lanes+t.first-wide.first:][:t.lanes]
	}
	for _, t := range tiles {
		for row := range e.Outputs {
			copy(part(wide.Input, t, row), t.value(t.Output)[row*t.lanes:])
		}
	}
	total = e.runLoss(wide)
	for _, t := range tiles {
		for row := 0; row < e.Outputs && wide.reverses; row++ {
			copy(t.value(t.OutputGrad)[row*t.lanes:], part(wide.InputGrad, t, row))
		}
	}
	return total
}

func (e *tiled[T]) runLoss(wide *tile[T]) (total float64) {
	wide.run(program.Before, 0)
	wide.forward()
	for _, loss := range wide.value(wide.Output)[:wide.used] {
		total += float64(loss)
	}
	if wide.reverses {
		seed := wide.value(wide.OutputGrad)
		clear(seed)
		for l := range wide.used {
			seed[l] = 1 / T(e.lanes)
		}
		wide.backward()
		wide.finish()
	}
	return total
}
