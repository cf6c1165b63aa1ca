package program

import (
	"math"
	"slices"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

// Wanted says which gradients a program computes.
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
	r.grads, r.phase = map[Value]Value{}, ReverseStep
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

func (r *reversal) markVarying() {
	for range len(r.States) + 2 { // enough passes for a dependence to reach every state
		for _, in := range slices.Concat(r.Code[:ReverseAfter]...) {
			constant := in.is(kernel.Step) || in.Op == Mix && in.Mix.Kind == graph.Max
			r.varies[in.Out] = !constant && (r.trains(in.Weight) || r.trains(in.Bias) || r.varies[in.In[0]] || r.varies[in.In[1]])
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
		if dy := r.grads[in.Out]; dy != 0 && r.varies[in.Out] {
			r.rule(in, dy)
		}
	}
}

// rule passes the gradient dy of one instruction's result on to its operands.
func (r *reversal) rule(in Instruction, dy Value) {
	x, y, out := in.In[0], in.In[1], in.Out
	to := func(v Value, grad Instruction) { r.add(v, r.emit(v, grad)) }
	like := func(in Instruction) Value { return r.emit(out, in) }

	switch in.Op {
	case Dense:
		if r.trains(in.Bias) {
			r.set(r.phase, Instruction{Op: RowSum, In: [3]Value{dy}, Bias: in.Bias})
		}
		if r.trains(in.Weight) {
			pair := [3]Value{x, dy}
			if in.Transposed {
				pair = [3]Value{dy, x}
			}
			r.set(r.phase, Instruction{Op: Outer, In: pair, Weight: in.Weight})
		}
		if x != 0 {
			to(x, Instruction{Op: Dense, In: [3]Value{dy}, Weight: in.Weight, Transposed: !in.Transposed})
		}
		return
	case Route:
		to(x, Instruction{Op: Route, In: [3]Value{dy}, Routing: in.Routing.Transposed()})
		return
	case Mix:
		to(x, Instruction{Op: Mix, In: [3]Value{dy}, Mix: in.Mix.Transposed()})
		return
	}

	switch in.Fn {
	case kernel.Affine:
		to(x, affine(in.A, dy, 0))
	case kernel.Add:
		r.add(x, dy)
		r.add(y, dy)
	case kernel.Mul:
		to(x, mapped(kernel.Mul, dy, y))
		to(y, mapped(kernel.Mul, dy, x))
	case kernel.Div:
		ratio := like(mapped(kernel.Div, dy, y))
		r.add(x, ratio)
		to(y, affine(-1, like(mapped(kernel.Mul, ratio, out)), 0))
	case kernel.Clamp:
		to(x, Instruction{Op: Map, Fn: kernel.ClampGrad, In: [3]Value{x, dy}, A: in.A, B: in.B})
	case kernel.Tanh:
		to(x, mapped(kernel.TanhGrad, out, dy))
	case kernel.Sigmoid:
		to(x, mapped(kernel.SigmoidGrad, out, dy))
	case kernel.SiLU:
		to(x, mapped(kernel.SiLUGrad, x, dy))
	case kernel.Exp:
		to(x, mapped(kernel.Mul, out, dy))
	case kernel.Log:
		to(x, mapped(kernel.Div, dy, x))
	case kernel.Sqrt:
		to(x, affine(0.5, like(mapped(kernel.Div, dy, out)), 0))
	case kernel.Sin:
		to(x, mapped(kernel.Mul, like(mapped(kernel.Sin, like(affine(1, x, math.Pi/2)))), dy))
	case kernel.Erf:
		exponent := like(affine(-1, like(mapped(kernel.Mul, x, x)), math.Log(2/math.SqrtPi)))
		to(x, mapped(kernel.Mul, like(mapped(kernel.Exp, exponent)), dy))
	}
}
