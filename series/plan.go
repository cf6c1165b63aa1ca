package series

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/kernel"
)

// NewSample implements [family.Model].
func (m *Model) NewSample(rows *family.Rows) *family.Sample {
	r := recordOf(TransitionsOf(rows))
	if screened, err := m.cleaned(r); err == nil { // the fit has refused any other
		r = screened.record
	}
	held := holdOut(r, m.Source.Seed)
	heldOut := r.transitions(func(row int) bool { return held[row] })
	first := make([]int, min(heldOut.Len(), family.SampleRows))
	for i := range first {
		first[i] = i
	}
	whole := r.transitions(everyRow).Whole()
	if whole.Len() < family.MinRows { // the states are seldom measured together
		filled := r.withStates(nil)
		for k, column := range r.states {
			filled.states = append(filled.states, slices.Clone(r.carriedForward(column)))
			for row, v := range filled.states[k] {
				if math.IsNaN(v) {
					filled.states[k][row] = m.Targets[k].Restore(0)
				}
			}
		}
		whole = filled.transitions(everyRow).Whole()
	}
	return &family.Sample{HeldOut: heldOut.Select(first), Overview: whole.Thin(family.SampleRows)}
}

// training is a model's rows, made ready for the training loop. It implements [family.Sequences].
type training struct {
	*packer
	settings family.Settings
	notes    []string
	held     []bool
	// runs have the training rows, and counts how many of those they have so far.
	runs    []window
	counts  []int
	heldOut func() *objective
}

// Plan implements [family.Model].
func (m *Model) Plan(rows *family.Rows, s family.Settings) (*family.Plan, error) {
	screened, err := m.cleaned(recordOf(TransitionsOf(rows)))
	if err != nil {
		return nil, err
	}
	c := m.courseOf(screened.record)
	own, err := m.trainee(s)
	if err != nil {
		return nil, err
	}
	t := c.of(own).newTraining(s, screened.named())
	p := &family.Plan{
		Objective: own.likelihoodRollout(), Sequences: t, Trainee: own, Conclude: t.conclude,
		HeldOut: [][]int32{nil}, Batch: c.batchRows(), Updates: c.updates(s), Patience: 12,
	}
	transition := int32(0)
	for row, held := range t.held {
		if !c.begins(row) {
			if held {
				p.HeldOut[0] = append(p.HeldOut[0], transition)
			}
			transition++
		}
	}
	switch {
	case m.Choice == nil:
	case m.Choice.Chosen == nil:
		p.Search = func(ctx context.Context, keep func() error) (family.Model, error) {
			return c.choose(ctx, s, t.held, keep)
		}
	default:
		p.Rates = own.rates()
	}
	return p, nil
}

// trainee is the model that the loop trains for this one.
func (m *Model) trainee(s family.Settings) (*Model, error) {
	core := m.Sibling()
	if m.Choice != nil && m.Choice.Chosen != nil {
		return trainee(core, m.stored, s)
	}
	for _, weights := range m.Members {
		core.Members = append(core.Members, slices.Clone(weights))
	}
	return build(core, m.stored)
}

// rates slows down the parts, whose weights are close to their best already.
func (m *Model) rates() []float32 {
	const ofParts = 0.2
	rates := m.unitsFor(m.Choice.Sizes)
	for _, p := range m.Layout.Parameters {
		if m.isOfNetwork(p.Name) || !m.StartsFitted {
			continue
		}
		for i := range p.Size() {
			p.In(rates)[i] *= ofParts
		}
	}
	return rates
}

// batchRows and updates are those of a default fit. They do not depend on the parts, which are not known at first.
func (m *Model) batchRows() int {
	const most, least, work = 2048, 512, 1 << 18
	return min(max(work/(m.measured*m.measured), least), most)
}

func (c *course) updates(s family.Settings) int {
	const least, most, large, fewest = 1000, 4000, 12, 50
	if !hasNetwork(s, c.Options.Custom, c.measured) && !hasFixedForm(s, c.Options.Custom) {
		return fewest
	}
	updates := min(max(c.Len()/16, least), most)
	return max(updates*large/max(c.measured, large), 4*fewest)
}

func (c *course) newTraining(s family.Settings, notes []string) *training {
	t := &training{packer: c.newPacker(), settings: s, notes: notes, held: holdOut(c.record, c.Source.Seed)}
	t.runs = c.trainingRuns(t.held)
	if t.runs == nil { // every gap is a break
		t.runs = c.wholeSeries()
	}
	total := 0
	for _, run := range t.runs {
		total += run.length()
		t.counts = append(t.counts, total)
	}
	t.heldOut = sync.OnceValue(func() *objective { return c.newObjective(c.forFitting(t.heldRuns())) })
	return t
}

func (c *course) trainingRuns(held []bool) []window {
	return c.runsOf(func(row int) bool { return !held[row] }, false)
}

func (c *course) heldOutRuns(held []bool) []window {
	return c.runsOf(func(row int) bool { return held[row] }, true)
}

func (t *training) heldRuns() []window {
	if runs := t.heldOutRuns(t.held); runs != nil {
		return runs
	}
	return t.runs
}

// looksAhead reports whether the model is also fitted to rows that lie further ahead than the next. One step
// alone says little of how a hidden state behaves in a free run.
func (m *Model) looksAhead() bool {
	return m.parts.Hidden > 0 && (m.parts.nonlinear() || m.Measuring.Varying != nil)
}

// furthestAhead is the most rows that a lane skips.
const furthestAhead = 30

// ahead makes a lane that skips a number of rows, log-uniform by a share from 0 to 1, and counts as much.
func ahead(w window, share float64, weight float32) lane {
	every := min(int(math.Round(math.Pow(furthestAhead, share))), w.length())
	return lane{w, every, weight * float32(w.length()) / float32((w.length()+every-1)/every)}
}

// forFitting cuts runs into lanes.
func (c *course) forFitting(runs []window) []lane { return c.lanesFor(c.cut(runs)) }

func (c *course) lanesFor(windows []window) []lane {
	lanes := lanesOf(windows)
	for i := 0; i < len(windows) && c.looksAhead(); i++ {
		_, share := math.Modf(math.Phi * float64(i+1))
		lanes = append(lanes, ahead(windows[i], share, 1))
	}
	return lanes
}

// Draw implements [family.Sequences]. A window lies at random about a row that is drawn
// at random, and counts as one, so that all rows count alike.
func (t *training) Draw(b *family.Batch, rows int, key uint64) {
	length := 16
	if t.parts.remembers() {
		length = 2 * furthestAhead
	}
	rng := rand.New(rand.NewPCG(key, 0))
	lanes := make([]lane, kernel.WholeVectors((rows+length-1)/length))
	for i := range lanes {
		drawn := rng.IntN(t.counts[len(t.counts)-1])
		at := sort.SearchInts(t.counts, drawn+1)
		from := t.runs[at].end - (t.counts[at] - drawn) - rng.IntN(length)
		w := t.piece(t.runs[at], from, from+length)
		lanes[i] = lane{w, 1, 1 / float32(w.length())}
		if t.looksAhead() && i%2 == 1 {
			lanes[i] = ahead(w, rng.Float64(), lanes[i].weight)
		}
	}
	t.pack(b, lanes)
}

// HeldOutLoss implements [family.Sequences].
func (t *training) HeldOutLoss(ctx context.Context, weights []float32) (float64, error) {
	total, err := t.heldOut().total(ctx, weights, nil)
	return total / t.heldOut().rows, err
}
