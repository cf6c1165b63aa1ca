package export

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// maxBytes keeps an export within what protobuf can hold.
const maxBytes = 1 << 30

// translation prints one member's instructions as ONNX nodes, with the loop unrolled. A
// value has the shape [rows, paths, features], or whatever broadcasts to that.
type translation struct {
	*builder
	*program.Program
	weights []float32
	key     uint64
	ids     []uint32

	names    map[program.Value]string
	matrices map[matrixUse]string
}

type matrixUse struct {
	program.Matrix
	flat bool
}

// rollout adds a compiled rollout, and returns its output.
func (b *builder) rollout(c *engine.Compiled, input string, weights []float32, turns int, key uint64, ids []uint32) (string, error) {
	if c.Unsupported != nil {
		return "", fmt.Errorf("cannot export: %w", c.Unsupported)
	}
	p := c.Body.Finish(program.Wanted{})
	t := &translation{b, p, weights, key, ids, map[program.Value]string{p.Input: input}, map[matrixUse]string{}}
	t.phase(program.Before, 0)
	for step := range turns {
		if t.phase(program.Step, step); len(b.nodes)+len(b.rest) > maxBytes {
			return "", errors.New("the export would be larger than the limit of 1 GB")
		}
	}
	t.phase(program.After, 0)
	// An output that does not depend on the input still needs its rows.
	shape := b.op("Shape", b.columns(input, 0, 1))
	return b.op("Expand", t.names[p.Output], shape), nil
}

func (t *translation) matrix(m *program.Matrix, flat bool) string {
	use, size := matrixUse{*m, flat}, m.Rows*m.Columns
	if t.matrices[use] == "" {
		values, shape := t.weights, []int{m.Rows, m.Columns}
		if m.Constant {
			values = graph.Convert[float32](t.Constants)
		}
		if flat {
			shape = []int{size}
		}
		t.matrices[use] = t.floats(values[m.Offset:][:size], shape...)
	}
	return t.matrices[use]
}

func (t *translation) phase(phase program.Phase, step int) {
	for _, in := range t.Code[phase] {
		x, y, width := t.names[in.In[0]], t.names[in.In[1]], t.Widths[in.Out]
		var terms []string
		switch in.Op {
		case program.Map:
			terms, y = []string{t.mapped(in, x, y, t.names[in.In[2]])}, ""
		case program.Noise:
			terms = []string{t.floats(engine.StepNoise[float32](t.key, t.ids, step, width), len(t.ids), width)}
		case program.Route:
			terms = []string{t.route(x, in.Routing)}
		case program.Dense:
			if in.Weight != nil {
				w := t.matrix(in.Weight, false)
				if in.Transposed {
					w = t.op("Transpose", w)
				}
				terms = append(terms, t.op("MatMul", x, w))
			}
			if in.Bias != nil {
				terms = append(terms, t.matrix(in.Bias, true))
			}
		}
		if t.names[in.Out] = terms[0]; y != "" || len(terms) > 1 {
			t.names[in.Out] = t.op("Add", terms[0], slices.Concat(terms, []string{y})[1])
		}
	}
}

func (t *translation) route(x string, r *graph.Routing) string {
	picks, present, widest := make([]int64, len(r.Ends)), make([]float32, len(r.Ends)), 0
	for c := range r.Ends {
		for _, source := range r.Of(c) {
			picks[c], present[c] = int64(source), 1
		}
		widest = max(widest, len(r.Of(c)))
	}
	if widest <= 1 {
		picked := t.with(integer("axis", -1), "Gather", x, t.indices(picks...))
		if slices.Contains(present, 0) {
			return t.op("Mul", picked, t.floats(present, len(present)))
		}
		return picked
	}
	sums := make([]float32, r.Inputs*len(r.Ends))
	for c := range r.Ends {
		for _, source := range r.Of(c) {
			sums[int(source)*len(r.Ends)+c]++
		}
	}
	return t.op("MatMul", x, t.floats(sums, r.Inputs, len(r.Ends)))
}

var operators = map[kernel.Fn]string{
	kernel.Tanh: "Tanh", kernel.Sigmoid: "Sigmoid", kernel.Exp: "Exp", kernel.Log: "Log", kernel.Sqrt: "Sqrt", kernel.Erf: "Erf", kernel.Sin: "Sin",
	kernel.Add: "Add", kernel.Mul: "Mul", kernel.Div: "Div",
}

func (t *translation) mapped(in program.Instruction, x, y, z string) string {
	switch in.Fn {
	case kernel.Affine:
		if in.A == 1 && in.B == 0 {
			return x
		}
		return t.op("Add", t.op("Mul", x, t.scalar(in.A)), t.scalar(in.B))
	case kernel.AddScaled:
		return t.op("Add", t.op("Mul", x, t.scalar(in.A)), y)
	case kernel.MulAdd:
		return t.op("Add", t.op("Mul", x, y), z)
	case kernel.SiLU:
		return t.op("Mul", x, t.op("Sigmoid", x))
	case kernel.Clamp:
		return t.op("Clip", x, t.scalar(in.A), t.scalar(in.B))
	case kernel.Step:
		return t.with(integer("to", typeFloat), "Cast", t.op("GreaterOrEqual", x, t.scalar(0)))
	}
	return t.op(operators[in.Fn], []string{x, y}[:in.Fn.Arity()]...)
}
