package engine

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// instruction is a program's instruction with its memory resolved.
type instruction[T kernel.Float] struct {
	program.Instruction
	out, x, y program.Slot
	a, b      T
	// sums is where Outer and RowSum add, in a chunk's partial sums.
	sums int
}

// plan is a finished program, laid out for tiles.
type plan[T kernel.Float] struct {
	*program.Program
	*program.Storage
	code      [program.Phases][]instruction[T]
	constants []T
	reverses  bool
	// started and returned cross between a tile and its head: see [program.Program.Borders].
	started, returned []program.Value
	// targets gives the weight that each partial sum belongs to, or −1 for padding.
	targets []int32
}

func newPlan[T kernel.Float](lowered *program.Program, want program.Wanted) *plan[T] {
	finished := lowered.Finish(want)
	p := &plan[T]{Program: finished, Storage: finished.Storage(), constants: graph.Convert[T](finished.Constants), reverses: want != program.Wanted{}}
	p.started, p.returned = finished.Borders()
	type sumKey struct {
		op     program.Op
		offset int
	}
	sums := map[sumKey]int{}
	for phase, code := range finished.Code {
		for _, in := range code {
			resolved := instruction[T]{
				Instruction: in, a: T(in.A), b: T(in.B),
				out: p.Slots[in.Out], x: p.Slots[in.In[0]], y: p.Slots[in.In[1]],
			}
			if in.Op == program.Outer || in.Op == program.RowSum {
				key := sumKey{in.Op, in.Trained().Offset}
				if _, ok := sums[key]; !ok {
					sums[key] = len(p.targets)
					p.targets = append(p.targets, sumTargets(in)...)
				}
				resolved.sums = sums[key]
			}
			p.code[phase] = append(p.code[phase], resolved)
		}
	}
	return p
}

func sumTargets(in program.Instruction) []int32 {
	m := in.Trained()
	if in.Op == program.RowSum {
		targets := make([]int32, m.Rows*m.Columns*kernel.Vector)
		for i := range targets {
			targets[i] = int32(m.Offset + i/kernel.Vector)
		}
		return targets
	}
	targets := make([]int32, kernel.Blocks(m.Rows)*kernel.Blocks(m.Columns)*kernel.Block*kernel.Block)
	for i := range targets {
		targets[i] = -1
	}
	for i := range m.Rows * m.Columns {
		targets[kernel.BlockIndex(i/m.Columns, i%m.Columns, m.Columns)] = int32(m.Offset + i)
	}
	return targets
}
