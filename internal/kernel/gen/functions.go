package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
	"gonum.org/v1/gonum/mat"
)

// interpolate returns the polynomial through f at the Chebyshev nodes of
// [low, high], constant term first. It is within a small factor of the best one.
func interpolate(f func(float64) float64, low, high float64, degree int) []float64 {
	n := degree + 1
	powers, values := mat.NewDense(n, n, nil), mat.NewVecDense(n, nil)
	for i := range n {
		x := (low+high)/2 + (high-low)/2*math.Cos(math.Pi*(float64(i)+0.5)/float64(n))
		values.SetVec(i, f(x))
		for j := range n {
			powers.Set(i, j, math.Pow(x, float64(j)))
		}
	}
	var coefficients mat.VecDense
	if err := coefficients.SolveVec(powers, values); err != nil {
		panic(err)
	}
	return coefficients.RawVector().Data
}

func (s isa) polynomial(x value, coefficients []float64) value {
	last := len(coefficients) - 1
	sum := s.mulAdd(x, s.number(coefficients[last]), s.number(coefficients[last-1]))
	for i := last - 2; i >= 0; i-- {
		c := s.number(coefficients[i])
		for j := range sum {
			build.VFMADD213PS(c[0], x[j], sum[j])
		}
	}
	return sum
}

// exp is e^(rate·x). Its constant term is exactly 1, so that tanh 0 is 0.
func (s isa) exp(rate float64, x value) value {
	fraction := append([]float64{1}, interpolate(func(r float64) float64 { return math.Expm1(r*math.Ln2) / r }, 0, 1, 4)...)
	t := s.mul(x, s.number(rate/math.Ln2))
	if s == avx512 {
		return s.binary(build.VSCALEFPS, s.polynomial(s.remainder(downward, t), fraction), t)
	}
	t = s.clamp(t, s.number(-127), s.number(128)) // the exponents of zero and infinity
	whole := s.round(downward, t)
	scale := s.immediate(build.VPSLLD, 23, s.addInt(s.unary(build.VCVTPS2DQ, whole), s.word(127)))
	return s.mul(s.polynomial(s.sub(t, whole), fraction), scale)
}

// overOnePlusExp is top/(1 + e^(rate·x)).
func (s isa) overOnePlusExp(top value, rate float64, x value) value {
	return s.div(top, s.add(s.exp(rate, x), s.number(1)))
}

// log is ln x for normal positive x, by the series of atanh on a mantissa in [√½, √2).
func (s isa) log(x value) value {
	rootHalf := math.Float32bits(math.Sqrt2 / 2)
	exponent := s.immediate(build.VPSRAD, 23, s.addInt(x, s.word(-rootHalf)))
	mantissa := s.binary(build.VPSUBD, x, s.immediate(build.VPSLLD, 23, exponent))
	one := s.number(1)
	r := s.div(s.sub(mantissa, one), s.add(mantissa, one))
	series := s.mul(r, s.polynomial(s.mul(r, r), []float64{2, 2. / 3, 2. / 5, 2. / 7, 2. / 9}))
	return s.mulAdd(s.unary(build.VCVTDQ2PS, exponent), s.number(math.Ln2), series)
}

// sinQuarter is sin 2πt for |t| ≤ ¼.
func (s isa) sinQuarter(t value) value {
	ratio := func(square float64) float64 { return math.Sin(2*math.Pi*math.Sqrt(square)) / math.Sqrt(square) }
	return s.mul(t, s.polynomial(s.mul(t, t), interpolate(ratio, 0, 1./16, 4)))
}

// sinHalf is sin 2πt for |t| ≤ ½.
func (s isa) sinHalf(t value) value {
	inner := s.clamp(t, s.number(-0.25), s.number(0.25))
	return s.sinQuarter(s.sub(s.add(inner, inner), t))
}

// erf writes erfc |x| as e^(−x²) times a polynomial in 1/(1 + |x|/2).
func (s isa) erf(x value) value {
	scaled := func(t float64) float64 { x := 2/t - 2; return math.Erfc(x) * math.Exp(x*x) }
	t := s.div(s.number(2), s.add(s.abs(x), s.number(2)))
	centred := s.polynomial(s.sub(t, s.number(0.65)), interpolate(func(u float64) float64 { return scaled(u + 0.65) }, -0.35, 0.35, 7))
	magnitude := s.mulSubFrom(centred, s.exp(-1, s.mul(x, x)), s.number(1))
	return s.xor(magnitude, s.and(x, s.word(1<<31)))
}

// operands loads the arguments of kernel.Map on demand.
type operands struct{ x, y, z, a, b func() value }

func (s isa) maps() {
	for _, fn := range []struct {
		name string
		body func(operands) value
	}{
		{"Affine", func(o operands) value { return s.mulAdd(o.x(), o.a(), o.b()) }},
		{"Clamp", func(o operands) value { return s.clamp(o.x(), o.a(), o.b()) }},
		{"Step", func(o operands) value { return s.whereAtMost(s.number(0), o.x(), s.number(1)) }},
		{"Tanh", func(o operands) value { return s.sub(s.overOnePlusExp(s.number(2), -2, o.x()), s.number(1)) }},
		{"Sigmoid", func(o operands) value { return s.overOnePlusExp(s.number(1), -1, o.x()) }},
		{"SiLU", func(o operands) value { x := o.x(); return s.overOnePlusExp(x, -1, x) }},
		{"Exp", func(o operands) value { return s.exp(1, o.x()) }},
		{"Log", func(o operands) value {
			x := o.x()
			root := s.unary(build.VSQRTPS, x) // root − root is NaN where the logarithm is not finite
			return s.add(s.log(x), s.sub(root, root))
		}},
		{"Sqrt", func(o operands) value { return s.unary(build.VSQRTPS, o.x()) }},
		{"Erf", func(o operands) value { return s.erf(o.x()) }},
		{"Sin", func(o operands) value {
			return s.sinHalf(s.remainder(toNearest, s.mul(o.x(), s.number(1/(2*math.Pi)))))
		}},
		{"Add", func(o operands) value { return s.add(o.x(), o.y()) }},
		{"Mul", func(o operands) value { return s.mul(o.x(), o.y()) }},
		{"Div", func(o operands) value { return s.div(o.x(), o.y()) }},
		{"AddScaled", func(o operands) value { return s.mulAdd(o.x(), o.a(), o.y()) }},
		{"ClampGrad", func(o operands) value {
			x := o.x()
			return s.whereAtMost(o.a(), x, s.whereAtMost(x, o.b(), o.y()))
		}},
		{"TanhGrad", func(o operands) value { x := o.x(); return s.mul(s.mulSubFrom(x, x, s.number(1)), o.y()) }},
		{"SigmoidGrad", func(o operands) value { x := o.x(); return s.mul(s.mulSubFrom(x, x, x), o.y()) }},
		{"SiLUGrad", func(o operands) value {
			x := o.x()
			sigmoid := s.overOnePlusExp(s.number(1), -1, x)
			return s.mul(s.mulAdd(s.mulSubFrom(sigmoid, sigmoid, sigmoid), x, sigmoid), o.y())
		}},
		{"MulAdd", func(o operands) value { return s.mulAdd(o.x(), o.y(), o.z()) }},
	} {
		s.begin("map"+fn.name, "func(out, x, y, z []float32, a, b float32)")
		out, x, y, z := pointer("out"), pointer("x"), pointer("y"), pointer("z")
		s.overLanes(byteCount(length("out")), func(n int, offset reg.Register) {
			from := func(base reg.Register) func() value {
				return func() value { return s.load(n, indexed(base, offset)) }
			}
			named := func(name string) func() value { return func() value { return s.argument(name) } }
			s.store(fn.body(operands{from(x), from(y), from(z), named("a"), named("b")}), indexed(out, offset))
		})
		finish()
	}
}

// normals follows kernel's portable normals, which its tests compare it with.
func (s isa) normals() {
	s.begin("normals", "func(first, second []float32, ids []uint32, key0, key1, counter uint32)")
	first, second, ids := pointer("first"), pointer("second"), pointer("ids")
	s.overLanes(byteCount(length("ids")), func(n int, offset reg.Register) {
		keys := [3]value{s.argument("key0"), s.argument("key1")}
		keys[2] = s.xor(s.xor(keys[0], keys[1]), s.word(0x1BD11BDA))
		x0, x1 := s.addInt(s.load(n, indexed(ids, offset)), keys[0]), s.addInt(s.argument("counter"), keys[1])
		for round := range 20 {
			x0 = s.addInt(x0, x1)
			x1 = s.xor(s.rotateLeft(x1, []int{13, 15, 26, 6, 17, 29, 16, 24}[round%8]), x0)
			if round%4 == 3 {
				k := round/4 + 1
				x0, x1 = s.addInt(x0, keys[k%3]), s.addInt(x1, s.addInt(keys[(k+1)%3], s.word(uint32(k))))
			}
		}
		uniform := s.mulAdd(s.unary(build.VCVTDQ2PS, s.immediate(build.VPSRLD, 9, x0)), s.number(1./(1<<23)), s.number(1./(1<<24)))
		radius := s.unary(build.VSQRTPS, s.mul(s.log(uniform), s.number(-2)))
		turns := s.mul(s.unary(build.VCVTDQ2PS, x1), s.number(1./(1<<32)))
		s.store(s.mul(radius, s.sinQuarter(s.sub(s.number(0.25), s.abs(turns)))), indexed(first, offset))
		s.store(s.mul(radius, s.sinHalf(turns)), indexed(second, offset))
	})
	finish()
}
