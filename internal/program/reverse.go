package program

import (
	"slices"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

// Wanted says which gradients a program computes. Input covers the steps' inputs too.
type Wanted struct{ Weights, Input bool }

type reversal struct {
	*Program
	want  Wanted
	phase Phase
	// varies marks the values that depend on something whose gradient is wanted.
	varies map[Value]bool
	grads  map[Value]Value
}

// addReverse fills the reverse phases from the forward ones.
func (p *Program) addReverse(want Wanted) {
	r := &reversal{Program: p, want: want, varies: map[Value]bool{p.Input: want.Input}}
	r.markVarying()
	p.OutputGrad = p.newValue(p.Widths[p.Output])

	r.grads = map[Value]Value{p.Output: p.OutputGrad}
	r.reverse(After, ReverseAfter)
	outer := r.grads
	carried := make([]Value, len(p.States))
	r.grads = map[Value]Value{}
	r.phase = ReverseStep
	for i, s := range p.States {
		carried[i] = p.newValue(p.Widths[s.Variable])
		r.set(ReverseAfter, assign(carried[i], outer[s.Variable]))
		r.add(s.Next, carried[i])
	}

	r.reverse(Step, ReverseStep)
	inner := r.grads
	// What Before computed is used by every step, so its gradient is a running sum.
	for _, v := range p.definedIn(Before) {
		if inner[v] != 0 {
			sum := p.newValue(p.Widths[v])
			r.set(ReverseAfter, assign(sum, outer[v]))
			r.set(ReverseStep, Instruction{Op: Map, Fn: kernel.Add, Out: sum, In: [3]Value{inner[v], sum}})
			outer[v] = sum
		}
	}
	for _, s := range p.States {
		if slices.Contains(carried, inner[s.Current]) { // it may be overwritten before it is read
			inner[s.Current] = r.emit(s.Current, affine(1, inner[s.Current], 0))
		}
	}
	r.grads, r.phase = outer, ReverseBefore
	for i, s := range p.States {
		r.set(ReverseStep, assign(carried[i], inner[s.Current]))
		r.add(s.Start, carried[i])
	}

	r.reverse(Before, ReverseBefore)
	if want.Input {
		p.InputGrad = p.newValue(p.Widths[p.Input])
		r.set(ReverseBefore, assign(p.InputGrad, r.grads[p.Input]))
	}
}

func (p *Program) definedIn(phase Phase) []Value {
	values := []Value{p.Input}
	for _, in := range p.Code[phase] {
		values = append(values, in.Out)
	}
	return values
}

func (r *reversal) trains(m *Matrix) bool { return r.want.Weights && m != nil && !m.Constant }

func (r *reversal) resultVaries(in Instruction) bool {
	operands := in.In[:]
	switch {
	case in.Op == Load:
		return r.want.Input
	case in.is(kernel.Step), in.Op == Mix && in.Mix.Kind == graph.Max:
		return false
	case in.is(kernel.Select):
		operands = operands[1:]
	}
	anyVaries := slices.ContainsFunc(operands, func(v Value) bool { return r.varies[v] })
	return anyVaries || r.trains(in.Weight) || r.trains(in.Bias)
}

func (r *reversal) markVarying() {
	for range len(r.States) + 2 { // enough passes for a dependence to reach every state
		for _, in := range slices.Concat(r.Code[:ReverseAfter]...) {
			if in.Out != 0 {
				r.varies[in.Out] = r.resultVaries(in)
			}
		}
		for _, s := range r.States {
			r.varies[s.Current] = r.varies[s.Start] || r.varies[s.Next]
			r.varies[s.Variable] = r.varies[s.Current]
		}
	}
}

func (r *reversal) set(phase Phase, in Instruction) { r.Code[phase] = append(r.Code[phase], in) }

// emit appends an instruction whose result has the width of like.
func (r *reversal) emit(like Value, in Instruction) Value {
	in.Out = r.newValue(r.Widths[like])
	r.set(r.phase, in)
	return in.Out
}

func (r *reversal) add(v, grad Value) {
	if !r.varies[v] {
		return
	}
	if earlier := r.grads[v]; earlier != 0 {
		grad = r.emit(v, mapped(kernel.Add, grad, earlier))
	}
	r.grads[v] = grad
}

func (r *reversal) reverse(forward, backward Phase) {
	r.phase = backward
	for _, in := range slices.Backward(r.Code[forward]) {
		dy := r.grads[in.Out]
		switch {
		case in.Op == Store:
			r.add(in.In[0], r.emit(in.In[0], Instruction{Op: Load, Track: StepOutputGrads}))
		case !r.varies[in.Out]:
		case in.Op == Load:
			if dy == 0 {
				dy = r.emit(in.Out, zeros)
			}
			r.set(r.phase, Instruction{Op: Store, In: [3]Value{dy}, Track: StepInputGrads})
		case dy != 0:
			r.rule(in, dy)
		}
	}
}

// rule passes the gradient dy of one instruction's result on to its operands.
func (r *reversal) rule(in Instruction, dy Value) {
	x := in.In[0]
	back := Instruction{Op: in.Op, In: [3]Value{dy}, Copies: in.Copies}
	switch in.Op {
	case Map:
		mapRules[in.Fn](pullback{r, in, x, in.In[1], in.In[2], dy})
		return
	case Dense:
		r.trainDense(in, dy)
		back.Weight = in.Weight
		back.Transposed = !in.Transposed
	case Route:
		back.Routing = in.Routing.Transposed()
	case Pair:
		r.reversePair(in, dy)
		return
	case Mix:
		back.Mix = in.Mix.Transposed()
	}
	if x != 0 {
		r.add(x, r.emit(x, back))
	}
}

func (r *reversal) trainDense(in Instruction, dy Value) {
	if r.trains(in.Bias) {
		r.set(r.phase, Instruction{Op: RowSum, In: [3]Value{dy}, Bias: in.Bias, Copies: in.Copies})
	}
	if r.trains(in.Weight) {
		pair := [3]Value{in.In[0], dy}
		if in.Transposed {
			pair = [3]Value{dy, in.In[0]}
		}
		r.set(r.phase, Instruction{Op: Outer, In: pair, Weight: in.Weight, Copies: in.Copies})
	}
}

func (r *reversal) reversePair(in Instruction, dy Value) {
	for side, pairing := range []*graph.Pairing{in.Pairing, in.Pairing.Swapped()} {
		if operand := in.In[side]; r.varies[operand] {
			back := Instruction{Op: Pair, In: [3]Value{dy, in.In[1-side]}, Copies: in.Copies}
			back.Pairing = pairing.Transposed()
			r.add(operand, r.emit(operand, back))
		}
	}
}
