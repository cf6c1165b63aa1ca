package graph

import (
	"math"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

var must = gorgonia.Must

func (g *Graph) scalar(x float64) *Node {
	if g.dtype == tensor.Float32 {
		return gorgonia.NewConstant(float32(x))
	}
	return gorgonia.NewConstant(x)
}

// widened repeats a single column.
func (g *Graph) widened(x *Node, width int) *Node {
	if Width(x) == 1 {
		return g.Tile(x, width)
	}
	return x
}

func (g *Graph) pairwise(op func(x, y *Node) (*Node, error), x, y *Node) *Node {
	x, y = g.widened(x, Width(y)), g.widened(y, Width(x))
	if n := must(op(x, y)); slices.Equal(Operands(n), []*Node{x, y}) {
		return n
	}
	return must(op(g.renamed(x), y))
}

// withScalar applies an operation to a value and a number.
func (g *Graph) withScalar(op func(x, y *Node) (*Node, error), x *Node, a float64) *Node {
	return g.unary(func(x *Node) (*Node, error) { return op(x, g.scalar(a)) }, x)
}

func (g *Graph) unary(op func(x *Node) (*Node, error), x *Node) *Node {
	if n := must(op(x)); slices.Contains(Operands(n), x) {
		return n
	}
	return must(op(g.renamed(x)))
}

// renamed is a value under another hash. Gorgonia takes two results of one operation and shape
// for the same if their 32-bit hashes are, whatever their operands, which in a large graph happens.
func (g *Graph) renamed(x *Node) *Node { return g.Route(x, Placing(Width(x), Width(x), 0)) }

// Add is the sum of its arguments.
func (g *Graph) Add(x *Node, more ...*Node) *Node {
	for _, y := range more {
		x = g.pairwise(gorgonia.Add, x, y)
	}
	return x
}

// Sub is x − y.
func (g *Graph) Sub(x, y *Node) *Node { return g.pairwise(gorgonia.Sub, x, y) }

// Mul is x·y, entry by entry.
func (g *Graph) Mul(x, y *Node) *Node { return g.pairwise(gorgonia.HadamardProd, x, y) }

// Div is x/y, entry by entry.
func (g *Graph) Div(x, y *Node) *Node { return g.pairwise(gorgonia.HadamardDiv, x, y) }

// MatMul is the matrix product of a value and a parameter.
func (g *Graph) MatMul(x, w *Node) *Node { return must(gorgonia.Mul(x, w)) }

// Scale is a·x.
func (g *Graph) Scale(a float64, x *Node) *Node { return g.withScalar(gorgonia.HadamardProd, x, a) }

// Shift is x + b.
func (g *Graph) Shift(x *Node, b float64) *Node { return g.withScalar(gorgonia.Add, x, b) }

// Square is x².
func (g *Graph) Square(x *Node) *Node { return g.unary(gorgonia.Square, x) }

// Sqrt is √x.
func (g *Graph) Sqrt(x *Node) *Node { return g.unary(gorgonia.Sqrt, x) }

// Exp is e^x.
func (g *Graph) Exp(x *Node) *Node { return g.unary(gorgonia.Exp, x) }

// Log is ln x.
func (g *Graph) Log(x *Node) *Node { return g.unary(gorgonia.Log, x) }

// Sin is sin x.
func (g *Graph) Sin(x *Node) *Node { return g.unary(gorgonia.Sin, x) }

// Tanh is tanh x.
func (g *Graph) Tanh(x *Node) *Node { return g.unary(gorgonia.Tanh, x) }

// Sigmoid is 1/(1 + e^−x).
func (g *Graph) Sigmoid(x *Node) *Node { return g.unary(gorgonia.Sigmoid, x) }

// SiLU is x·sigmoid(x).
func (g *Graph) SiLU(x *Node) *Node { return g.Mul(x, g.Sigmoid(x)) }

// SoftClamp is close to x near zero, and stays within ±limit.
func (g *Graph) SoftClamp(x *Node, limit float64) *Node {
	return g.Scale(limit, g.Tanh(g.Scale(1/limit, x)))
}

// Clamp describes [Graph.Clamp] to the engine.
type Clamp struct{ Low, High float64 }

// Clamp limits x to [low, high].
func (g *Graph) Clamp(x *Node, low, high float64) *Node {
	inside := func(v float64) float64 {
		if low <= v && v <= high {
			return 1
		}
		return 0
	}
	return entrywise(Clamp{low, high}, x, func(v float64) float64 { return min(max(v, low), high) }, inside)
}

// Erf describes [Graph.Erf] to the engine.
type Erf struct{}

// Erf is the error function.
func (g *Graph) Erf(x *Node) *Node {
	return entrywise(Erf{}, x, math.Erf, func(v float64) float64 { return 2 / math.SqrtPi * math.Exp(-v*v) })
}

func entrywise(meaning any, x *Node, f, slope func(float64) float64) *Node {
	op := Custom{Meaning: meaning, Rows: x.Shape()[0], Columns: Width(x),
		Compute: func(out []float64, in [][]float64) error {
			for i, v := range in[0] {
				out[i] = f(v)
			}
			return nil
		}}
	if slope != nil {
		op.Gradients = func(grad *Node) []*Node {
			return []*Node{must(gorgonia.HadamardProd(grad, entrywise(nil, x, slope, nil)))}
		}
	}
	return op.Apply(x)
}

// Transpose describes [Graph.Transpose] to the engine.
type Transpose struct{}

// Transpose transposes a parameter. Gorgonia's own mishandles single rows.
func (g *Graph) Transpose(w *Node) *Node {
	rows := w.Shape()[0]
	columns := Width(w)
	return Custom{
		Meaning: Transpose{}, Rows: columns, Columns: rows,
		Compute: func(out []float64, in [][]float64) error {
			for i, v := range in[0] {
				out[i%columns*rows+i/columns] = v
			}
			return nil
		},
		Gradients: func(grad *Node) []*Node { return []*Node{g.Transpose(grad)} },
	}.Apply(w)
}
