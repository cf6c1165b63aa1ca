package program

import (
	"slices"

	"github.com/nsde/nsde/internal/kernel"
)

// Finish returns a copy that is ready to run: with the reverse pass for the wanted
// gradients, with the loop's assignments spelled out, pruned and fused.
func (p *Program) Finish(want Wanted) *Program {
	f := *p
	f.Widths = slices.Clone(p.Widths)
	for phase := range f.Code {
		f.Code[phase] = slices.Clone(p.Code[phase])
	}
	if want != (Wanted{}) {
		f.addReverse(want)
	}
	for f.prune(f.stateValues()...) {
	}
	for _, s := range f.States {
		f.readState(s)
	}
	for _, s := range f.States {
		f.Code[Before] = append(f.Code[Before], assign(s.Variable, s.Start))
		f.Code[Step] = append(f.Code[Step], assign(s.Variable, s.Next))
	}
	for f.prune() {
	}
	for phase := range Phases {
		f.fuse(phase)
	}
	return &f
}

func (p *Program) stateValues() (values []Value) {
	for _, s := range p.States {
		values = append(values, s.Start, s.Next)
	}
	return values
}

// readState lets a step read a variable in place, unless the value must outlive the step's assignments.
func (p *Program) readState(s State) {
	if slices.Contains(p.stateValues(), s.Current) || p.reads(ReverseStep, s.Current) {
		p.Code[Step] = slices.Insert(p.Code[Step], 0, assign(s.Current, s.Variable))
		return
	}
	for i := range p.Code[Step] {
		for j, v := range p.Code[Step][i].In {
			if v == s.Current {
				p.Code[Step][i].In[j] = s.Variable
			}
		}
	}
}

func (p *Program) reads(phase Phase, v Value) bool {
	return slices.ContainsFunc(p.Code[phase], func(in Instruction) bool { return slices.Contains(in.In[:], v) })
}

// uses counts the readers of each value, the program's caller among them.
func (p *Program) uses() []int {
	uses := make([]int, len(p.Widths))
	for _, v := range []Value{p.Output, p.InputGrad} {
		uses[v]++
	}
	for _, s := range p.States {
		uses[s.Variable]++
	}
	for _, in := range slices.Concat(p.Code[:]...) {
		for _, v := range in.In {
			uses[v]++
		}
	}
	return uses
}

// prune drops instructions whose result is neither read nor kept, and reports whether it did.
func (p *Program) prune(kept ...Value) (dropped bool) {
	uses := p.uses()
	for _, v := range kept {
		uses[v]++
	}
	for phase, code := range p.Code {
		p.Code[phase] = slices.DeleteFunc(code, func(in Instruction) bool { return uses[in.Out] == 0 })
		dropped = dropped || len(p.Code[phase]) < len(code)
	}
	return dropped
}

// fuse merges each instruction that has a single reader into that reader, where
// one kernel does both.
func (p *Program) fuse(phase Phase) {
	uses := p.uses()
	code := p.Code[phase]
	for i := 0; i < len(code); i++ {
		for operand, v := range code[i].In[:2] {
			j := slices.IndexFunc(code[:i], func(in Instruction) bool { return in.Out == v })
			if v == 0 || uses[v] != 1 || j < 0 {
				continue
			}
			overwritten := slices.ContainsFunc(code[j+1:i], func(in Instruction) bool {
				return in.Out != 0 && slices.Contains(code[j].In[:], in.Out)
			})
			if merged, ok := merge(code[j], code[i], code[i].In[1-operand]); ok && !overwritten {
				code[i] = merged
				code = slices.Delete(code, j, j+1)
				i -= 2 // the merged instruction may merge again
				break
			}
		}
	}
	p.Code[phase] = code
}

// merge combines first with second, whose other operand is given.
func merge(first, second Instruction, other Value) (Instruction, bool) {
	first.Out = second.Out
	if first.Op != Map && (first.In[0] == first.Out || first.Op == Pair && first.In[1] == first.Out) {
		return first, false // only Map works in place
	}
	switch {
	case second.is(kernel.Affine) && second.A == 1 && second.B == 0:
		return first, first.Op != Noise
	case first.is(kernel.Affine) && second.is(kernel.Affine):
		first.A = second.A * first.A
		first.B = second.A*first.B + second.B
	case !second.is(kernel.Add):
		return first, false
	case first.is(kernel.Mul):
		first.Fn, first.In[2] = kernel.MulAdd, other
	case first.is(kernel.Affine) && first.B == 0:
		first.Fn, first.In[1] = kernel.AddScaled, other
	case (first.Op == Dense || first.Op == Route) && first.Bias == nil && first.In[1] == 0:
		first.In[1] = other
	default:
		return first, false
	}
	return first, true
}
