package program

import (
	"math"

	"github.com/nsde/nsde/internal/kernel"
)

// pullback is a Map instruction whose result has the gradient dy.
type pullback struct {
	*reversal
	Instruction
	x, y, z, dy Value
}

// like emits an instruction whose result is as wide as the Map's.
func (p pullback) like(in Instruction) Value { return p.emit(p.Out, in) }

// to adds an instruction's result to the gradient of an operand.
func (p pullback) to(operand Value, grad Instruction) { p.add(operand, p.like(grad)) }

// mapRules passes the gradient of each function on to its operands. Lowering refuses a function that has no rule.
var mapRules = map[kernel.Fn]func(p pullback){
	kernel.Step:    func(pullback) {},
	kernel.Affine:  func(p pullback) { p.to(p.x, affine(p.A, p.dy, 0)) },
	kernel.Tanh:    func(p pullback) { p.to(p.x, mapped(kernel.TanhGrad, p.Out, p.dy)) },
	kernel.Sigmoid: func(p pullback) { p.to(p.x, mapped(kernel.SigmoidGrad, p.Out, p.dy)) },
	kernel.SiLU:    func(p pullback) { p.to(p.x, mapped(kernel.SiLUGrad, p.x, p.dy)) },
	kernel.Exp:     func(p pullback) { p.to(p.x, mapped(kernel.Mul, p.Out, p.dy)) },
	kernel.Log:     func(p pullback) { p.to(p.x, mapped(kernel.Div, p.dy, p.x)) },
	kernel.Sqrt:    func(p pullback) { p.to(p.x, affine(0.5, p.like(mapped(kernel.Div, p.dy, p.Out)), 0)) },
	kernel.Add: func(p pullback) {
		p.add(p.x, p.dy)
		p.add(p.y, p.dy)
	},
	kernel.Mul: func(p pullback) {
		p.to(p.x, mapped(kernel.Mul, p.dy, p.y))
		p.to(p.y, mapped(kernel.Mul, p.dy, p.x))
	},
	kernel.Div: func(p pullback) {
		ratio := p.like(mapped(kernel.Div, p.dy, p.y))
		p.add(p.x, ratio)
		p.to(p.y, affine(-1, p.like(mapped(kernel.Mul, ratio, p.Out)), 0))
	},
	kernel.Clamp: func(p pullback) {
		grad := mapped(kernel.ClampGrad, p.x, p.dy)
		grad.A, grad.B = p.A, p.B
		p.to(p.x, grad)
	},
	kernel.Sin: func(p pullback) {
		cosine := p.like(mapped(kernel.Sin, p.like(affine(1, p.x, math.Pi/2))))
		p.to(p.x, mapped(kernel.Mul, cosine, p.dy))
	},
	kernel.Erf: func(p pullback) {
		square := p.like(mapped(kernel.Mul, p.x, p.x))
		slope := p.like(mapped(kernel.Exp, p.like(affine(-1, square, math.Log(2/math.SqrtPi)))))
		p.to(p.x, mapped(kernel.Mul, slope, p.dy))
	},
	kernel.Select: func(p pullback) {
		zero := p.like(zeros)
		p.to(p.y, mapped(kernel.Select, p.x, p.dy, zero))
		p.to(p.z, mapped(kernel.Select, p.x, zero, p.dy))
	},
}
