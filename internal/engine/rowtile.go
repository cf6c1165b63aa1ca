package engine

import (
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// start runs Before. Given the batch with one path per row, it does so once for each
// row, in the row tile.
func (t *tile[T]) start(perRow *Batch[T]) {
	t.byRow = perRow != nil
	if !t.byRow {
		t.loadRows(t.value(t.Input), t.batch.Inputs, 0, 1, 1)
		t.run(program.Before, 0)
		return
	}
	if t.rowTile == nil {
		t.rowTile = new(tile[T])
	}
	rows := t.rowTile
	rows.plan = t.plan
	rows.kernels = t.kernels
	rows.weights = t.weights
	rows.sums = t.sums
	rows.batch = perRow
	rows.open(t.first/t.batch.Paths, int(t.rowOf[t.used-1])+1, 0)
	rows.start(nil)
	for _, v := range t.started {
		t.kernels.Expand(t.value(v), rows.value(v), t.rowOf, t.Widths[v], rows.lanes)
	}
}

// finish runs ReverseBefore, where start ran Before.
func (t *tile[T]) finish() {
	if !t.byRow {
		t.run(program.ReverseBefore, 0)
		return
	}
	for _, v := range t.returned {
		from := t.value(v)
		to := t.rowTile.value(v)
		clear(to)
		for c := range t.Widths[v] {
			sumPaths(to[c*t.rowTile.lanes:], from[c*t.lanes:][:t.used],
				t.batch.Paths-t.first%t.batch.Paths, t.batch.Paths)
		}
	}
	t.rowTile.finish()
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
