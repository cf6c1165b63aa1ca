package engine

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// instruction is a program's instruction with its memory resolved.
type instruction[T kernel.Float] struct {
	program.Instruction
	// These count the features of the result and of the operands, each of which has copies copies.
	outRows, xRows, yRows, copies int
	a, b                          T
	// sums is where Outer and RowSum add, in a chunk's partial sums.
	sums int
	// packed is the weight of a Dense in the loop, if the kernels would rather have it so.
	packed    *kernel.Packed[T]
	afterTanh bool
}

// strides are how far apart the weights of a Dense lie, from output to output and from input to input.
func (in *instruction[T]) strides() (perOut, perIn int) {
	if in.Transposed {
		return in.xRows, 1
	}
	return 1, in.outRows
}

// plan is a finished program, laid out for tiles.
type plan[T kernel.Float] struct {
	*program.Program
	*program.Storage
	code      [program.Phases][]instruction[T]
	constants []T
	reverses  bool
	// started and returned cross between a tile and its row tile: see [program.Program.Borders].
	started, returned []program.Value
	// targets gives the weight that each partial sum belongs to, or −1 for padding.
	targets []int32
	// packing lists the instructions with a packed weight, and widest is the most inputs among them.
	packing    []instruction[T]
	widest     int
	mostCopies int
}

func (p *plan[T]) matrix(m *program.Matrix, weights []T) []T {
	switch {
	case m == nil:
		return nil
	case m.Constant:
		weights = p.constants
	}
	return weights[m.Offset:][:m.Rows*m.Columns]
}

func newPlan[T kernel.Float](lowered *program.Program, want program.Wanted, kernels *kernel.Set[T]) *plan[T] {
	finished := lowered.Finish(want)
	p := &plan[T]{
		Program:    finished,
		Storage:    finished.Storage(),
		constants:  graph.Convert[T](finished.Constants),
		mostCopies: 1,
		reverses:   want != program.Wanted{},
	}
	p.started, p.returned = finished.Borders()
	type sumKey struct {
		op     program.Op
		offset int
	}
	sums := map[sumKey]int{}
	for phase := range program.Phases {
		for _, in := range finished.Code[phase] {
			copies := max(1, in.Copies)
			p.mostCopies = max(p.mostCopies, copies)
			rows := func(v program.Value) int { return p.Slots[v].Rows / copies }
			resolved := instruction[T]{
				Instruction: in, a: T(in.A), b: T(in.B),
				outRows: rows(in.Out), xRows: rows(in.In[0]), yRows: rows(in.In[1]), copies: copies,
				afterTanh: in.Op == program.Dense && phase == program.Step && finished.FromTanh(in.In[0]),
			}
			if in.Op == program.Outer || in.Op == program.RowSum {
				key := sumKey{in.Op, in.Trained().Offset}
				if _, ok := sums[key]; !ok {
					sums[key] = len(p.targets)
					p.targets = append(p.targets, sumTargets(in)...)
				}
				resolved.sums = sums[key]
			}
			looped := phase == program.Step || phase == program.ReverseStep
			if looped && in.Op == program.Dense && copies == 1 &&
				kernels.Pairs(resolved.outRows, resolved.xRows, resolved.afterTanh) {
				resolved.packed = new(kernel.Packed[T])
				p.packing = append(p.packing, resolved)
				p.widest = max(p.widest, resolved.xRows)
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
