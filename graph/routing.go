package graph

import "fmt"

// Routing moves and adds columns: column c of the result is the sum of the
// operand's columns Sources[Ends[c-1]:Ends[c]]. Slicing, joining, repeating and
// summing are all routings, so the engine needs one instruction for them.
type Routing struct {
	Inputs        int
	Ends, Sources []int32
}

// NewRouting makes the routing in which output c sums the columns sources(c).
func NewRouting(inputs, outputs int, sources func(c int) []int) *Routing {
	r := &Routing{Inputs: inputs, Ends: make([]int32, outputs)}
	for c := range outputs {
		for _, source := range sources(c) {
			if source < 0 || source >= inputs {
				panic(fmt.Errorf("column %d of a value with %d columns", source, inputs))
			}
			r.Sources = append(r.Sources, int32(source))
		}
		r.Ends[c] = int32(len(r.Sources))
	}
	return r
}

// Placing puts a value at an offset among zeros.
func Placing(inputs, outputs, offset int) *Routing {
	return NewRouting(inputs, outputs, func(c int) []int {
		if c < offset || c >= offset+inputs {
			return nil
		}
		return []int{c - offset}
	})
}

// Summing adds each run of consecutive columns into one of the outputs.
func Summing(inputs, outputs int) *Routing {
	return NewRouting(outputs, inputs, func(c int) []int { return []int{c / (inputs / outputs)} }).Transposed()
}

// Of lists the sources of output c.
func (r *Routing) Of(c int) []int32 {
	if c == 0 {
		return r.Sources[:r.Ends[0]]
	}
	return r.Sources[r.Ends[c-1]:r.Ends[c]]
}

// Transposed is the routing that carries gradients back.
func (r *Routing) Transposed() *Routing {
	users := make([][]int, r.Inputs)
	for c := range r.Ends {
		for _, source := range r.Of(c) {
			users[source] = append(users[source], c)
		}
	}
	return NewRouting(len(r.Ends), r.Inputs, func(c int) []int { return users[c] })
}

// Route applies a routing.
func (g *Graph) Route(x *Node, r *Routing) *Node {
	width := len(r.Ends)
	return Custom{
		Meaning: r, Rows: g.lanes, Columns: width,
		Compute: func(out []float64, in [][]float64) error {
			for i := range out {
				for _, source := range r.Of(i % width) {
					out[i] += in[0][i/width*r.Inputs+int(source)]
				}
			}
			return nil
		},
		Gradients: func(grad *Node) []*Node { return []*Node{g.Route(grad, r.Transposed())} },
	}.Apply(x)
}

// Gather makes a value whose column c is column source(c) of x, or zero if that is −1.
func (g *Graph) Gather(x *Node, width int, source func(c int) int) *Node {
	same := width == Width(x)
	r := NewRouting(Width(x), width, func(c int) []int {
		from := source(c)
		same = same && from == c
		if from == -1 {
			return nil
		}
		return []int{from}
	})
	if same {
		return x
	}
	return g.Route(x, r)
}

// Columns is count columns of x, from first on.
func (g *Graph) Columns(x *Node, first, count int) *Node {
	return g.Gather(x, count, func(c int) int { return first + c })
}

// Split cuts x into values of the given widths. A width of zero gives nil.
func (g *Graph) Split(x *Node, widths ...int) []*Node {
	parts := make([]*Node, len(widths))
	first := 0
	for i, width := range widths {
		if width > 0 {
			parts[i] = g.Columns(x, first, width)
		}
		first += width
	}
	return parts
}

// Tile is several copies of x, side by side.
func (g *Graph) Tile(x *Node, copies int) *Node {
	return g.Gather(x, Width(x)*copies, func(c int) int { return c % Width(x) })
}

// Repeat repeats each column of x in place.
func (g *Graph) Repeat(x *Node, copies int) *Node {
	return g.Gather(x, Width(x)*copies, func(c int) int { return c / copies })
}

// Join puts values side by side, passing over nil.
func (g *Graph) Join(parts ...*Node) *Node {
	var placed []*Node
	total, offset := 0, 0
	for _, part := range parts {
		if part != nil {
			placed = append(placed, part)
			total += Width(part)
		}
	}
	if len(placed) == 1 {
		return placed[0]
	}
	for i, part := range placed {
		placed[i] = g.Route(part, Placing(Width(part), total, offset))
		offset += Width(part)
	}
	return g.Add(placed[0], placed[1:]...)
}

// Sum adds the columns of x into one.
func (g *Graph) Sum(x *Node) *Node {
	if Width(x) == 1 {
		return x
	}
	return g.Route(x, Summing(Width(x), 1))
}
