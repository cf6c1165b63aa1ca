package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// isa is an instruction set. Each kernel is written once, in terms of it.
type isa struct {
	name   string
	bytes  int // of one register
	unroll int // registers that a value spans in a main loop, to hide latency
}

var (
	avx512 = isa{"AVX512", 64, 4}
	avx2   = isa{"AVX2", 32, 2}
)

// vectorBytes is the size of kernel.Vector lanes.
const vectorBytes = 64

// value is one number per lane, over several registers. A constant has one.
type value []reg.VecVirtual

func (v value) at(i int) reg.VecVirtual { return v[i%len(v)] }

func (s isa) register() reg.VecVirtual {
	if s == avx512 {
		return build.ZMM()
	}
	return build.YMM()
}

func (s isa) begin(name, signature string) {
	build.TEXT(name+s.name, attr.NOSPLIT, signature)
	build.Pragma("noescape")
}

func finish() {
	build.VZEROUPPER()
	build.RET()
}

func pointer(name string) reg.Register { return build.Load(build.Param(name).Base(), build.GP64()) }
func length(name string) reg.Register  { return build.Load(build.Param(name).Len(), build.GP64()) }
func integer(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// byteCount loads a count of float32 values as a count of bytes.
func byteCount(count reg.Register) reg.Register {
	build.SHLQ(operand.U8(2), count)
	return count
}

func duplicate(r reg.Register) reg.Register {
	c := build.GP64()
	build.MOVQ(r, c)
	return c
}

func zeroed() reg.Register {
	r := build.GP64()
	build.XORQ(r, r)
	return r
}

func address(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

var labels int

func newLabel() (name string, ref operand.LabelRef) {
	labels++
	name = fmt.Sprint("l", labels)
	return name, operand.LabelRef(name)
}

// whileAtLeast repeats body, taking step from count each time, while it lasts.
func whileAtLeast(count reg.Register, step int, body func()) {
	top, toTop := newLabel()
	end, toEnd := newLabel()
	build.CMPQ(count, operand.U32(step))
	build.JL(toEnd)
	build.Label(top)
	body()
	build.SUBQ(operand.U32(step), count)
	build.CMPQ(count, operand.U32(step))
	build.JGE(toTop)
	build.Label(end)
}

// ifNotEmpty runs then if the named slice has elements, and otherwise otherwise.
func ifNotEmpty(slice string, then, otherwise func()) {
	other, toOther := newLabel()
	end, toEnd := newLabel()
	build.CMPQ(address(build.Param(slice).Len()), operand.U32(0))
	build.JE(toOther)
	then()
	build.JMP(toEnd)
	build.Label(other)
	otherwise()
	build.Label(end)
}

// overLanes covers count bytes with wide values, then narrow ones. The body gets
// the number of registers and the register that holds the byte offset.
func (s isa) overLanes(count reg.Register, body func(registers int, offset reg.Register)) {
	offset := zeroed()
	widths := []int{s.unroll}
	if narrow := vectorBytes / s.bytes; narrow != s.unroll {
		widths = append(widths, narrow)
	}
	for _, registers := range widths {
		whileAtLeast(count, registers*s.bytes, func() {
			body(registers, offset)
			build.ADDQ(operand.U32(registers*s.bytes), offset)
		})
	}
}

func indexed(base, offset reg.Register) operand.Mem {
	return operand.Mem{Base: base, Index: offset, Scale: 1}
}

func (s isa) each(n int, emit func(i int, out reg.VecVirtual)) value {
	out := make(value, n)
	for i := range out {
		out[i] = s.register()
		emit(i, out[i])
	}
	return out
}

func (s isa) load(n int, from operand.Mem) value {
	return s.each(n, func(i int, out reg.VecVirtual) { build.VMOVUPS(from.Offset(i*s.bytes), out) })
}

func (s isa) store(v value, to operand.Mem) {
	for i, r := range v {
		build.VMOVUPS(r, to.Offset(i*s.bytes))
	}
}

func (s isa) zeros(n int) value {
	return s.each(n, func(_ int, out reg.VecVirtual) { build.VXORPS(out, out, out) })
}

func (s isa) broadcast(from operand.Mem) value {
	return s.each(1, func(_ int, out reg.VecVirtual) { build.VBROADCASTSS(from, out) })
}

func (s isa) argument(name string) value { return s.broadcast(address(build.Param(name))) }

var constants = map[uint32]operand.Mem{}

func (s isa) word(bits uint32) value {
	if _, ok := constants[bits]; !ok {
		constants[bits] = build.ConstData(fmt.Sprintf("c%08x", bits), operand.U32(bits))
	}
	return s.broadcast(constants[bits])
}

func (s isa) number(x float64) value { return s.word(math.Float32bits(float32(x))) }

type instruction func(...operand.Op)

func (s isa) unary(op instruction, x value) value {
	return s.each(len(x), func(i int, out reg.VecVirtual) { op(x[i], out) })
}

func (s isa) immediate(op instruction, imm int, x value) value {
	return s.each(len(x), func(i int, out reg.VecVirtual) { op(operand.U8(imm), x[i], out) })
}

// binary computes x op y; Go's assembler lists operands backwards.
func (s isa) binary(op instruction, x, y value) value {
	return s.each(max(len(x), len(y)), func(i int, out reg.VecVirtual) { op(y.at(i), x.at(i), out) })
}

func (s isa) add(x, y value) value    { return s.binary(build.VADDPS, x, y) }
func (s isa) sub(x, y value) value    { return s.binary(build.VSUBPS, x, y) }
func (s isa) mul(x, y value) value    { return s.binary(build.VMULPS, x, y) }
func (s isa) div(x, y value) value    { return s.binary(build.VDIVPS, x, y) }
func (s isa) and(x, y value) value    { return s.binary(build.VANDPS, x, y) }
func (s isa) xor(x, y value) value    { return s.binary(build.VXORPS, x, y) }
func (s isa) addInt(x, y value) value { return s.binary(build.VPADDD, x, y) }
func (s isa) abs(x value) value       { return s.and(x, s.word(0x7fffffff)) }

// clamp passes NaN through: on one, minimum and maximum return their second operand.
func (s isa) clamp(x, low, high value) value {
	return s.binary(build.VMINPS, high, s.binary(build.VMAXPS, low, x))
}

// fused applies a multiply-add to a copy of x.
func (s isa) fused(op instruction, x, y, z value) value {
	return s.each(max(len(x), len(y), len(z)), func(i int, out reg.VecVirtual) {
		build.VMOVAPS(x.at(i), out)
		op(z.at(i), y.at(i), out)
	})
}

// overwrite applies a multiply-add to x itself, which saves the copy.
func overwrite(op instruction, x, y, z value) value {
	for i := range x {
		op(z.at(i), y.at(i), x[i])
	}
	return x
}

// mulAdd is x·y + z, and mulSubFrom is z − x·y.
func (s isa) mulAdd(x, y, z value) value     { return s.fused(build.VFMADD213PS, x, y, z) }
func (s isa) mulSubFrom(x, y, z value) value { return s.fused(build.VFNMADD213PS, x, y, z) }

// whereAtMost is v where x ≤ y, and zero elsewhere.
func (s isa) whereAtMost(x, y, v value) value {
	const lessOrEqual = operand.U8(2)
	return s.each(max(len(x), len(y)), func(i int, out reg.VecVirtual) {
		if s == avx512 {
			mask := build.K()
			build.VCMPPS(lessOrEqual, y.at(i), x.at(i), mask)
			build.VMOVAPS_Z(v.at(i), mask, out)
			return
		}
		build.VCMPPS(lessOrEqual, y.at(i), x.at(i), out)
		build.VANDPS(v.at(i), out, out)
	})
}

// wherePositive is y where x > 0, and z elsewhere.
func (s isa) wherePositive(x, y, z value) value {
	const less = operand.U8(1)
	zero := s.number(0)
	return s.each(len(x), func(i int, out reg.VecVirtual) {
		if s == avx512 {
			mask := build.K()
			build.VCMPPS(less, x.at(i), zero.at(i), mask)
			build.VBLENDMPS(y.at(i), z.at(i), mask, out)
			return
		}
		build.VCMPPS(less, x.at(i), zero.at(i), out)
		build.VBLENDVPS(out, y.at(i), z.at(i), out)
	})
}

func (s isa) rotateLeft(x value, by int) value {
	if s == avx512 {
		return s.immediate(build.VPROLD, by, x)
	}
	var rotated value
	for one := range slices.Chunk(x, 1) { // to spare registers
		rotated = append(rotated, s.xor(s.immediate(build.VPSLLD, by, one), s.immediate(build.VPSRLD, 32-by, one))...)
	}
	return rotated
}

// toNearest is the rounding mode of VROUNDPS and its kin, without exceptions.
const toNearest = 8

func (s isa) round(x value) value {
	if s == avx512 {
		return s.immediate(build.VRNDSCALEPS, toNearest, x)
	}
	return s.immediate(func(ops ...operand.Op) { build.VROUNDPS(ops[0], ops[1], ops[2]) }, toNearest, x)
}

// remainder is x minus the nearest whole number.
func (s isa) remainder(x value) value {
	if s == avx512 {
		return s.immediate(build.VREDUCEPS, toNearest, x)
	}
	return s.sub(x, s.round(x))
}
