package engine

import "github.com/nsde/nsde/internal/program"

// A tile is laid out by feature, and its caller's matrices by row or lane. Each of those has
// steps rows, of which a transfer takes the one at step.

// loadRows gives each lane the values of its row, which may be one of several that share them.
func (t *tile[T]) loadRows(to, from []T, step, steps, sharing int) {
	width := len(to) / t.lanes
	firstRow := t.first / t.batch.Paths
	if source := firstRow / sharing; source == (firstRow+int(t.rowOf[t.lanes-1]))/sharing {
		for c, v := range from[(source*steps+step)*width:][:width] {
			feature := to[c*t.lanes:][:t.lanes]
			for l := range feature {
				feature[l] = v
			}
		}
		return
	}
	for l, row := range t.rowOf {
		source := firstRow + int(row)
		if sharing > 1 {
			source /= sharing
		}
		for c, v := range from[(source*steps+step)*width:][:width] {
			to[c*t.lanes+l] = v
		}
	}
}

// load fills a gradient from a matrix by lanes, or with zeros if there is none.
func (t *tile[T]) load(to, from []T, step, steps int) {
	width := len(to) / t.lanes
	clear(to)
	for l := 0; l < t.used && from != nil; l++ {
		for c, v := range from[((t.first+l)*steps+step)*width:][:width] {
			to[c*t.lanes+l] = v
		}
	}
}

// store writes a value to a matrix by lanes, if there is one.
func (t *tile[T]) store(from, to []T, step, steps int) {
	width := len(from) / t.lanes
	for l := 0; l < t.used && to != nil; l++ {
		row := to[((t.first+l)*steps+step)*width:][:width]
		for c := range row {
			row[c] = from[c*t.lanes+l]
		}
	}
}

func (t *tile[T]) loadTrack(track program.Track, to []T, step int) {
	if track == program.StepInputs {
		t.loadRows(to, t.batch.Tracks.Inputs, step, t.batch.Steps, max(1, t.batch.Tracks.Sharing))
	} else {
		t.load(to, t.batch.Tracks.of(track), step, t.batch.Steps)
	}
}
