package kernel

import "math"

// Winograd (1968) takes two products with one multiplication and two additions:
//
//	x₀w₀ + x₁w₁ = (x₀ + w₁)(x₁ + w₀) − x₀x₁ − w₀w₁
//
// The last two terms are shared by all outputs and by all lanes. On a CPU whose adders run
// beside its multipliers, two inputs of every three go this way, and both stay busy.
// The sums would round away the smaller of x and w, so each lane's input is first scaled
// to the size of the weights (Brent, 1970).

// panel is how many outputs are packed side by side.
const panel = 8

type pairedFunc[T Float] func(out, x, packed, bias, addend, scaled []T, outs, ins, lanes int, size T)

// Packed is a matrix laid out for [Set.Paired]. Each panel has a row with the sums of
// w₀w₁, and then a row for each input.
type Packed[T Float] struct {
	panels    []T
	outs, ins int
	// size is the root mean square of the norms of the outputs' weights.
	size T
}

// Pairs reports whether [Set.Paired] is faster than [Set.Dense] for a matrix of this shape.
func (s *Set[T]) Pairs(outs, ins int) bool { return s.paired != nil && outs >= 48 && ins >= 16 }

// Pack takes a matrix as [Set.Dense] does.
func (p *Packed[T]) Pack(w []T, outs, ins, perOut, perIn int) {
	if p.outs != outs || p.ins != ins {
		*p = Packed[T]{panels: make([]T, (outs+panel-1)/panel*panel*(ins+1)), outs: outs, ins: ins}
	}
	var squares T
	for o := range outs {
		column, from := p.panels[o/panel*panel*(ins+1)+o%panel:], w[o*perOut:]
		var surplus, own T
		i := 0
		for ; i+3 <= ins; i += 3 {
			a, b, c := from[i*perIn], from[(i+1)*perIn], from[(i+2)*perIn]
			column[(i+1)*panel], column[(i+2)*panel], column[(i+3)*panel] = a, b, c
			surplus, own = surplus+a*b, own+(a*a+b*b+c*c)
		}
		for ; i < ins; i++ {
			column[(i+1)*panel], own = from[i*perIn], own+from[i*perIn]*from[i*perIn]
		}
		column[0], squares = surplus, squares+own
	}
	p.size = T(math.Sqrt(float64(squares) / float64(outs)))
}

// Usable is false if the weights are too small or too large to scale to.
func (p *Packed[T]) Usable() bool { return 1e-10 < p.size && p.size < 1e10 }

// PairedScratch is how many numbers of scratch [Set.Paired] needs for each input.
const PairedScratch = 2 * Vector

// Paired is [Set.Dense] for a packed matrix.
func (s *Set[T]) Paired(out, x []T, p *Packed[T], bias, addend, scratch []T, lanes int) {
	checkDense(out, x, bias, addend, p.outs, p.ins, lanes)
	for at := 0; at < lanes; {
		vectors := min(len(s.paired), (lanes-at)/Vector)
		s.paired[vectors-1](out[at:], x[at:], p.panels, bias, addend[min(at, len(addend)):], scratch[:p.ins*PairedScratch], p.outs, p.ins, lanes, p.size)
		at += vectors * Vector
	}
}
