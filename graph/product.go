package graph

// Pairing multiplies columns of two values and adds the products: column c of the result is the sum
// of x[Left[i]]·y[Right[i]] for i in Ends[c-1]:Ends[c]. Every product of a path's own matrices is one.
type Pairing struct {
	LeftWidth, RightWidth int
	Ends, Left, Right     []int32
}

// Start is where the products of a column start in Left and Right.
func (p *Pairing) Start(c int) int32 {
	if c == 0 {
		return 0
	}
	return p.Ends[c-1]
}

func (p *Pairing) each(visit func(c, left, right int32)) {
	for c, end := range p.Ends {
		for i := p.Start(c); i < end; i++ {
			visit(int32(c), p.Left[i], p.Right[i])
		}
	}
}

// Swapped takes its operands in the other order.
func (p *Pairing) Swapped() *Pairing {
	return &Pairing{p.RightWidth, p.LeftWidth, p.Ends, p.Right, p.Left}
}

// Transposed gives the gradient of x from that of the result and from y.
func (p *Pairing) Transposed() *Pairing {
	back := &Pairing{
		LeftWidth: len(p.Ends), RightWidth: p.RightWidth, Ends: make([]int32, p.LeftWidth),
		Left: make([]int32, len(p.Left)), Right: make([]int32, len(p.Left)),
	}
	for _, left := range p.Left {
		back.Ends[left]++
	}
	// Each entry of Ends starts where its column does, and reaches its end as the column fills.
	start := int32(0)
	for c, count := range back.Ends {
		back.Ends[c] = start
		start += count
	}
	p.each(func(c, left, right int32) {
		at := back.Ends[left]
		back.Left[at] = c
		back.Right[at] = right
		back.Ends[left]++
	})
	return back
}

// Pair applies a pairing.
func (g *Graph) Pair(x, y *Node, p *Pairing) *Node {
	width := len(p.Ends)
	return Custom{
		Meaning: p, Rows: g.lanes, Columns: width,
		Compute: func(out []float64, in [][]float64) error {
			for lane := range g.lanes {
				p.each(func(c, left, right int32) {
					product := in[0][lane*p.LeftWidth+int(left)] * in[1][lane*p.RightWidth+int(right)]
					out[lane*width+int(c)] += product
				})
			}
			return nil
		},
		Gradients: func(grad *Node) []*Node {
			return []*Node{g.Pair(grad, y, p.Transposed()), g.Pair(grad, x, p.Swapped().Transposed())}
		},
	}.Apply(x, y)
}

// Products has a column for each pair: the product of that column of x and that of y.
func (g *Graph) Products(x, y *Node, pairs [][2]int) *Node {
	p := &Pairing{LeftWidth: Width(x), RightWidth: Width(y)}
	for i, pair := range pairs {
		p.Ends = append(p.Ends, int32(i+1))
		p.Left = append(p.Left, int32(pair[0]))
		p.Right = append(p.Right, int32(pair[1]))
	}
	return g.Pair(x, y, p)
}
