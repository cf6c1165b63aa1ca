package engine

import (
	"unsafe"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// tile takes some lanes through a plan, forwards and backwards, while they are in cache.
type tile[T kernel.Float] struct {
	*plan[T]
	kernels *kernel.Set[T]
	batch   *Batch[T]
	weights []T
	sums    []T
	// paired says that the plan's packed weights are up to date.
	paired bool

	// Of the lanes, those from used on only fill the last vector. They repeat the last
	// real lane, so that they stay finite, and their gradient is zero.
	first, used, lanes int
	noise              noise[T]
	// The tape holds segment steps. Earlier segments keep only their first state,
	// and are run again on the way back.
	segment int

	// rowOf has each lane's row, counted from that of the first lane.
	rowOf []int32
	// rowTile runs Before once for each row, while byRow is set.
	rowTile *tile[T]
	byRow   bool

	memory       []T
	base         [program.Spaces]int
	saved, spare int

	// bound has each instruction's operands, for the layout boundTo. A small layer takes
	// hardly longer than finding them would.
	bound   [program.Phases][]operands[T]
	boundTo layout[T]
}

// operands are the result and x, y and z. Those with a bit in taped lie in the tape's first frame.
type operands[T kernel.Float] struct {
	slices [4][]T
	taped  uint8
}

type layout[T kernel.Float] struct {
	plan   *plan[T]
	memory *T
	lanes  int
}

// resize returns n numbers that start on a cache line, reusing old where it can.
func resize[T kernel.Float](old []T, n int) []T {
	if n <= cap(old) {
		return old[:n]
	}
	const line = 64
	fresh := make([]T, n+line)
	skip := int(-uintptr(unsafe.Pointer(&fresh[0])) % line / unsafe.Sizeof(fresh[0]))
	return fresh[skip:][:n]
}

// layOut plans the tile's memory for used lanes, with a tape of at most budget numbers, and returns its size.
func (t *tile[T]) layOut(used, budget int) int {
	t.used = used
	t.lanes = kernel.WholeVectors(used)
	steps := max(t.batch.Steps, 1)
	segments := 0
	t.segment = steps
	if t.reverses {
		t.segment = min(steps, max(1, budget/max(1, t.Rows[program.Tape]*t.lanes)))
		segments = (steps - 1) / t.segment
	}
	t.base[program.Scratch] = t.Rows[program.Fixed]
	t.base[program.Tape] = t.base[program.Scratch] + t.Rows[program.Scratch]
	t.saved = t.base[program.Tape] + t.segment*t.Rows[program.Tape]
	t.spare = t.saved + segments*t.StateRows
	return (t.spare+kernel.Block*t.mostCopies)*t.lanes + t.widest*kernel.PairedScratch
}

// open makes the tile ready for used lanes from first on.
func (t *tile[T]) open(first, used, budget int) {
	t.first = first
	t.memory = resize(t.memory, t.layOut(used, budget))
	if now := (layout[T]{t.plan, &t.memory[0], t.lanes}); now != t.boundTo {
		t.boundTo = now
		t.bind()
	}

	t.noise.open(t.batch, first, used)
	t.findRows()
}

func (t *tile[T]) findRows() {
	t.rowOf = t.rowOf[:0]
	paths := t.batch.Paths
	row, path := int32(0), t.first%paths
	for l := range t.lanes {
		t.rowOf = append(t.rowOf, row)
		path++
		if path == paths && l < t.used-1 {
			row, path = row+1, 0
		}
	}
}

func (t *tile[T]) bind() {
	for phase, code := range t.code {
		t.bound[phase] = t.bound[phase][:0]
		for i := range code {
			var o operands[T]
			for j, v := range [4]program.Value{code[i].Out, code[i].In[0], code[i].In[1], code[i].In[2]} {
				o.slices[j] = t.value(v)
				if t.Slots[v].Space == program.Tape {
					o.taped |= 1 << j
				}
			}
			t.bound[phase] = append(t.bound[phase], o)
		}
	}
}

func (t *tile[T]) rows(first, count int) []T { return t.memory[first*t.lanes:][:count*t.lanes] }

func (t *tile[T]) value(v program.Value) []T {
	s := t.Slots[v]
	return t.rows(t.base[s.Space]+s.Row, s.Rows)
}

func (t *tile[T]) savedState(step int) []T {
	return t.rows(t.saved+step/t.segment*t.StateRows, t.StateRows)
}

// forward runs the loop and what follows it, and backward their reverse.
func (t *tile[T]) forward() {
	for step := range t.batch.Steps {
		if step%t.segment == 0 && step+t.segment < t.batch.Steps {
			copy(t.savedState(step), t.rows(0, t.StateRows))
		}
		t.run(program.Step, step)
	}
	t.run(program.After, 0)
}

func (t *tile[T]) backward() {
	t.run(program.ReverseAfter, 0)
	for step := t.batch.Steps - 1; step >= 0; step-- {
		if (step+1)%t.segment == 0 && step+1 < t.batch.Steps {
			copy(t.rows(0, t.StateRows), t.savedState(step))
			for again := step + 1 - t.segment; again <= step; again++ {
				t.run(program.Step, again)
			}
		}
		t.run(program.ReverseStep, step)
	}
}

func (t *tile[T]) run(phase program.Phase, step int) {
	k := t.kernels
	code := t.code[phase]
	frame := step % t.segment * t.Rows[program.Tape] * t.lanes
	for i := range code {
		in, bound := &code[i], &t.bound[phase][i]
		out := bound.slices[0]
		x := bound.slices[1]
		y := bound.slices[2]
		z := bound.slices[3]
		if taped := bound.taped; taped != 0 {
			if taped&1 != 0 {
				out = out[frame : frame+len(out)]
			}
			if taped&2 != 0 {
				x = x[frame : frame+len(x)]
			}
			if taped&4 != 0 {
				y = y[frame : frame+len(y)]
			}
			if taped&8 != 0 {
				z = z[frame : frame+len(z)]
			}
		}
		lanes := t.lanes * in.copies
		switch in.Op {
		case program.Map:
			k.Map(in.Fn, out, x, y, z, in.a, in.b)
		case program.Dense:
			bias := t.matrix(in.Bias, t.weights)
			if in.packed != nil && t.paired && in.packed.Usable() {
				scratch := t.memory[t.spare*lanes:]
				if in.afterTanh {
					scratch = nil
				}
				k.Paired(out, x, in.packed, bias, y, scratch, lanes)
				continue
			}
			perOut, perIn := in.strides()
			k.Dense(out, x, t.matrix(in.Weight, t.weights), bias, y, in.outRows, in.xRows, perOut, perIn, lanes)
		case program.Outer:
			k.Outer(t.sums[in.sums:], x, y, in.xRows, in.yRows, lanes)
		case program.RowSum:
			k.RowSums(t.sums[in.sums:], x, in.xRows, lanes)
		case program.Route:
			k.Route(out, x, y, in.Routing.Ends, in.Routing.Sources, lanes)
		case program.Pair:
			k.Pair(out, x, y, in.Pairing.Ends, in.Pairing.Left, in.Pairing.Right, lanes)
		case program.Noise:
			t.noise.fill(k, out, t.rows(t.spare, 2), step)
		case program.Load:
			t.loadTrack(in.Track, out, step)
		case program.Store:
			t.store(x, t.batch.Tracks.of(in.Track), step, t.batch.Steps)
		case program.Mix:
			t.mix(in.Mix, out, x)
		}
	}
}

func (t *tile[T]) mix(m graph.Mix, out, x []T) {
	paths := t.batch.Paths
	for row := 0; row < len(x); row += t.lanes {
		for at := row; at < row+t.used; at += paths {
			graph.MixRow(m, out[at:], x[at:at+paths])
		}
		copy(out[row+t.used:row+t.lanes], x[row+t.used:])
	}
}
