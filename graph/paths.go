package graph

import "slices"

// Broadcast describes [Graph.Broadcast] to the engine.
type Broadcast struct{}

// Broadcast turns a parameter, read by rows, into a value that is the same for every path.
func (g *Graph) Broadcast(parameter *Node) *Node {
	width := parameter.Shape().TotalSize()
	total := Custom{Rows: parameter.Shape()[0], Columns: Width(parameter),
		Compute: func(out []float64, in [][]float64) error {
			for i, v := range in[0] {
				out[i%width] += v
			}
			return nil
		}}
	return Custom{
		Meaning: Broadcast{}, Rows: g.lanes, Columns: width,
		Compute: func(out []float64, in [][]float64) error {
			copy(out, slices.Repeat(in[0], g.lanes))
			return nil
		},
		Gradients: func(grad *Node) []*Node { return []*Node{total.Apply(grad)} },
	}.Apply(parameter)
}

// Mix is a way to combine the paths of one data row.
type Mix struct {
	Kind MixKind
	// By is how far Roll looks ahead.
	By int
}

// MixKind names a [Mix].
type MixKind uint8

// The kinds of [Mix].
const (
	// Roll gives each path the value of a later one, cyclically.
	Roll MixKind = iota
	// Mean gives each path the mean over its row.
	Mean
	// Max gives each path the maximum over its row. It has no gradient: it is the
	// shift that keeps a sum of exponentials finite.
	Max
)

// Transposed is the mix that carries gradients back.
func (m Mix) Transposed() Mix { return Mix{m.Kind, -m.By} }

// MixRow applies a mix to the paths of one row.
func MixRow[T float32 | float64](m Mix, out, paths []T) {
	n := len(paths)
	var combined T
	switch m.Kind {
	case Roll:
		by := (m.By%n + n) % n
		copy(out, paths[by:])
		copy(out[n-by:], paths[:by])
		return
	case Mean:
		for _, v := range paths {
			combined += v
		}
		combined /= T(n)
	case Max:
		combined = slices.Max(paths)
	}
	for i := range n {
		out[i] = combined
	}
}

// Mix combines the paths of each row. Only a loss may use it.
func (g *Graph) Mix(x *Node, m Mix) *Node {
	width := Width(x)
	op := Custom{Meaning: m, Rows: g.lanes, Columns: width, Compute: func(out []float64, in [][]float64) error {
		paths := make([]float64, g.paths)
		mixed := make([]float64, g.paths)
		for first := 0; first < len(out); first += g.paths * width {
			for c := range width {
				for p := range paths {
					paths[p] = in[0][first+p*width+c]
				}
				MixRow(m, mixed, paths)
				for p, v := range mixed {
					out[first+p*width+c] = v
				}
			}
		}
		return nil
	}}
	if m.Kind == Max {
		op.Fixed = 1
	}
	op.Gradients = func(grad *Node) []*Node { return []*Node{g.Mix(grad, m.Transposed())} }
	return op.Apply(x)
}

// LogMeanExp is ln of the mean of e^x over the paths of each row.
func (g *Graph) LogMeanExp(x *Node) *Node {
	top := g.Mix(x, Mix{Kind: Max})
	return g.Add(top, g.Log(g.Mix(g.Exp(g.Sub(x, top)), Mix{Kind: Mean})))
}
