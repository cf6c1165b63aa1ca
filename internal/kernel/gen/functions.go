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
	powers := mat.NewDense(n, n, nil)
	values := mat.NewVecDense(n, nil)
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
		overwrite(build.VFMADD213PS, sum, x, s.number(coefficients[i]))
	}
	return sum
}

// octaves splits e^(rate·x) into 2^whole · 2^part, with |part| ≤ ½. It returns the part,
// and a function that multiplies by 2^whole.
func (s isa) octaves(rate float64, x value) (part value, scale func(value) value) {
	t := s.mul(x, s.number(rate/math.Ln2))
	if s == avx512 {
		whole := s.round(t)
		return s.remainder(t), func(v value) value { return s.binary(build.VSCALEFPS, v, whole) }
	}
	t = s.clamp(t, s.number(-127), s.number(128)) // the exponents of zero and infinity
	whole := s.round(t)
	part = s.sub(t, whole)
	power := s.immediate(build.VPSLLD, 23, s.addInt(s.unary(build.VCVTPS2DQ, whole), s.word(127)))
	return part, func(v value) value { return s.mul(v, power) }
}

// exp is e^(rate·x), and exactly 1 at 0.
func (s isa) exp(rate float64, x value) value {
	slope := interpolate(func(r float64) float64 { return math.Expm1(r*math.Ln2) / r }, -0.5, 0.5, 5)
	part, scale := s.octaves(rate, x)
	return scale(s.polynomial(part, append([]float64{1}, slope...)))
}

// logistic is 1/(1 + e^(rate·x)), and exactly ½ at 0. It writes 2^r as (p + r)/(p − r), where
// p = r·coth(r·ln 2/2) is nearly linear in r², so one division does for both fractions.
func (s isa) logistic(rate float64, x value) value {
	p := interpolate(func(square float64) float64 {
		return math.Sqrt(square) / math.Tanh(math.Sqrt(square)*math.Ln2/2)
	}, 0.04, 0.26, 1)
	r, scale := s.octaves(rate, x)
	above := s.add(r, s.number(1/p[1]))
	overwrite(build.VFMADD213PS, above, r, s.number(p[0]/p[1]))
	below := overwrite(build.VFMADD213PS, r, s.number(-2/p[1]), above)
	return s.div(below, s.add(below, scale(above)))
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
	centred := s.polynomial(s.sub(t, s.number(0.65)), interpolate(func(u float64) float64 {
		return scaled(u + 0.65)
	}, -0.35, 0.35, 7))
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
		{"Tanh", func(o operands) value {
			return overwrite(build.VFMSUB213PS, s.logistic(-2, o.x()), s.number(2), s.number(1))
		}},
		{"Sigmoid", func(o operands) value { return s.logistic(-1, o.x()) }},
		{"SiLU", func(o operands) value { x := o.x(); return s.mul(x, s.logistic(-1, x)) }},
		{"Exp", func(o operands) value { return s.exp(1, o.x()) }},
		{"Log", func(o operands) value {
			x := o.x()
			root := s.unary(build.VSQRTPS, x) // root − root is NaN where the logarithm is not finite
			return s.add(s.log(x), s.sub(root, root))
		}},
		{"Sqrt", func(o operands) value { return s.unary(build.VSQRTPS, o.x()) }},
		{"Erf", func(o operands) value { return s.erf(o.x()) }},
		{"Sin", func(o operands) value {
			return s.sinHalf(s.remainder(s.mul(o.x(), s.number(1/(2*math.Pi)))))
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
			sigmoid := s.logistic(-1, x)
			return s.mul(s.mulAdd(s.mulSubFrom(sigmoid, sigmoid, sigmoid), x, sigmoid), o.y())
		}},
		{"MulAdd", func(o operands) value { return s.mulAdd(o.x(), o.y(), o.z()) }},
		{"Select", func(o operands) value { return s.wherePositive(o.x(), o.y(), o.z()) }},
	} {
		s.begin("map"+fn.name, "func(out, x, y, z []float32, a, b float32)")
		out := pointer("out")
		x := pointer("x")
		y := pointer("y")
		z := pointer("z")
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
