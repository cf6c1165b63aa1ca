package series

import (
	"cmp"
	"fmt"
	"math"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/solver"
)

// legFrame lays out what one step of a scan reads. A gap between two rows takes one or more such legs.
type legFrame struct {
	graph.Frame
	h, lump graph.Slot
	// covariates are those of the whole leg, or of its start, its middle and its end.
	covariates []graph.Slot
	// impulses act at the start. turns moves each angle by whole turns, to the side of its next measurement.
	impulses, turns graph.Slot
	// fresh is 1 where a path draws a new burst.
	fresh graph.Slot
	// measured is what was seen at the end, and weight what its likelihood counts.
	measured, weight graph.Slot
}

func (m *Model) newLegFrame() (f legFrame) {
	f.h = f.Add(1)
	if m.lumped() {
		f.lump = f.Add(1)
	}
	if width := m.Equation.Covariates - m.levels; width > 0 {
		f.covariates = append(f.covariates, f.Add(width))
		if m.parts.Interpolated || m.parts.Trend || m.parts.Seasons != nil {
			f.covariates = append(f.covariates, f.Add(width), f.Add(width))
		}
	}
	f.impulses = f.Add(len(m.Measuring.Impulses))
	if m.Measuring.Angles != nil {
		f.turns = f.Add(m.moving)
	}
	f.fresh = f.Add(1)
	f.measured = f.Add(m.measured)
	f.weight = f.Add(1)
	return f
}

func (m *Model) legOf(g *graph.Graph, packed node) solver.Leg {
	f := &m.leg
	leg := solver.Leg{H: f.h.Of(g, packed), Lump: f.lump.Of(g, packed), Push: f.turns.Of(g, packed)}
	for _, slot := range f.covariates {
		leg.Covariates = append(leg.Covariates, slot.Of(g, packed))
	}
	if amounts := f.impulses.Of(g, packed); amounts != nil {
		push := g.MatMul(amounts, m.impulseMatrix(g))
		if leg.Push != nil {
			push = g.Add(push, leg.Push)
		}
		leg.Push = push
	}
	return leg
}

var missing = float32(math.NaN())

// pause appends a leg that changes nothing, and returns it too.
func (f *legFrame) pause(track []float32) (grown, leg []float32) {
	grown, leg = f.Grow(track)
	f.blank(leg)
	return grown, leg
}

// blank takes away a leg's measurement.
func (f *legFrame) blank(leg []float32) {
	for k := range f.measured.In(leg) {
		f.measured.In(leg)[k] = missing
	}
}

func (f *legFrame) last(track []float32) []float32 { return track[len(track)-f.Width:] }

// course is a record as one model takes it.
type course struct {
	*Model
	*record
	// seen has the standardised values of each row: those of the measured coordinates, or of all a
	// read-out's components.
	seen []float32
	// turned has, for each row and angle, the whole turns since its last measurement, in the model's units.
	turned []float32
	// steps, if above 0, is the number of legs to a gap.
	steps int
	// holds makes each forecast keep the covariates of its origin. heldAt, if set, is the row whose
	// covariates count throughout.
	holds  bool
	heldAt *int
}

func (m *Model) courseOf(r *record) *course {
	c := &course{Model: m, record: r}
	columns := len(m.Targets)
	c.seen = make([]float32, r.Len()*columns)
	for row := range r.Len() {
		for k, v := range m.Measuring.Readout.project(m.Standardised(r.states, row)) {
			c.seen[row*columns+k] = float32(v)
		}
	}
	c.findTurns()
	return c
}

// of is the same record for a model that measures alike.
func (c *course) of(m *Model) *course {
	other := *c
	other.Model = m
	return &other
}

func (c *course) seenAt(row int) []float32 { return c.seen[row*len(c.Targets):][:len(c.Targets)] }

func (c *course) findTurns() {
	angles := c.Measuring.Angles
	c.turned = make([]float32, c.Len()*len(angles))
	for i, a := range angles {
		last := math.NaN()
		for row := range c.Len() {
			if c.begins(row) {
				last = math.NaN()
			}
			now := float64(c.seenAt(row)[a.Coordinate])
			if turns := math.Round((now - last) / a.turn()); !math.IsNaN(turns) {
				c.turned[row*len(angles)+i] = float32(turns * a.turn())
			}
			if !math.IsNaN(now) {
				last = now
			}
		}
	}
}

// legsFor is the number of legs over a time, by the model's clock.
func (c *course) legsFor(time float64) int {
	switch {
	case !c.Continuous() || time == 0:
		return 1
	case c.steps > 0:
		return c.steps
	}
	count, _ := solver.Grid(min(time, 2*family.MaxSteps*c.Timing.MaxStep), c.Timing.MaxStep*(1+1e-9))
	return max(count, c.Spec.Steps)
}

// checkTime refuses a time that would take too many legs.
func (c *course) checkTime(row int, time float64) error {
	if c.legsFor(time) <= family.MaxSteps {
		return nil
	}
	const format = "%s: a time of %g %s takes more than the limit of %d steps"
	return fmt.Errorf(format, c.Place(row), time, c.Timing.Unit(), family.MaxSteps)
}

// appendLegs appends those between two times, neither before a row nor after the next one.
// The row's impulses act first, if they are due.
func (c *course) appendLegs(track []float32, row int, from, to float64, due bool) []float32 {
	return c.appendLegsOf(track, row, from, to-from, c.elapsed(from, to, c.timed), due)
}

// appendLegsOf is [course.appendLegs] for a length in the data's time, which is some time by the model's clock.
func (c *course) appendLegsOf(track []float32, row int, from, length, time float64, due bool) []float32 {
	f := &c.leg
	count := c.legsFor(time)
	h := time / float64(count) / c.Architecture.Scales.TimeUnit
	perBurst := max(1, int(math.Round(max(c.Timing.LongGap, c.Timing.Gap)/time*float64(count))))
	for i := range count {
		var leg []float32
		track, leg = f.pause(track)
		f.h.In(leg)[0] = float32(h)
		if i%perBurst == 0 {
			f.fresh.In(leg)[0] = 1
		}
		switch {
		case !c.lumped():
		case c.Stochastic:
			f.lump.In(leg)[0] = float32(h)
		case i == count-1:
			f.lump.In(leg)[0] = float32(h * float64(count))
		}
		for j, slot := range f.covariates {
			c.covariatesAt(slot.In(leg), row, from+length*(float64(i)+float64(j)/2)/float64(count))
		}
		for j := 0; j < min(len(c.impulses), len(c.Measuring.Impulses)) && due && i == 0; j++ {
			if amount := c.impulses[j][row]; !math.IsNaN(amount) {
				f.impulses.In(leg)[j] = float32(amount / c.Measuring.Impulses[j].Scale)
			}
		}
	}
	return track
}

// covariatesAt writes the equation's covariates, but for the levels, at a time after a row.
func (c *course) covariatesAt(out []float32, row int, time float64) {
	encoded := c.Inputs.Append(out[:0], c.covariates, *cmp.Or(c.heldAt, &row))
	if c.parts.Interpolated && c.heldAt == nil && !c.ends(row) && c.times[row+1] > c.times[row] {
		first, weights := c.lagrange(row, time)
		at := 0
		for j, f := range c.Inputs {
			var change float64
			for i := 0; i < len(weights) && f.Kind != data.Category; i++ {
				if weights[i] != 0 {
					change += weights[i] *
						(f.Standardise(c.covariates[j][first+i]) - f.Standardise(c.covariates[j][row]))
				}
			}
			if !math.IsNaN(change) {
				encoded[at] += float32(change)
			}
			at += f.Width()
		}
	}
	if !c.timed {
		time = math.NaN()
	}
	c.appendTimely(encoded, time)
}

// reach is how many rows on each side a covariate is interpolated from. A straight line would damp one that moves fast.
const reach = 3

// lagrange gives the weights, from a first row on, of the polynomial through the rows about a gap, as
// far as those are about evenly spaced.
func (r *record) lagrange(row int, time float64) (first int, weights [2 * reach]float64) {
	gap := r.times[row+1] - r.times[row]
	isEven := func(before int) bool {
		const most = 1.5
		own := r.times[before+1] - r.times[before]
		return own < most*gap && gap < most*own
	}
	first, last := row, row+1
	for last-first+1 < len(weights) && !r.begins(first) && !r.ends(last) && isEven(first-1) && isEven(last) {
		first--
		last++
	}
	for i := first; i <= last; i++ {
		weights[i-first] = 1
		for j := first; j <= last; j++ {
			if j != i {
				weights[i-first] *= (time - r.times[j]) / (r.times[i] - r.times[j])
			}
		}
	}
	return first, weights
}

// appendArrival appends the legs that lead to a row and measure it. Those of a window's first row take no time.
func (c *course) appendArrival(track []float32, row int, first bool) []float32 {
	f := &c.leg
	if first {
		track = c.appendLegs(track, row, c.times[row], c.times[row], false)
	} else {
		track = c.appendLegs(track, row-1, c.times[row-1], c.times[row], true)
		for i, a := range c.Measuring.Angles {
			f.turns.In(f.last(track))[a.Coordinate] = c.turned[row*len(c.Measuring.Angles)+i]
		}
	}
	copy(f.measured.In(f.last(track)), c.seenAt(row))
	return track
}
