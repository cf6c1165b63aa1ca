package program

import (
	"errors"
	"fmt"
	"math"

	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

// UnsupportedError names an operation that has no instruction.
type UnsupportedError struct{ Operation string }

func (e UnsupportedError) Error() string {
	return fmt.Sprintf("the operation %s is not one that the fast engine runs", e.Operation)
}

// tracedLanes is the number of rows in a traced graph. Any count above 1 would do.
const tracedLanes = 3

type lowering struct {
	*Program
	parameters map[*graph.Node]graph.Parameter
	values     map[*graph.Node]Value
	phases     map[Value]Phase
	made       map[Value]Instruction
	mixing     bool
}

// Lower traces body and lowers it. Only a loss may mix paths.
func Lower(layout *graph.Layout, inputs int, body func(*graph.Graph, *graph.Node) *graph.Node, isLoss bool) (*Program, error) {
	l := &lowering{
		Program: &Program{Widths: []int{0}}, mixing: isLoss,
		values: map[*graph.Node]Value{}, phases: map[Value]Phase{}, made: map[Value]Instruction{},
	}
	g := graph.New(tensor.Float64, tracedLanes, 1, layout)
	placeholder := func(v Value, phase Phase) *graph.Node {
		n := g.Placeholder(l.Widths[v])
		l.values[n], l.phases[v] = v, phase
		return n
	}

	var starts, nexts []*graph.Node
	g.Loop = func(start []*graph.Node, noiseWidth int, step graph.Step) (final []*graph.Node) {
		if starts != nil {
			panic(errors.New("a rollout has only one loop"))
		}
		var current []*graph.Node
		for _, s := range start {
			state := State{Variable: l.newValue(graph.Width(s)), Current: l.newValue(graph.Width(s))}
			l.States = append(l.States, state)
			current, final = append(current, placeholder(state.Current, Step)), append(final, placeholder(state.Variable, After))
		}
		var noise *graph.Node
		if noiseWidth > 0 {
			v := l.newValue(noiseWidth)
			noise, l.Code[Step] = placeholder(v, Step), []Instruction{{Op: Noise, Out: v}}
		}
		starts, nexts = start, step(current, noise)
		for i, s := range start {
			if len(nexts) != len(start) || graph.Width(nexts[i]) != graph.Width(s) {
				panic(errors.New("a step must keep the shape of its state"))
			}
		}
		return final
	}

	return l.Program, graph.Try(func() {
		l.Input = l.newValue(inputs)
		output := body(g, placeholder(l.Input, Before))
		l.parameters = g.Parameters()
		for i := range l.States {
			l.States[i].Start, l.States[i].Next = l.value(starts[i]), l.value(nexts[i])
		}
		l.Output = l.value(output)
	})
}

// emit puts an instruction in the earliest phase that has its operands, and
// merges it with the one before where one instruction does the work of both.
func (l *lowering) emit(width int, in Instruction) Value {
	x, y := l.made[in.In[0]], l.made[in.In[1]]
	switch {
	case in.is(kernel.Affine) && x.is(kernel.Affine):
		in = affine(in.A*x.A, x.In[0], in.A*x.B+in.B)
	case in.is(kernel.Add) && x.Weight != nil && x.Bias == nil && y.Bias != nil && y.Weight == nil:
		in, in.Bias = x, y.Bias
	case in.is(kernel.Mul) && y.is(kernel.Sigmoid) && y.In[0] == in.In[0]:
		in = mapped(kernel.SiLU, in.In[0])
	case in.is(kernel.Mul) && y.is(kernel.Step) && y.In[0] == in.In[0]:
		in = clamp(in.In[0], 0, math.MaxFloat32)
	}
	if in.is(kernel.Affine) && in.A == 1 && in.B == 0 {
		return in.In[0]
	}
	in.Out = l.newValue(width)
	phase := max(l.phases[in.In[0]], l.phases[in.In[1]], l.phases[in.In[2]])
	l.Code[phase] = append(l.Code[phase], in)
	l.phases[in.Out], l.made[in.Out] = phase, in
	return in.Out
}

func clamp(x Value, low, high float64) Instruction {
	return Instruction{Op: Map, Fn: kernel.Clamp, In: [3]Value{x}, A: max(low, -math.MaxFloat32), B: min(high, math.MaxFloat32)}
}

func (l *lowering) same(in Instruction) Value { return l.emit(l.Widths[in.In[0]], in) }

func (l *lowering) apply(fn kernel.Fn, operands ...Value) Value {
	return l.same(mapped(fn, operands...))
}

func (l *lowering) route(x Value, r *graph.Routing) Value {
	return l.emit(len(r.Ends), Instruction{Op: Route, In: [3]Value{x}, Routing: r})
}

func (l *lowering) value(n *graph.Node) Value {
	if l.values[n] == 0 {
		l.values[n] = l.translate(n)
	}
	return l.values[n]
}

// matrix resolves a parameter or a constant, possibly transposed.
func (l *lowering) matrix(n *graph.Node) (m *Matrix, transposed bool) {
	if p, ok := l.parameters[n]; ok {
		return &Matrix{Rows: p.Rows, Columns: p.Columns, Offset: p.Offset}, false
	}
	operands := graph.Operands(n)
	if graph.Meaning(n) == (graph.Transpose{}) || typeName(n) == "transposeOp" {
		m, transposed = l.matrix(operands[0])
		return m, !transposed
	}
	if len(operands) > 0 || n.Value() == nil {
		panic(UnsupportedError{fmt.Sprintf("%v (applied to a weight, or with a value as the weight)", n.Op())})
	}
	numbers := graph.Numbers(n.Value())
	m = &Matrix{Rows: len(numbers) / graph.Width(n), Columns: graph.Width(n), Offset: len(l.Constants), Constant: true}
	l.Constants = append(l.Constants, numbers...)
	return m, false
}
