package graph

import (
	"fmt"
	"hash"
	"sync/atomic"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Custom defines a Gorgonia operation on matrices by two functions.
type Custom struct {
	// Meaning tells the engine which of its instructions this is.
	Meaning       any
	Rows, Columns int
	// Compute fills out, which starts as zeros, from the operands, all by rows.
	Compute func(out []float64, operands [][]float64) error
	// Fixed counts the first operands that get no gradient, by design.
	Fixed int
	// Gradients gives the gradient of each operand from that of the result, with nil for a fixed one.
	// Without it, asking for a gradient is an error.
	Gradients func(grad *Node) []*Node
}

// Apply adds the operation to the graph of its operands.
func (c Custom) Apply(operands ...*Node) *Node {
	return must(gorgonia.ApplyOp(&customOp{c, len(operands), customOps.Add(1)}, operands...))
}

// Meaning is the Meaning of the [Custom] operation that made n, or nil.
func Meaning(n *Node) any {
	if op, ok := n.Op().(*customOp); ok {
		return op.Meaning
	}
	return nil
}

// customOps numbers the operations, so that Gorgonia never merges two of them.
var customOps atomic.Uint32

type customOp struct {
	Custom
	arity int
	id    uint32
}

func (op *customOp) Arity() int            { return op.arity }
func (op *customOp) ReturnsPtr() bool      { return false }
func (op *customOp) CallsExtern() bool     { return false }
func (op *customOp) OverwritesInput() int  { return -1 }
func (op *customOp) Hashcode() uint32      { return op.id }
func (op *customOp) String() string        { return fmt.Sprintf("%T#%d", op.Meaning, op.id) }
func (op *customOp) WriteHash(h hash.Hash) { _, _ = fmt.Fprint(h, op.String()) }

func (op *customOp) Type() hm.Type {
	types := make([]hm.Type, op.arity+1)
	for i := range types {
		types[i] = gorgonia.TensorType{Dims: 2, Of: hm.TypeVariable('a')}
	}
	return hm.NewFnType(types...)
}

func (op *customOp) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return tensor.Shape{op.Rows, op.Columns}, nil
}

func (op *customOp) Do(values ...gorgonia.Value) (gorgonia.Value, error) {
	operands := make([][]float64, len(values))
	out := make([]float64, op.Rows*op.Columns)
	for i, v := range values {
		operands[i] = Numbers(v)
	}
	err := op.Compute(out, operands)
	return NewTensor(values[0].Dtype(), op.Rows, op.Columns, out), err
}

func (op *customOp) DiffWRT(operands int) []bool {
	all := make([]bool, operands)
	for i := range all {
		all[i] = i >= op.Fixed
	}
	return all
}

func (op *customOp) SymDiff(_ gorgonia.Nodes, _, grad *Node) (grads gorgonia.Nodes, err error) {
	if op.Gradients == nil {
		return nil, fmt.Errorf("the custom operation %v has no Gradients", op)
	}
	err = Try(func() { grads = op.Gradients(grad) })
	return grads, err
}
