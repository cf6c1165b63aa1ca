package kernel

import "math"

// Winograd (1968) takes two products with one multiplication and two additions:
//
//	x₀w₀ + x₁w₁ = (x₀ + w₁)(x₁ + w₀) − x₀x₁ − w₀w₁
//
// The last two terms are shared by all outputs and by all lanes. On a CPU whose adders run
// beside its multipliers, two inputs of every three go this way, and both stay busy.
// The sums would round away the smaller of x and w, so both are first scaled to the same
// size, each lane of x by itself (Brent, 1970). An x that comes from tanh needs no scaling:
// it is at most 1, and no more exact than its sum with a weight.

// typical is the root mean square of the scaled weights and inputs.
const typical = 0.5

// panel is how many outputs are packed side by side.
const panel = 8

type pairedFunc[T Float] func(out, x, packed, bias, addend, scaled []T, outs, ins, lanes int, norm, unit T)

// Packed is a matrix laid out for [Set.Paired]. Each panel has a row with the sums of
// w₀w₁, and then a row for each input.
type Packed[T Float] struct {
	panels    []T
	outs, ins int
	// unit is the power of two that the weights were divided by.
	unit T
}

// Pairs reports whether [Set.Paired] is faster than [Set.Dense] for a matrix of this shape.
func (s *Set[T]) Pairs(outs, ins int, afterTanh bool) bool {
	return s.paired != nil && (outs >= 48 && ins >= 16 || afterTanh && outs >= 16 && ins >= 32)
}

// Pack takes a matrix as [Set.Dense] does.
func (p *Packed[T]) Pack(w []T, outs, ins, perOut, perIn int) {
	if p.outs != outs || p.ins != ins {
		*p = Packed[T]{panels: make([]T, (outs+panel-1)/panel*panel*(ins+1)), outs: outs, ins: ins}
	}
	var squares T
	for i := 3; i < len(w); i += 4 { // four at a time, as each sum waits for the last
		squares += (w[i-3]*w[i-3] + w[i-2]*w[i-2]) + (w[i-1]*w[i-1] + w[i]*w[i])
	}
	for _, v := range w[len(w)/4*4:] {
		squares += v * v
	}
	size := math.Sqrt(float64(squares) / float64(len(w)))
	p.unit = T(math.Exp2(math.Round(math.Log2(size / typical))))
	scale := 1 / p.unit
	for o := range outs {
		column := p.panels[o/panel*panel*(ins+1)+o%panel:]
		from := w[o*perOut:]
		var surplus T
		i := 0
		for ; i+3 <= ins; i += 3 {
			a := scale * from[i*perIn]
			b := scale * from[(i+1)*perIn]
			c := scale * from[(i+2)*perIn]
			column[(i+1)*panel] = a
			column[(i+2)*panel] = b
			column[(i+3)*panel] = c
			surplus += a * b
		}
		for ; i < ins; i++ {
			column[(i+1)*panel] = scale * from[i*perIn]
		}
		column[0] = surplus
	}
}

// Usable is false if the weights are too small or too large to scale.
func (p *Packed[T]) Usable() bool { return 1e-10 < p.unit && p.unit < 1e10 }

// PairedScratch is how many numbers of scratch [Set.Paired] needs for each input.
const PairedScratch = 2 * Vector

// Paired is [Set.Dense] for a packed matrix. The scratch is nil if x comes from tanh.
func (s *Set[T]) Paired(out, x []T, p *Packed[T], bias, addend, scratch []T, lanes int) {
	checkDense(out, x, bias, addend, p.outs, p.ins, lanes)
	if scratch != nil {
		scratch = scratch[:p.ins*PairedScratch]
	}
	norm := typical * T(math.Sqrt(float64(p.ins)))
	for at := 0; at < lanes; {
		vectors := min(len(s.paired), (lanes-at)/Vector)
		s.paired[vectors-1](out[at:], x[at:], p.panels, bias, addend[min(at, len(addend)):], scratch, p.outs, p.ins,
			lanes, norm, p.unit)
		at += vectors * Vector
	}
}
