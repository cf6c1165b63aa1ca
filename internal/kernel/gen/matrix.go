package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// strided addresses a few rows that lie stride bytes apart, three to a base register.
type strided struct {
	bases  []reg.Register
	stride reg.Register
}

func newStrided(base, stride reg.Register, rows int) strided {
	r := strided{[]reg.Register{duplicate(base)}, stride}
	for len(r.bases)*3 < rows {
		next := build.GP64()
		build.LEAQ(r.row(len(r.bases)*3-1), next)
		build.ADDQ(stride, next)
		r.bases = append(r.bases, next)
	}
	return r
}

func (r strided) row(i int) operand.Mem {
	if i%3 == 0 {
		return operand.Mem{Base: r.bases[i/3]}
	}
	return operand.Mem{Base: r.bases[i/3], Index: r.stride, Scale: uint8(i % 3)}
}

func (r strided) advance(by operand.Op) {
	for _, base := range r.bases {
		build.ADDQ(by, base)
	}
}

// dense emits one kernel for each strip width. Each holds a block of outputs in
// registers and broadcasts the weights, so the weights need no packing.
func (s isa) dense() {
	widest := map[isa]int{avx512: 64, avx2: 16}[s]
	for lanes := 16; lanes <= widest; lanes += 16 {
		s.begin(fmt.Sprint("dense", lanes),
			"func(out, x, w, bias, addend []float32, outs, ins, perOut, perIn, lanes int)")
		n := lanes * 4 / s.bytes
		out := pointer("out")
		w := pointer("w")
		outs := integer("outs")
		perOut := byteCount(integer("perOut"))
		perIn := byteCount(integer("perIn"))
		stride := byteCount(integer("lanes"))
		start := startPointer()

		blocks := []int{6, 4, 2, 1}
		if s == avx512 && n <= 2 {
			blocks = []int{8, 4, 2, 1}
		}
		for _, rows := range blocks {
			whileAtLeast(outs, rows, func() {
				sums := s.startSums(rows, n, start, stride)
				x := pointer("x")
				weights := newStrided(w, perOut, rows)
				whileAtLeast(integer("ins"), 1, func() {
					input := s.load(n, operand.Mem{Base: x})
					for r, sum := range sums {
						overwrite(build.VFMADD231PS, sum, s.broadcast(weights.row(r)), input)
					}
					build.ADDQ(stride, x)
					weights.advance(perIn)
				})
				for _, sum := range sums {
					s.store(sum, operand.Mem{Base: out})
					build.ADDQ(stride, out)
					build.ADDQ(perOut, w)
				}
			})
		}
		finish()
	}
}

// startPointer points to the bias if there is one, and else to the addend.
func startPointer() reg.Register {
	start := pointer("addend")
	build.CMPQ(address(build.Param("bias").Len()), operand.U32(0))
	build.CMOVQNE(address(build.Param("bias").Base()), start)
	return start
}

// startSums fills a block from the bias or the addend at start, and moves start past it.
func (s isa) startSums(rows, n int, start, stride reg.Register) []value {
	sums := make([]value, rows)
	for r := range sums {
		sums[r] = s.each(n, func(int, reg.VecVirtual) {})
	}
	fill := func(set func(i int, sum reg.VecVirtual), step operand.Op) func() {
		return func() {
			for _, sum := range sums {
				for i := range sum {
					set(i, sum[i])
				}
				build.ADDQ(step, start)
			}
		}
	}
	from := operand.Mem{Base: start}
	ifNotEmpty("bias", fill(func(_ int, sum reg.VecVirtual) { build.VBROADCASTSS(from, sum) }, operand.U8(4)), func() {
		ifNotEmpty("addend",
			fill(func(i int, sum reg.VecVirtual) { build.VMOVUPS(from.Offset(i*s.bytes), sum) }, stride),
			fill(func(_ int, sum reg.VecVirtual) { build.VXORPS(sum, sum, sum) }, stride))
	})
	return sums
}

// outer takes 4 × 4 dot products along the lanes and folds them into one block.
func (s isa) outer() {
	s.begin("outer", "func(grad, x, dy []float32, inBlocks, outBlocks, lanes int)")
	grad := pointer("grad")
	x := pointer("x")
	stride := byteCount(integer("lanes"))
	rowsAtOnce := s.bytes / 16
	whileAtLeast(integer("inBlocks"), 1, func() {
		dy := pointer("dy")
		whileAtLeast(integer("outBlocks"), 1, func() {
			for first := 0; first < 4; first += rowsAtOnce {
				left := newStrided(x, stride, first+rowsAtOnce)
				right := newStrided(dy, stride, 4)
				products := func(accumulate func(index int, a, b reg.VecVirtual)) {
					var columns value
					for o := range 4 {
						columns = append(columns, s.load(1, right.row(o))...)
					}
					for i := range rowsAtOnce {
						row := s.load(1, left.row(first+i))
						for o, column := range columns {
							accumulate(4*i+o, row[0], column)
						}
					}
					left.advance(operand.U32(s.bytes))
					right.advance(operand.U32(s.bytes))
				}
				sums := s.each(4*rowsAtOnce, func(int, reg.VecVirtual) {})
				products(func(i int, a, b reg.VecVirtual) { build.VMULPS(a, b, sums[i]) })
				remaining := build.GP64()
				build.LEAQ(operand.Mem{Base: stride, Disp: -s.bytes}, remaining)
				whileAtLeast(remaining, s.bytes, func() {
					products(func(i int, a, b reg.VecVirtual) { build.VFMADD231PS(a, b, sums[i]) })
				})
				block := operand.Mem{Base: grad, Disp: 16 * first}
				s.store(s.add(s.fold(sums), s.load(1, block)), block)
			}
			build.ADDQ(operand.U32(vectorBytes), grad)
			build.LEAQ(operand.Mem{Base: dy, Index: stride, Scale: 4}, dy)
		})
		build.LEAQ(operand.Mem{Base: x, Index: stride, Scale: 4}, x)
	})
	finish()
}

// fold returns the register whose i-th lane is the sum of all lanes of sums[i].
func (s isa) fold(sums value) value {
	permute128 := func(ops ...operand.Op) { build.VPERM2F128(ops[0], ops[1], ops[2], ops[3]) }
	for level := 0; len(sums) > 1; level++ {
		shuffle := instruction(build.VSHUFPS)
		even := 0x88
		odd := 0xDD
		if level >= 2 && s == avx512 {
			shuffle = build.VSHUFF32X4
		} else if level >= 2 {
			shuffle = permute128
			even = 0x20
			odd = 0x31
		}
		sums = s.each(len(sums)/2, func(i int, out reg.VecVirtual) {
			other := s.register()
			shuffle(operand.U8(even), sums[2*i+1], sums[2*i], other)
			shuffle(operand.U8(odd), sums[2*i+1], sums[2*i], out)
			build.VADDPS(other, out, out)
		})
	}
	return sums
}

func (s isa) accumulate(sum value, from operand.Mem) {
	for i, r := range sum {
		build.VADDPS(from.Offset(i*s.bytes), r, r)
	}
}

func (s isa) rowSums() {
	s.begin("rowSums", "func(sums, x []float32, rows, lanes int)")
	sums := pointer("sums")
	x := pointer("x")
	lanes := integer("lanes")
	whileAtLeast(integer("rows"), 1, func() {
		sum := s.load(vectorBytes/s.bytes, operand.Mem{Base: sums})
		remaining := duplicate(lanes)
		for _, vectors := range []int{4, 1} {
			whileAtLeast(remaining, 16*vectors, func() {
				for v := range vectors {
					s.accumulate(sum, operand.Mem{Base: x, Disp: v * vectorBytes})
				}
				build.ADDQ(operand.U32(vectors*vectorBytes), x)
			})
		}
		s.store(sum, operand.Mem{Base: sums})
		build.ADDQ(operand.U32(vectorBytes), sums)
	})
	finish()
}

// termsLeft counts those from the next one up to the end that ends points at.
func termsLeft(ends, next reg.Register) reg.GPVirtual {
	count := build.GP64()
	build.MOVLQSX(operand.Mem{Base: ends}, count)
	build.SUBQ(next, count)
	return count
}

// listedRow is the one of some rows that the next of some indices names.
func listedRow(rows, indices, next, stride reg.Register) operand.Mem {
	row := build.GP64()
	build.MOVLQSX(operand.Mem{Base: indices, Index: next, Scale: 4}, row)
	build.IMULQ(stride, row)
	return indexed(rows, row)
}

func (s isa) route() {
	s.begin("route", "func(out, x, addend []float32, ends, sources []int32, lanes int)")
	stride := byteCount(integer("lanes"))
	sources := pointer("sources")
	s.overLanes(duplicate(stride), func(n int, offset reg.Register) {
		out := pointer("out")
		x := pointer("x")
		addend := pointer("addend")
		ends := pointer("ends")
		next := zeroed()
		build.ADDQ(offset, x)
		whileAtLeast(length("ends"), 1, func() {
			sum := s.zeros(n)
			ifNotEmpty("addend", func() { s.accumulate(sum, indexed(addend, offset)) }, func() {})
			count := termsLeft(ends, next)
			whileAtLeast(count, 1, func() {
				s.accumulate(sum, listedRow(x, sources, next, stride))
				build.INCQ(next)
			})
			s.store(sum, indexed(out, offset))
			build.ADDQ(stride, out)
			build.ADDQ(stride, addend)
			build.ADDQ(operand.U8(4), ends)
		})
	})
	finish()
}

// pair keeps two sums, as one would wait for each multiply-add.
func (s isa) pair() {
	s.begin("pair", "func(out, x, y []float32, ends, left, right []int32, lanes int)")
	stride := byteCount(integer("lanes"))
	left := pointer("left")
	right := pointer("right")
	s.overLanes(duplicate(stride), func(n int, offset reg.Register) {
		out := pointer("out")
		x := pointer("x")
		y := pointer("y")
		ends := pointer("ends")
		next := zeroed()
		build.ADDQ(offset, x)
		build.ADDQ(offset, y)
		factor := func(rows, indices reg.Register) value {
			return s.load(n, listedRow(rows, indices, next, stride))
		}
		addProduct := func(sum value) {
			overwrite(build.VFMADD231PS, sum, factor(x, left), factor(y, right))
			build.INCQ(next)
		}
		whileAtLeast(length("ends"), 1, func() {
			even := s.zeros(n)
			odd := s.zeros(n)
			count := termsLeft(ends, next)
			whileAtLeast(count, 2, func() {
				addProduct(even)
				addProduct(odd)
			})
			whileAtLeast(count, 1, func() { addProduct(even) })
			s.store(s.add(even, odd), indexed(out, offset))
			build.ADDQ(stride, out)
			build.ADDQ(operand.U8(4), ends)
		})
	})
	finish()
}

// spread relies on the sources of one register lying within a register's length of the first.
func (s isa) spread() {
	s.begin("spread", "func(out, x []float32, sources []int32, rows, columns int)")
	sources, outStride, xStride := pointer("sources"), byteCount(length("sources")), byteCount(integer("columns"))
	offset := zeroed()
	whileAtLeast(duplicate(outStride), s.bytes, func() {
		out := pointer("out")
		x := pointer("x")
		first := build.GP64()
		build.MOVLQSX(indexed(sources, offset), first)
		picks := s.binary(build.VPSUBD, s.load(1, indexed(sources, offset)), s.broadcast(indexed(sources, offset)))
		whileAtLeast(integer("rows"), 1, func() {
			s.store(s.binary(build.VPERMPS, picks, s.load(1, operand.Mem{Base: x, Index: first, Scale: 4})),
				indexed(out, offset))
			build.ADDQ(xStride, x)
			build.ADDQ(outStride, out)
		})
		build.ADDQ(operand.U32(s.bytes), offset)
	})
	finish()
}
