package program

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

// Gorgonia's operation types are unexported, so they are recognised by the name of
// their type and by how they print. The engine's tests pin each of these.

func typeName(n *graph.Node) string {
	if n.Op() == nil {
		return ""
	}
	return reflect.Indirect(reflect.ValueOf(n.Op())).Type().Name()
}

func (l *lowering) translate(n *graph.Node) Value {
	operands := graph.Operands(n)
	text := fmt.Sprint(n.Op())
	first := func() Value { return l.value(operands[0]) }

	switch meaning := graph.Meaning(n).(type) {
	case *graph.Routing:
		return l.route(first(), meaning)
	case *graph.Pairing:
		pair := Instruction{Op: Pair, In: [3]Value{first(), l.value(operands[1])}, Pairing: meaning}
		return l.emit(len(meaning.Ends), pair)
	case graph.Regroup:
		return l.regroup(first(), meaning.Copies)
	case graph.Clamp:
		return l.same(clamp(first(), meaning.Low, meaning.High))
	case graph.Erf:
		return l.apply(kernel.Erf, first())
	case graph.Select:
		return l.apply(kernel.Select, first(), l.value(operands[1]), l.value(operands[2]))
	case graph.Broadcast:
		return l.broadcast(operands[0])
	case graph.Mix:
		if !l.mixing {
			panic(errors.New("only a loss may mix the paths of a row"))
		}
		return l.same(Instruction{Op: Mix, In: [3]Value{first()}, Mix: meaning})
	}

	var v Value
	switch kind := typeName(n); {
	case len(operands) == 0:
		text = fmt.Sprintf("%s (a parameter or constant that is not broadcast)", n.Name())
	case kind == "elemUnaryOp":
		v = l.unary(text, first())
	case kind == "elemBinOp":
		v = l.binary(strings.Fields(text)[0], operands[0], operands[1])
	case kind == "linAlgBinOp" && text == "A × B":
		weight, transposed := l.matrix(operands[1])
		v = l.emit(graph.Width(n), Instruction{
			Op:         Dense,
			In:         [3]Value{first()},
			Weight:     weight,
			Transposed: transposed,
		})
	case text == "Repeat0" && typeName(operands[0]) == "reshapeOp":
		v = l.broadcast(graph.Operands(operands[0])[0])
	case len(n.Shape()) == 0 || n.Shape()[0] != tracedLanes:
	case text == "Repeat1" && graph.Width(operands[0]) == 1:
		v = l.route(first(), graph.Summing(graph.Width(n), 1).Transposed())
	case text == "Σ[1]":
		v = l.route(first(), graph.Summing(graph.Width(operands[0]), 1))
	case text == "T[:...]", kind == "reshapeOp" && len(n.Shape()) <= 2:
		v = first()
	case kind == "sliceOp":
		var from, to, step int
		if _, err := fmt.Sscanf(text, "T[:, %d:%d:%d", &from, &to, &step); err == nil && step <= 1 {
			v = l.route(first(), graph.Placing(to-from, graph.Width(operands[0]), from).Transposed())
		}
	case text == "Concat(axis=1)":
		offset := 0
		for _, part := range operands {
			placed := l.route(l.value(part), graph.Placing(graph.Width(part), graph.Width(n), offset))
			offset += graph.Width(part)
			if v != 0 {
				placed = l.apply(kernel.Add, v, placed)
			}
			v = placed
		}
	}
	if v == 0 {
		panic(UnsupportedError{text})
	}
	return v
}

func (l *lowering) broadcast(row *graph.Node) Value {
	bias, _ := l.matrix(row)
	return l.emit(bias.Rows*bias.Columns, Instruction{Op: Dense, Bias: bias})
}

var direct = map[string]kernel.Fn{
	"tanh": kernel.Tanh, "sigmoid": kernel.Sigmoid, "exp": kernel.Exp, "ln": kernel.Log,
	"sqrt": kernel.Sqrt, "sin": kernel.Sin,
}

func (l *lowering) unary(name string, x Value) Value {
	if fn, ok := direct[name]; ok {
		return l.apply(fn, x)
	}
	positive := func() Value { return l.same(clamp(x, 0, math.Inf(1))) }
	switch name {
	case "neg":
		return l.same(affine(-1, x, 0))
	case "square":
		return l.apply(kernel.Mul, x, x)
	case "cube":
		return l.apply(kernel.Mul, l.unary("square", x), x)
	case "inv":
		return l.apply(kernel.Div, l.same(affine(0, x, 1)), x)
	case "cos":
		return l.apply(kernel.Sin, l.same(affine(1, x, math.Pi/2)))
	case "abs":
		return l.apply(kernel.Add, l.same(affine(2, positive(), 0)), l.unary("neg", x))
	case "softplus":
		small := l.apply(kernel.Exp, l.unary("neg", l.unary("abs", x)))
		return l.apply(kernel.Add, positive(), l.apply(kernel.Log, l.same(affine(1, small, 1))))
	}
	return 0
}

func scalar(n *graph.Node) (float64, bool) {
	if len(n.Shape()) > 0 || n.Value() == nil {
		return 0, false
	}
	return graph.Numbers(n.Value())[0], true
}

func (l *lowering) binary(symbol string, left, right *graph.Node) Value {
	if k, ok := scalar(right); ok {
		x := l.value(left)
		switch symbol {
		case "+":
			return l.same(affine(1, x, k))
		case "-":
			return l.same(affine(1, x, -k))
		case "⊙":
			return l.same(affine(k, x, 0))
		case "÷":
			return l.same(affine(1/k, x, 0))
		case ">=":
			return l.apply(kernel.Step, l.same(affine(1, x, -k)))
		case "^":
			return l.unary(map[float64]string{-1: "inv", 0.5: "sqrt", 2: "square", 3: "cube"}[k], x)
		}
		return 0
	}
	if k, ok := scalar(left); ok {
		switch symbol {
		case "+", "⊙":
			return l.binary(symbol, right, left)
		case "-":
			return l.same(affine(-1, l.value(right), k))
		case "÷":
			return l.same(affine(k, l.unary("inv", l.value(right)), 0))
		}
		return 0
	}
	x := l.value(left)
	y := l.value(right)
	switch symbol {
	case "+":
		return l.apply(kernel.Add, x, y)
	case "-":
		return l.apply(kernel.Add, x, l.unary("neg", y))
	case "⊙":
		return l.apply(kernel.Mul, x, y)
	case "÷":
		return l.apply(kernel.Div, x, y)
	}
	return 0
}
