package ptx

import (
	"math"

	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

func (w *writer) exp(rate float64, x string) string {
	return w.f("ex2.approx.ftz", w.f("mul.rn", x, rate/math.Ln2))
}

func (w *writer) sigmoid(rate float64, x string) string {
	return w.f("rcp.approx.ftz", w.f("add.rn", w.exp(-rate, x), 1.0))
}

// less is z − x·y.
func (w *writer) less(z any, x, y string) string { return w.f("fma.rn", w.f("neg", x), y, z) }

func (w *writer) mapped(in program.Instruction, x, y, z string) string {
	switch in.Fn {
	case kernel.Affine:
		return w.f("fma.rn", x, in.A, in.B)
	case kernel.Clamp:
		return w.f("min.NaN", w.f("max.NaN", x, in.A), in.B)
	case kernel.Step:
		return w.f("selp", 1.0, 0.0, w.test("ge.f32", x, 0.0))
	case kernel.Tanh:
		return w.f("fma.rn", w.sigmoid(2, x), 2.0, -1.0)
	case kernel.Sigmoid:
		return w.sigmoid(1, x)
	case kernel.SiLU:
		return w.f("mul.rn", x, w.sigmoid(1, x))
	case kernel.Exp:
		return w.exp(1, x)
	case kernel.Log:
		return w.f("mul.rn", w.f("lg2.approx", x), math.Ln2)
	case kernel.Sqrt:
		return w.f("sqrt.rn", x)
	case kernel.Erf: // Abramowitz and Stegun's 7.1.26
		t, sum := w.f("rcp.approx.ftz", w.f("fma.rn", w.f("abs", x), 0.3275911, 1.0)), w.f("mov", 1.061405429)
		for _, c := range []float64{-1.453152027, 1.421413741, -0.284496736, 0.254829592, 0} {
			sum = w.f("fma.rn", sum, t, c)
		}
		return w.f("copysign", x, w.less(1.0, sum, w.exp(-1, w.f("mul.rn", x, x))))
	case kernel.Sin:
		return w.f("sin.approx", w.f("fma.rn", w.f("cvt.rni.f32", w.f("mul.rn", x, 0.5/math.Pi)), -2*math.Pi, x))
	case kernel.Add:
		return w.f("add.rn", x, y)
	case kernel.Mul:
		return w.f("mul.rn", x, y)
	case kernel.Div:
		return w.f("div.full", x, y)
	case kernel.AddScaled:
		return w.f("fma.rn", x, in.A, y)
	case kernel.ClampGrad:
		return w.f("selp", w.f("selp", y, 0.0, w.test("le.f32", x, in.B)), 0.0, w.test("ge.f32", x, in.A))
	case kernel.TanhGrad:
		return w.f("mul.rn", w.less(1.0, x, x), y)
	case kernel.SigmoidGrad:
		return w.f("mul.rn", w.less(x, x, x), y)
	case kernel.SiLUGrad:
		s := w.sigmoid(1, x)
		return w.f("mul.rn", w.f("fma.rn", w.less(s, s, s), x, s), y)
	}
	return w.f("fma.rn", x, y, z)
}

// normals follows package kernel's.
func (w *writer) normals(id, counter string) (first, second string) {
	keys := [3]string{w.number(Key0), w.number(Key1)}
	keys[2] = w.i("xor.b32", w.i("xor.b32", keys[0], keys[1]), kernel.ThreefryParity)
	x0, x1 := w.i("add.u32", id, keys[0]), w.i("add.u32", counter, keys[1])
	for round := range kernel.ThreefryRounds {
		x0 = w.i("add.u32", x0, x1)
		x1 = w.i("xor.b32", w.i("shf.l.wrap.b32", x1, x1, kernel.ThreefryRotations[round%8]), x0)
		if n := round/4 + 1; round%4 == 3 {
			x0, x1 = w.i("add.u32", x0, keys[n%3]), w.i("add.u32", x1, w.i("add.u32", keys[(n+1)%3], n))
		}
	}
	uniform := w.f("fma.rn", w.set("cvt.rn.f32.u32", w.register("f32"), w.i("shr.u32", x0, 9)), 1./(1<<23), 1./(1<<24))
	radius := w.f("sqrt.approx", w.f("max", w.f("mul.rn", w.f("lg2.approx", uniform), -2*math.Ln2), 0.0))
	angle := w.f("mul.rn", w.set("cvt.rn.f32.s32", w.register("f32"), x1), 2*math.Pi/(1<<32))
	return w.f("mul.rn", radius, w.f("cos.approx", angle)), w.f("mul.rn", radius, w.f("sin.approx", angle))
}
