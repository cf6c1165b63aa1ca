package main

import (
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// normals follows kernel's portable normals, which its tests compare it with. Each round
// of Threefry waits for the last, so it takes two pairs of rows at a time.
func (s isa) normals() {
	s.begin("normals", "func(out []float32, ids []uint32, pairs int, key0, key1, counter uint32)")
	out, ids, pairs, stride := pointer("out"), pointer("ids"), integer("pairs"), byteCount(length("ids"))
	counter := address(build.Param("counter"))
	for _, atOnce := range []int{2, 1} {
		whileAtLeast(pairs, atOnce, func() {
			s.overLanes(duplicate(stride), func(n int, offset reg.Register) {
				var x0, x1 value
				for pair := range atOnce {
					x0 = append(x0, s.load(n, indexed(ids, offset))...)
					x1 = append(x1, slices.Repeat(s.addInt(s.broadcast(counter), s.word(uint32(pair))), n)...)
				}
				x0, x1 = s.threefry(x0, x1)
				row := duplicate(out)
				for pair := range atOnce {
					for _, normal := range s.boxMuller(x0[pair*n:][:n], x1[pair*n:][:n]) {
						s.store(normal, indexed(row, offset))
						build.ADDQ(stride, row)
					}
				}
			})
			build.ADDL(operand.U8(atOnce), counter)
			build.LEAQ(operand.Mem{Base: out, Index: stride, Scale: uint8(2 * atOnce)}, out)
		})
	}
	finish()
}

func (s isa) threefry(x0, x1 value) (value, value) {
	keys := [3]value{s.argument("key0"), s.argument("key1")}
	keys[2] = s.xor(s.xor(keys[0], keys[1]), s.word(0x1BD11BDA))
	x0 = s.addInt(x0, keys[0])
	x1 = s.addInt(x1, keys[1])
	for round := range 20 {
		x0 = s.addInt(x0, x1)
		x1 = s.xor(s.rotateLeft(x1, []int{13, 15, 26, 6, 17, 29, 16, 24}[round%8]), x0)
		if round%4 == 3 {
			k := round/4 + 1
			x0 = s.addInt(x0, keys[k%3])
			x1 = s.addInt(x1, s.addInt(keys[(k+1)%3], s.word(uint32(k))))
		}
	}
	return x0, x1
}

func (s isa) boxMuller(x0, x1 value) [2]value {
	uniform := s.mulAdd(s.unary(build.VCVTDQ2PS, s.immediate(build.VPSRLD, 9, x0)), s.number(1./(1<<23)),
		s.number(1./(1<<24)))
	radius := s.unary(build.VSQRTPS, s.mul(s.log(uniform), s.number(-2)))
	turns := s.mul(s.unary(build.VCVTDQ2PS, x1), s.number(1./(1<<32)))
	return [2]value{s.mul(radius, s.sinQuarter(s.sub(s.number(0.25), s.abs(turns)))), s.mul(radius, s.sinHalf(turns))}
}
