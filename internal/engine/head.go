package engine

import (
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// start runs Before. Given the batch with one path per row, it does so once for each
// row, in the tile's head.
func (t *tile[T]) start(byRow *Batch[T]) {
	if t.headed = byRow != nil; !t.headed {
		t.loadInput()
		t.run(program.Before, 0)
		return
	}
	if t.head == nil {
		t.head = new(tile[T])
	}
	head := t.head
	head.plan, head.kernels, head.batch, head.weights, head.sums = t.plan, t.kernels, byRow, t.weights, t.sums
	head.open(t.first/t.batch.Paths, int(t.rowOf[t.used-1])+1, 0)
	head.start(nil)
	for _, v := range t.started {
		t.kernels.Spread(t.value(v), head.value(v), t.rowOf, t.Widths[v], head.lanes)
	}
}

// finish runs ReverseBefore, where start ran Before.
func (t *tile[T]) finish() {
	if !t.headed {
		t.run(program.ReverseBefore, 0)
		return
	}
	for _, v := range t.returned {
		from, to := t.value(v), t.head.value(v)
		clear(to)
		for c := range t.Widths[v] {
			sumPaths(to[c*t.head.lanes:], from[c*t.lanes:][:t.used], t.batch.Paths-t.first%t.batch.Paths, t.batch.Paths)
		}
	}
	t.head.finish()
}

// sumPaths adds up the lanes of each row. The first row has only some of its paths here.
func sumPaths[T kernel.Float](sums, lanes []T, some, paths int) {
	for row, count := 0, some; len(lanes) > 0; row, count = row+1, paths {
		count = min(count, len(lanes))
		var sum T
		for _, x := range lanes[:count] {
			sum += x
		}
		sums[row], lanes = sum, lanes[count:]
	}
}
