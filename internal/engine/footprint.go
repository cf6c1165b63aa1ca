package engine

import (
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// Footprint estimates the bytes that an engine takes for the gradient of the loss on a batch, in float32.
func (c *Compiled) Footprint(o Options, rows, paths, steps int) int64 {
	const bytesEach = 4
	if c.Unsupported != nil {
		return 0
	}
	e := newTiled(c, kernel.Sets[float32]()[0], 1)
	e.cut(call[float32]{batch: Batch[float32]{Paths: paths, Steps: steps}, weightGrad: []float32{}, scored: true}, rows)
	if o.Backend == Gorgonia { // it keeps every value of every step, and its gradient
		widths := e.body.Rows[program.Fixed] + e.body.Rows[program.Scratch] + e.body.Rows[program.Tape]
		return 2 * bytesEach * int64(e.lanes) * int64(max(1, steps)) * int64(widths)
	}
	tiles := (e.groupLanes + e.tileLanes - 1) / e.tileLanes
	body := e.prepare(new(tile[float32]), e.body, nil).layOut(e.tileLanes, e.budget/tiles)
	perRow := e.prepare(new(tile[float32]), e.body, nil).layOut(kernel.Vector, 0)
	loss := e.prepare(new(tile[float32]), e.loss, nil).layOut(e.groupLanes, e.budget)
	perWorker := int64(tiles)*int64(body+perRow) + int64(loss)
	sums := int64(e.chunks+1) * int64(len(e.body.targets))
	return bytesEach * (int64(min(o.Workers(), e.chunks))*perWorker + sums)
}
