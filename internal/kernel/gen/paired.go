package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// panel is kernel's count of outputs that are packed side by side.
const panel = 8

// paired emits the kernels of kernel.Packed, for strips of 16 and 32 lanes.
func (s isa) paired() {
	for n := 1; n <= 2; n++ {
		s.begin(fmt.Sprint("paired", 16*n),
			"func(out, x, packed, bias, addend, scaled []float32, outs, ins, lanes int, norm, unit float32)")
		stride := byteCount(integer("lanes"))
		x := pointer("x")
		xStride := duplicate(stride)
		surplus := s.zeros(n)
		back := s.each(n, func(_ int, out reg.VecVirtual) {
			build.VBROADCASTSS(address(build.Param("unit")), out)
		})
		ifNotEmpty("scaled", func() {
			size := s.div(s.norm(n, stride), s.argument("norm"))
			s.subtractPairs(surplus, stride, s.div(s.number(1), s.binary(build.VMAXPS, s.number(1e-20), size)))
			for i := range back {
				build.VMULPS(size[i], back[i], back[i])
			}
			build.MOVQ(pointer("scaled"), x)
			build.MOVQ(operand.U32(n*s.bytes), xStride)
		}, func() { s.subtractPairs(surplus, stride, nil) })

		out := pointer("out")
		packed := pointer("packed")
		outs := integer("outs")
		start := startPointer()
		for rows := panel; rows > 0; rows /= 2 {
			whileAtLeast(outs, rows, func() {
				w := duplicate(packed)
				for _, sum := range s.pairedSums(rows, surplus, newStrided(x, xStride, 3), w) {
					s.store(overwrite(build.VFMADD213PS, sum, back, s.startSums(1, n, start, stride)[0]),
						operand.Mem{Base: out})
					build.ADDQ(stride, out)
				}
				if rows == panel {
					build.MOVQ(w, packed)
				} else {
					build.ADDQ(operand.U8(4*rows), packed)
				}
			})
		}
		finish()
	}
}

// norm is the Euclidean norm of each lane of x.
func (s isa) norm(n int, stride reg.Register) value {
	x := pointer("x")
	left := integer("ins")
	squares := []value{s.zeros(n), s.zeros(n), s.zeros(n), s.zeros(n)}
	for _, atOnce := range []int{len(squares), 1} {
		whileAtLeast(left, atOnce, func() {
			for _, sum := range squares[:atOnce] {
				row := s.load(n, operand.Mem{Base: x})
				overwrite(build.VFMADD231PS, sum, row, row)
				build.ADDQ(stride, x)
			}
		})
	}
	return s.unary(build.VSQRTPS, s.add(s.add(squares[0], squares[1]), s.add(squares[2], squares[3])))
}

// subtractPairs takes the products of the pairs of x from surplus. With a factor, it first
// multiplies x by that, and writes it to scaled without gaps.
func (s isa) subtractPairs(surplus value, stride reg.Register, factor value) {
	x := pointer("x")
	scaled := pointer("scaled")
	left := integer("ins")
	next := func() value {
		row := s.load(len(surplus), operand.Mem{Base: x})
		build.ADDQ(stride, x)
		if factor != nil {
			row = s.mul(row, factor)
			s.store(row, operand.Mem{Base: scaled})
			build.ADDQ(operand.U32(len(row)*s.bytes), scaled)
		}
		return row
	}
	whileAtLeast(left, 3, func() {
		overwrite(build.VFNMADD231PS, surplus, next(), next())
		next()
	})
	whileAtLeast(left, 1, func() { next() })
}

// pairedSums multiplies x by some outputs of the panel at w, and moves w past it.
func (s isa) pairedSums(rows int, surplus value, x strided, w reg.Register) []value {
	left := integer("ins")
	n := len(surplus)
	input := func(i int) value { return s.load(n, x.row(i)) }
	weight := func(i, r int) value { return s.broadcast(operand.Mem{Base: w, Disp: 4 * (i*panel + r)}) }
	sums := make([]value, rows)
	for r := range sums {
		sums[r] = s.sub(surplus, weight(0, r))
	}
	build.ADDQ(operand.U8(4*panel), w)
	for _, inputs := range []int{3, 1} {
		whileAtLeast(left, inputs, func() {
			if inputs == 3 {
				first := input(0)
				second := input(1)
				for r, sum := range sums {
					overwrite(build.VFMADD231PS, sum, s.add(second, weight(0, r)), s.add(first, weight(1, r)))
				}
			}
			last := input(inputs - 1)
			for r, sum := range sums {
				overwrite(build.VFMADD231PS, sum, last, weight(inputs-1, r))
			}
			for range inputs {
				x.advance(x.stride)
			}
			build.ADDQ(operand.U8(inputs*4*panel), w)
		})
	}
	return sums
}
