package series

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/nsde/nsde/family"
)

// holdOut marks a fifth of the rows, or less of long data: whole series if there
// are many, and otherwise stretches from all over the record.
func holdOut(r *record, seed int) []bool {
	held := make([]bool, r.Len())
	all := r.wholeSeries()
	n := r.Len() - len(all)
	wanted := max(1, min(n/5, max(2000, n/10), 20_000))
	longest := slices.MaxFunc(all, func(a, b window) int { return a.length() - b.length() })
	if longest.length() <= wanted/2 {
		for _, i := range rand.New(rand.NewPCG(family.SplitStream.Key(seed), 0)).Perm(len(all)) {
			for row := all[i].first; row < all[i].end && wanted > 0; row++ {
				held[row] = true
			}
			wanted -= all[i].length()
		}
		return held
	}
	const usualLength, mostStretches = 100, 10
	stretches := min(max(wanted/usualLength, 2), mostStretches, wanted)
	transition := 0
	for row := range held {
		if !r.begins(row) {
			offset := transition*stretches%n - (n-wanted)/2
			held[row] = 0 <= offset && offset < wanted
			transition++
		}
	}
	return held
}

// length counts a window's scored rows.
func (w window) length() int { return w.end - w.scored }

// isBreak reports whether the gap before a row is so long that training starts afresh there.
func (c *course) isBreak(row int) bool {
	const longest = 50
	return c.times[row]-c.times[row-1] > longest*max(c.Timing.LongGap, c.Timing.Gap)
}

// warmUp is how many rows a filter takes before those that are scored.
func (m *Model) warmUp() int {
	if m.parts.remembers() {
		return 40
	}
	return 2
}

// runsOf lists the longest windows whose scored rows are all accepted. Unless they
// may look back, their other rows are accepted too.
func (c *course) runsOf(accepted func(row int) bool, looksBack bool) (all []window) {
	joined := func(row int) bool { return !c.isBreak(row) && (looksBack || accepted(row) && accepted(row-1)) }
	for _, run := range c.runs(joined) {
		for row := run.scored; row < run.end; row++ {
			switch {
			case !accepted(row):
			case len(all) > 0 && all[len(all)-1].end == row:
				all[len(all)-1].end++
			default:
				all = append(all, window{run.first, row, row + 1})
			}
		}
	}
	return all
}

// piece is the part of a run that scores some of its rows.
func (c *course) piece(run window, from, to int) window {
	from = max(from, run.scored)
	return window{max(run.first, from-c.warmUp()), from, min(to, run.end)}
}

func totalLength(windows []window) (total int) {
	for _, w := range windows {
		total += w.length()
	}
	return total
}

// cut divides runs into windows: enough to fill the vectors, and long beside their warm-up.
// Which rows they score does not depend on the model's parts.
func (c *course) cut(runs []window) (all []window) {
	const wanted, shortest = 32, 32
	longest := 160
	if c.measured > largeState { // its search has few rows
		longest = shortest
	}
	length := min(max((totalLength(runs)+wanted-1)/wanted, shortest), longest)
	for _, run := range runs {
		pieces := (run.length() + length - 1) / length
		for i := range pieces {
			all = append(all, c.piece(run, run.scored+i*run.length()/pieces, run.scored+(i+1)*run.length()/pieces))
		}
	}
	return all
}

// thinned keeps evenly spread windows with about so many scored rows.
func thinned(windows []window, rows int) (kept []window) {
	count := max(1, min(len(windows), len(windows)*rows/max(1, totalLength(windows))))
	for i := 0; i < count && len(windows) > 0; i++ {
		kept = append(kept, windows[i*len(windows)/count])
	}
	return kept
}

// lane is a window in a batch. Of its scored rows, only one in every so many is measured, and counts with a weight.
type lane struct {
	window
	every  int
	weight float32
}

func lanesOf(windows []window) (lanes []lane) {
	for _, w := range windows {
		lanes = append(lanes, lane{w, 1, 1})
	}
	return lanes
}

// packer makes batches of a course's windows.
type packer struct {
	*course
	start []float32
	// arrival has the legs that lead to a row from the one before.
	arrival func(track []float32, row int) []float32
}

// mostCached bounds the numbers of a course's legs that are kept, rather than worked out for each batch.
const mostCached = 4 << 20

func (c *course) newPacker() *packer {
	p := &packer{course: c, start: c.packBelief(c.plainStart(), true)}
	p.arrival = func(track []float32, row int) []float32 { return c.appendArrival(track, row, false) }
	if c.Len()*c.leg.Width*c.legsFor(c.Timing.Gap) > mostCached {
		return p
	}
	ends := make([]int32, c.Len())
	cached := sync.OnceValue(func() (all []float32) {
		for row := range ends {
			if !c.begins(row) && !c.isBreak(row) {
				all = c.appendArrival(all, row, false)
			}
			ends[row] = int32(len(all))
		}
		return all
	})
	p.arrival = func(track []float32, row int) []float32 {
		all := cached()
		return append(track, all[ends[row-1]:ends[row]]...)
	}
	return p
}

// packBelief is the filter's input for a law of the state, from which the model may make its own start.
func (m *Model) packBelief(g gaussian, own bool) []float32 {
	f := m.beliefFrame()
	_, packed := f.Grow(nil)
	copy(f.mean.In(packed), g.Mean)
	copy(f.covariance.In(packed), g.Covariance)
	if own {
		f.own.In(packed)[0] = 1
	}
	return packed
}

// pack fills a batch. Shorter lanes end with pauses.
func (p *packer) pack(b *family.Batch, lanes []lane) {
	f := &p.leg
	tracks := make([][]float32, len(lanes))
	b.Inputs = b.Inputs[:0]
	b.Turns = 0
	for i, l := range lanes {
		track := p.appendArrival(make([]float32, 0, (l.end-l.first)*f.Width), l.first, true)
		for row := l.first + 1; row < l.end; row++ {
			track = p.arrival(track, row)
			switch {
			case row < l.scored:
			case (l.end-1-row)%l.every == 0:
				f.weight.In(f.last(track))[0] = l.weight
			default:
				f.blank(f.last(track))
			}
		}
		tracks[i] = track
		b.Turns = max(b.Turns, len(track)/f.Width)
		b.Inputs = append(b.Inputs, p.start...)
	}
	b.Track = f.padded(b.Track[:0], tracks, 0, b.Turns)
}

// padded appends some steps of each track, with pauses beyond its end.
func (f *legFrame) padded(out []float32, tracks [][]float32, from, to int) []float32 {
	for _, track := range tracks {
		steps := len(track) / f.Width
		out = append(out, track[min(from, steps)*f.Width:min(to, steps)*f.Width]...)
		for range to - max(from, min(to, steps)) {
			out, _ = f.pause(out)
		}
	}
	return out
}
