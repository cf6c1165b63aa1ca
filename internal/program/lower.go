package program

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

// UnsupportedError names an operation that has no instruction.
type UnsupportedError struct{ Operation string }

func (e UnsupportedError) Error() string {
	return fmt.Sprintf("the operation %s is not one that the fast engine runs", e.Operation)
}

var errEscaped = errors.New("a value of a step is used after the loop; make it part of the state")

// tracedLanes is the number of rows in a traced graph. Any count above 1 would do.
const tracedLanes = 3

type lowering struct {
	*Program
	parameters map[*graph.Node]graph.Parameter
	values     map[*graph.Node]Value
	phases     map[Value]Phase
	made       map[Value]Instruction
	copies     map[Value]int
	repeats    map[[2]int]Value
	mixing     bool
	graph      *graph.Graph
	// What the scan has left to lower, once the parameters are known.
	starts, nexts []*graph.Node
	stored        *graph.Node
}

// Lower traces the body of a rollout and lowers it.
func Lower(layout *graph.Layout, r graph.Rollout) (*Program, error) {
	l := newLowering(layout)
	l.graph.Drive(func(s graph.Scan) []*graph.Node { return l.scan(s, r.StepInputs) })
	return l.lower(r.Inputs, r.Body)
}

// LowerAcrossPaths is [Lower] for a function that may mix the paths of a row, as a loss does.
// It has no loop and no parameters.
func LowerAcrossPaths(inputs int, body func(*graph.Graph, *graph.Node) *graph.Node) (*Program, error) {
	var layout graph.Layout
	l := newLowering(&layout)
	l.mixing = true
	p, err := l.lower(inputs, body)
	if len(layout.Parameters) > 0 {
		const advice = "declare it in the body, and pass its value on as an output"
		return nil, fmt.Errorf("a loss cannot have the parameter %s; %s", layout.Parameters[0].Name, advice)
	}
	return p, err
}

func newLowering(layout *graph.Layout) *lowering {
	g := graph.New(tensor.Float64, tracedLanes, 1, layout)
	g.TraceOnce()
	return &lowering{
		Program: &Program{Widths: []int{0}},
		graph:   g,
		copies:  map[Value]int{},
		repeats: map[[2]int]Value{},
		values:  map[*graph.Node]Value{},
		phases:  map[Value]Phase{},
		made:    map[Value]Instruction{},
	}
}

func (l *lowering) lower(inputs int, body func(*graph.Graph, *graph.Node) *graph.Node) (*Program, error) {
	return l.Program, graph.Try(func() {
		l.Input = l.newValue(inputs)
		output := body(l.graph, l.placeholder(l.Input, Before))
		l.parameters = l.graph.Parameters()
		for i := range l.States {
			l.States[i].Start = l.value(l.starts[i])
			l.States[i].Next = l.value(l.nexts[i])
		}
		if l.stored != nil {
			store := Instruction{Op: Store, In: [3]Value{l.value(l.stored)}, Track: StepOutputs}
			l.Code[Step] = append(l.Code[Step], store)
		}
		l.Output = l.value(output)
		if l.phases[l.Output] == Step {
			panic(errEscaped)
		}
	})
}

func (l *lowering) placeholder(v Value, phase Phase) *graph.Node {
	n := l.graph.Placeholder(l.Widths[v])
	l.values[n] = v
	l.phases[v] = phase
	return n
}

// eachStep is a value that an instruction without operands gives anew in each step, or nil if it has no columns.
func (l *lowering) eachStep(in Instruction, width int) *graph.Node {
	if width == 0 {
		return nil
	}
	in.Out = l.newValue(width)
	l.Code[Step] = append(l.Code[Step], in)
	return l.placeholder(in.Out, Step)
}

// scan traces the step once.
func (l *lowering) scan(s graph.Scan, inputs int) (last []*graph.Node) {
	var current []*graph.Node
	for _, start := range s.Start {
		state := State{Variable: l.newValue(graph.Width(start)), Current: l.newValue(graph.Width(start))}
		l.States = append(l.States, state)
		current = append(current, l.placeholder(state.Current, Step))
		last = append(last, l.placeholder(state.Variable, After))
	}
	noise := l.eachStep(Instruction{Op: Noise}, s.Noise)
	input := l.eachStep(Instruction{Op: Load, Track: StepInputs}, inputs)
	l.starts = s.Start
	l.nexts, l.stored = s.Step(current, noise, input)
	if l.stored != nil {
		l.StepOutputs = graph.Width(l.stored)
	}
	return last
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
	if in.Op == Map && mapRules[in.Fn] == nil {
		panic(fmt.Errorf("the function %v has no reverse rule", in.Fn))
	}
	l.alignCopies(&in)
	in.Out = l.newValue(width * in.Copies)
	l.copies[in.Out] = in.Copies
	phase := max(l.phases[in.In[0]], l.phases[in.In[1]], l.phases[in.In[2]])
	if phase == After && slices.ContainsFunc(in.In[:], func(v Value) bool { return l.phases[v] == Step }) {
		panic(errEscaped)
	}
	l.Code[phase] = append(l.Code[phase], in)
	l.phases[in.Out], l.made[in.Out] = phase, in
	return in.Out
}

func clamp(x Value, low, high float64) Instruction {
	return Instruction{
		Op: Map,
		Fn: kernel.Clamp,
		In: [3]Value{x},
		A:  max(low, -math.MaxFloat32),
		B:  min(high, math.MaxFloat32),
	}
}

func (l *lowering) same(in Instruction) Value { return l.emit(l.width(in.In[0]), in) }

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
