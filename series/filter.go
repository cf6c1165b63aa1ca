package series

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/solver"
)

// findingBudget bounds the numbers that one call of the filter writes, and mostTurns its steps.
const (
	findingBudget = 1 << 20
	mostTurns     = 2048
)

// visitor gets what each member's filter found at a step of a window, in order. The row is that which
// the step measures, or −1. The findings are valid only during the call.
type visitor func(w window, row int, findings [][]float32) error

// pass is one run of the filter over some windows.
type pass struct {
	*course
	// start is the filter's input.
	start  []float32
	sloped bool
	visit  visitor
}

// firstBelief is that at the first row of a series, or else at a row of which nothing earlier is known.
func (m *Model) firstBelief(ofSeries bool) []float32 {
	if ofSeries && m.learnsStart() {
		return m.packBelief(m.plainStart(), true)
	}
	return m.packBelief(m.typical(), false)
}

func (p pass) over(ctx context.Context, windows []window) error {
	windows = slices.Clone(windows)
	slices.SortStableFunc(windows, func(a, b window) int { return cmp.Compare(b.end-b.first, a.end-a.first) })
	for len(windows) > 0 {
		count := 1 // much shorter windows would mostly wait
		rows := windows[0].end - windows[0].first
		for count < min(len(windows), kernel.TileLanes) &&
			(count < kernel.Vector || 2*(windows[count].end-windows[count].first) > rows) {
			count++
		}
		if err := p.group(ctx, windows[:count]); err != nil {
			return err
		}
		windows = windows[count:]
	}
	return nil
}

// cursor hands out a window's legs, a few at a time.
type cursor struct {
	window
	next  int
	track []float32
	// rows has the row that each leg in the track measures, or −1.
	rows []int
}

// advance drops the legs that have been used, and gets ready at least so many, if the window has them.
func (c *cursor) advance(p *course, used, wanted int) error {
	used = min(used, len(c.rows))
	c.rows = c.rows[used:]
	c.track = c.track[used*p.leg.Width:]
	for ; len(c.rows) < wanted && c.next < c.end; c.next++ {
		if c.next > c.first {
			if err := p.checkTime(c.next, p.times[c.next]-p.times[c.next-1]); err != nil {
				return err
			}
		}
		c.track = p.appendArrival(c.track, c.next, c.next == c.first)
		for len(c.rows) < len(c.track)/p.leg.Width-1 {
			c.rows = append(c.rows, -1)
		}
		c.rows = append(c.rows, c.next)
	}
	return nil
}

func (p pass) group(ctx context.Context, windows []window) error {
	pool := p.filter
	if p.sloped {
		pool = p.course.sloped
	}
	width := p.findingFrame(p.sloped).Width
	most := min(max(findingBudget/(width*len(windows)), 1), mostTurns)
	cursors := make([]cursor, len(windows))
	for i, w := range windows {
		cursors[i] = cursor{window: w, next: w.first}
	}
	beliefs := slices.Repeat([][]float32{slices.Repeat(p.start, len(windows))}, len(p.Members))
	outputs := make([][]float32, len(p.Members))
	findings := make([][]float32, len(p.Members))
	tracks := make([][]float32, len(windows))
	batch := engine.Batch[float32]{Paths: 1}
	for {
		used := batch.Steps
		batch.Steps = 0
		for i := range cursors {
			if err := cmp.Or(context.Cause(ctx), cursors[i].advance(p.course, used, most)); err != nil {
				return err
			}
			tracks[i] = cursors[i].track
			batch.Steps = max(batch.Steps, min(most, len(cursors[i].rows)))
		}
		if batch.Steps == 0 {
			return nil
		}
		batch.Tracks.Inputs = p.leg.padded(batch.Tracks.Inputs[:0], tracks, 0, batch.Steps)
		for member, weights := range p.Members {
			var err error
			size := len(windows) * batch.Steps * width
			outputs[member] = slices.Grow(outputs[member][:0], size)[:size]
			batch.Inputs = beliefs[member]
			batch.Tracks.Outputs = outputs[member]
			if beliefs[member], err = pool.Forward(weights, batch); err != nil {
				return err
			}
		}
		for i, c := range cursors {
			for step, row := range c.rows[:min(len(c.rows), batch.Steps)] {
				for member := range findings {
					findings[member] = outputs[member][(i*batch.Steps+step)*width:][:width]
				}
				if err := p.visit(c.window, row, findings); err != nil {
					return err
				}
			}
		}
	}
}

// normalScore maps a measured value through the members' forecast of it to a standard normal.
func (f *findingFrame) normalScore(findings [][]float32, k int, seen float32) float64 {
	var tail, side float64
	for _, own := range findings {
		miss := float64(seen - f.expected.In(own)[k])
		old := float64(f.old.In(own)[k])
		fresh := max(0, float64(f.fresh.In(own)[k]))
		if fresh == 0 && len(findings) == 1 {
			return miss / math.Sqrt(old)
		}
		side = cmp.Or(side, math.Copysign(1, miss))
		scale := f.scale.In(own)
		for i, node := range solver.ScaleNodes {
			variance := old + fresh*math.Exp(float64(scale[0])+node*float64(scale[1]))
			tail += solver.ScaleWeights[i] * math.Erfc(side*miss/math.Sqrt(2*variance)) / 2 / float64(len(findings))
		}
	}
	if math.IsNaN(tail) {
		return tail
	}
	return -side * distuv.UnitNormal.Quantile(min(max(tail, 1e-300), 1-1e-16))
}

// mixedLogLikelihood is that of the members' mixture.
func (f *findingFrame) mixedLogLikelihood(findings [][]float32) float64 {
	first := float64(f.logLikelihood.In(findings[0])[0])
	var sum float64
	for _, own := range findings {
		sum += math.Exp(float64(f.logLikelihood.In(own)[0]) - first)
	}
	return first + math.Log(sum/float64(len(findings)))
}
