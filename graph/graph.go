// Package graph builds the Gorgonia graphs that nsde runs.
//
// A value is a matrix with one row per noise path and one column per feature.
// Use Gorgonia's own operations on values, or the methods of [Graph], which
// broadcast single columns and need no error check: [Try] turns their panics
// into errors.
package graph

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Node is a node of a Gorgonia graph.
type Node = gorgonia.Node

// Rollout is a computation with at most one time loop.
type Rollout struct {
	// Inputs is the number of input columns, and StepInputs that of the columns that each step of the loop reads.
	Inputs, StepInputs int
	// Body maps the input to the output of each path. It may call [Graph.Scan] once.
	Body func(g *Graph, input *Node) *Node
	// Loss maps the output to one column, whose mean is minimised. It is optional,
	// has no parameters, and is the only place where paths of a row may interact.
	Loss func(g *Graph, output *Node) *Node
}

// Graph is a Gorgonia graph under construction.
type Graph struct {
	// Expr is the underlying graph.
	Expr *gorgonia.ExprGraph

	dtype              tensor.Dtype
	lanes, paths       int
	layout             *Layout
	parameters         map[string]*Node
	names              int
	driver             Driver
	phase              scanPhase
	tracesOnce, inEach bool
}

// New starts a graph whose values have the given number of rows (lanes), in runs
// of paths that belong to one data row. It records its parameters in layout.
func New(dtype tensor.Dtype, lanes, paths int, layout *Layout) *Graph {
	return &Graph{
		Expr:       gorgonia.NewGraph(),
		dtype:      dtype,
		lanes:      lanes,
		paths:      paths,
		layout:     layout,
		parameters: map[string]*Node{},
	}
}

// Try runs build and returns its panic, if any, as an error.
func Try(build func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("building the graph: %w", cause)
		default:
			err = fmt.Errorf("building the graph: %v", cause)
		}
	}()
	build()
	return nil
}

// Width is the number of columns of a value.
func Width(x *Node) int {
	if shape := x.Shape(); len(shape) == 2 {
		return shape[1]
	}
	return 1
}

// matrix gives every input a name of its own, as Gorgonia merges look-alikes.
func (g *Graph) matrix(kind string, rows, columns int, options ...gorgonia.NodeConsOpt) *Node {
	g.names++
	named := []gorgonia.NodeConsOpt{
		gorgonia.WithShape(rows, columns), gorgonia.WithName(fmt.Sprint(kind, "#", g.names)),
	}
	return gorgonia.NewMatrix(g.Expr, g.dtype, append(named, options...)...)
}

// Placeholder is a value that the engine fills in.
func (g *Graph) Placeholder(width int) *Node { return g.matrix("input", g.lanes, width) }

// Parameter returns the trainable matrix of that name, declaring it on first use.
func (g *Graph) Parameter(name string, rows, columns int, init Init) *Node {
	g.layout.declare(name, rows, columns, init)
	if g.parameters[name] == nil {
		g.parameters[name] = g.matrix(name, rows, columns)
	}
	return g.parameters[name]
}

// Parameters maps the nodes of this graph's parameters to their place in the layout.
func (g *Graph) Parameters() map[*Node]Parameter {
	found := map[*Node]Parameter{}
	for name, node := range g.parameters {
		found[node], _ = g.layout.Find(name)
	}
	return found
}

// Constant is the same numbers for every path.
func (g *Graph) Constant(values ...float64) *Node {
	return g.Broadcast(g.ConstantMatrix(1, values))
}

// ConstantMatrix is a fixed matrix, given by rows, for [Graph.MatMul].
func (g *Graph) ConstantMatrix(rows int, values []float64) *Node {
	columns := len(values) / rows
	return g.matrix("constant", rows, columns, gorgonia.WithValue(NewTensor(g.dtype, rows, columns, values)))
}

// Operands lists the operands of a node, in order.
func Operands(n *Node) (operands []*Node) {
	for next := n.Graph().From(n.ID()); next.Next(); {
		operands = append(operands, next.Node().(*Node))
	}
	return operands
}
