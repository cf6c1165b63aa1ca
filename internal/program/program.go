// Package program lowers a rollout's Gorgonia graph to short instruction lists,
// and derives its reverse pass. Every back end and exporter starts from these.
package program

import (
	"slices"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

// Value names a matrix with one entry per feature and path. Zero means none.
type Value int32

// Op is the kind of an instruction. Its operands are called x, y and z.
type Op uint8

// The instruction set.
const (
	Dense  Op = iota // x·Weight + (Bias or y); every part is optional
	Map              // Fn(x, y, z) with constants A and B
	Route            // Routing applied to x, plus y if given
	Pair             // Pairing applied to x and y
	Mix              // Mix applied to x
	Noise            // this step's standard normals
	Load             // this step's row of Track
	Store            // writes x as this step's row of Track
	Outer            // adds xᵀy to the gradient of Weight
	RowSum           // adds x, summed over paths, to the gradient of Bias
)

// Track is a matrix outside the program with a row for each step.
type Track uint8

// The tracks. The reverse of a Load is a Store to the gradient of its track, and the other way round.
const (
	StepInputs Track = iota
	StepOutputs
	StepOutputGrads
	StepInputGrads
)

// Matrix is a parameter, at Offset in the weights, or a constant, at Offset in
// Program.Constants.
type Matrix struct {
	Rows, Columns, Offset int
	Constant              bool
}

// Instruction computes Out from In.
type Instruction struct {
	Op  Op
	Out Value
	In  [3]Value

	Fn           kernel.Fn
	A, B         float64
	Weight, Bias *Matrix
	Transposed   bool
	Routing      *graph.Routing
	Pairing      *graph.Pairing
	Mix          graph.Mix
	Track        Track
	// Copies, if above 1, is how many copies of each feature the operands have.
	Copies int
}

// Phase is one of a program's instruction lists.
type Phase int

// The phases, in the order in which they run. Step runs once per time step;
// whatever does not change from step to step is in Before.
const (
	Before Phase = iota
	Step
	After
	ReverseAfter
	ReverseStep
	ReverseBefore
	Phases
)

// State is a variable of the time loop. Before sets Variable to Start. Each Step
// reads it as Current and sets it to Next.
type State struct{ Variable, Start, Current, Next Value }

// Program is a lowered graph. [Program.Finish] makes it ready to run.
type Program struct {
	Widths    []int // by Value
	Code      [Phases][]Instruction
	Constants []float64
	States    []State

	Input, Output Value
	// StepOutputs is the number of columns that each step stores.
	StepOutputs int
	// The caller sets OutputGrad before the reverse phases, which set InputGrad.
	InputGrad, OutputGrad Value
}

func (p *Program) newValue(width int) Value {
	p.Widths = append(p.Widths, width)
	return Value(len(p.Widths) - 1)
}

func mapped(fn kernel.Fn, operands ...Value) Instruction {
	in := Instruction{Op: Map, Fn: fn}
	copy(in.In[:], operands)
	return in
}

func affine(a float64, x Value, b float64) Instruction {
	return Instruction{Op: Map, Fn: kernel.Affine, In: [3]Value{x}, A: a, B: b}
}

// zeros is a Dense without any of its parts.
var zeros = Instruction{Op: Dense}

// assign sets a variable to x, or to zero if there is no x.
func assign(variable, x Value) Instruction {
	in := zeros
	if x != 0 {
		in = affine(1, x, 0)
	}
	in.Out = variable
	return in
}

func (in Instruction) is(fn kernel.Fn) bool { return in.Op == Map && in.Fn == fn }

// Trained is the parameter whose gradient an Outer or a RowSum adds to.
func (in Instruction) Trained() *Matrix {
	if in.Op == Outer {
		return in.Weight
	}
	return in.Bias
}

// FromTanh reports whether a value is written by tanh alone, and so lies within ±1.
func (p *Program) FromTanh(v Value) bool {
	writers := slices.DeleteFunc(slices.Concat(p.Code[:]...), func(in Instruction) bool { return in.Out != v })
	return len(writers) == 1 && writers[0].is(kernel.Tanh)
}
