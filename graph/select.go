package graph

// Select describes [Graph.Select] to the engine.
type Select struct{}

// Select is x where mask is above 0, and y elsewhere, also where mask is NaN. What it does
// not choose may be NaN, which a mask that multiplies would pass on.
//
// Select before you compute: the part that is not chosen gets a zero gradient, and zero
// times a NaN slope is still NaN.
func (g *Graph) Select(mask, x, y *Node) *Node {
	width := max(Width(mask), Width(x), Width(y))
	mask = g.widened(mask, width)
	x = g.widened(x, width)
	y = g.widened(y, width)
	return Custom{
		Meaning: Select{}, Rows: g.lanes, Columns: width, Fixed: 1,
		Compute: func(out []float64, in [][]float64) error {
			for i, chooser := range in[0] {
				if chooser > 0 {
					out[i] = in[1][i]
				} else {
					out[i] = in[2][i]
				}
			}
			return nil
		},
		Gradients: func(grad *Node) []*Node {
			zero := g.Constant(0)
			return []*Node{nil, g.Select(mask, grad, zero), g.Select(mask, zero, grad)}
		},
	}.Apply(mask, x, y)
}

// Present is a mask that is above 0 where x is a finite number.
func (g *Graph) Present(x *Node) *Node { return g.Shift(g.Scale(0, x), 1) }

// RootOrZero is √x where x is above 0, and else 0. Unlike that of [Graph.Sqrt], its gradient is finite at 0.
func (g *Graph) RootOrZero(x *Node) *Node {
	return g.Select(x, g.Sqrt(g.Select(x, x, g.Constant(1))), g.Constant(0))
}
