package kernel

import (
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
)

const sentinel = 12345

func random(rng *rand.Rand, n int) []float32 {
	v := make([]float32, n)
	for i := range v {
		v[i] = float32(2 * rng.NormFloat64())
	}
	return v
}

// agree runs a kernel on every set, into a misaligned output between sentinels.
func agree(t *testing.T, name string, start []float32, tolerance float64, run func(s *Set[float32], out []float32)) {
	t.Helper()
	want := slices.Clone(start)
	run(portableSet[float32](), want)
	for _, s := range Sets[float32]() {
		padded := slices.Concat([]float32{sentinel}, start, []float32{sentinel})
		got := padded[1 : len(padded)-1 : len(padded)-1]
		run(s, got)
		if padded[0] != sentinel || padded[len(padded)-1] != sentinel {
			t.Fatalf("%s %s wrote outside its output", s.Name, name)
		}
		for i, w := range want {
			g, w := float64(got[i]), float64(w)
			if math.IsNaN(g) != math.IsNaN(w) || math.Abs(g-w) > tolerance*max(1, math.Abs(w)) {
				t.Fatalf("%s %s: [%d] = %v, want %v", s.Name, name, i, g, w)
			}
		}
	}
}

func TestMapsAgreeWithPortable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for fn := range fnCount {
		for _, n := range []int{16, 48, 64, 4016} {
			x := random(rng, n)
			y := random(rng, n)
			z := random(rng, n)
			x[3] = float32(math.NaN())
			x[4] = 20
			x[5] = -20
			agree(t, fn.String(), make([]float32, n), 3e-6, func(s *Set[float32], out []float32) {
				s.Map(fn, out, x, y, z, -0.7, 1.3)
			})
		}
	}
}

func TestBoundedFunctionsSaturate(t *testing.T) {
	x := slices.Repeat([]float32{-1e30, -200, 200, 1e30}, 4)
	for _, fn := range []Fn{Tanh, Sigmoid, Erf, SiLU, SiLUGrad} {
		agree(t, "saturation", make([]float32, 16), 0, func(s *Set[float32], out []float32) {
			s.Map(fn, out, x, x, nil, 0, 0)
		})
	}
}

func TestMatrixKernelsAgreeWithPortable(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		outs := 1 + rng.IntN(23)
		ins := 1 + rng.IntN(23)
		lanes := Vector * (1 + rng.IntN(6))
		x := random(rng, (ins+Block)*lanes)
		dy := random(rng, (outs+Block)*lanes)
		w := random(rng, outs*ins)
		out := make([]float32, outs*lanes)
		for _, start := range [][2][]float32{{}, {random(rng, outs), nil}, {nil, random(rng, outs*lanes)}} {
			for _, strides := range [][2]int{{1, outs}, {ins, 1}} {
				agree(t, "dense", out, 3e-5, func(s *Set[float32], out []float32) {
					s.Dense(out, x[:ins*lanes], w, start[0], start[1], outs, ins, strides[0], strides[1], lanes)
				})
			}
		}
		agree(t, "broadcast", out, 0, func(s *Set[float32], out []float32) {
			s.Dense(out, nil, nil, w[:outs], nil, outs, 0, 0, 0, lanes)
		})
		agree(t, "outer", random(rng, Blocks(ins)*Blocks(outs)*Block*Block), 1e-4,
			func(s *Set[float32], grad []float32) {
				s.Outer(grad, x, dy, ins, outs, lanes)
			})
		agree(t, "row sums", random(rng, ins*Vector), 1e-5, func(s *Set[float32], sums []float32) {
			s.RowSums(sums, x, ins, lanes)
		})

		picks := make([]int32, lanes)
		for l := 1; l < lanes; l++ {
			picks[l] = picks[l-1] + min(1, rng.Int32N(int32(outs)))
		}
		agree(t, "spread", out, 0, func(s *Set[float32], out []float32) { s.Expand(out, dy, picks, outs, lanes) })

		var ends, sources []int32
		for range outs {
			for range rng.IntN(4) {
				sources = append(sources, rng.Int32N(int32(ins)))
			}
			ends = append(ends, int32(len(sources)))
		}
		others := make([]int32, len(sources))
		for i := range others {
			others[i] = rng.Int32N(int32(outs))
		}
		agree(t, "pair", out, 1e-5, func(s *Set[float32], out []float32) {
			s.Pair(out, x, dy, ends, sources, others, lanes)
		})
		for _, addend := range [][]float32{nil, dy[:outs*lanes]} {
			agree(t, "route", out, 0, func(s *Set[float32], out []float32) {
				s.Route(out, x, addend, ends, sources, lanes)
			})
		}
	}
}

// The known answers are those that Random123 publishes.
func TestThreefryKnownAnswers(t *testing.T) {
	for _, c := range [][6]uint32{
		{0, 0, 0, 0, 0x6b200159, 0x99ba4efe},
		{0x13198a2e, 0x03707344, 0x243f6a88, 0x85a308d3, 0xc4923a9c, 0x483df7a0},
	} {
		if a, b := threefry(c[0], c[1], c[2], c[3]); a != c[4] || b != c[5] {
			t.Errorf("threefry(%x) = %x %x", c, a, b)
		}
	}
}

func TestNormals(t *testing.T) {
	const n = 100_016
	ids := make([]uint32, n)
	for i := range ids {
		ids[i] = uint32(i)
	}
	agree(t, "normals", make([]float32, 6*n), 5e-6, func(s *Set[float32], out []float32) {
		s.Normals(out, ids, 3, Key(1, 2), 3)
	})

	both := make([]float64, 2*n)
	portableSet[float64]().Normals(both, ids, 1, Key(1, 2), 3)
	first, second := both[:n], both[n:]
	for _, v := range [][]float64{first, second} {
		if mean, sd := stat.MeanStdDev(v, nil); math.Abs(mean) > 0.01 || math.Abs(sd-1) > 0.01 ||
			math.Abs(stat.ExKurtosis(v, nil)) > 0.06 {
			t.Errorf("mean %v, sd %v, excess kurtosis %v", mean, sd, stat.ExKurtosis(v, nil))
		}
	}
	if across, along := stat.Correlation(first, second, nil), stat.Correlation(first[1:], first[:n-1],
		nil); max(math.Abs(across), math.Abs(along)) > 0.01 {
		t.Errorf("correlations %v, %v", across, along)
	}
}

// avo would hand out Y16 and above without complaint, and those need AVX-512.
func TestAVX2KernelsUseSixteenRegisters(t *testing.T) {
	text, err := os.ReadFile("kernels_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`\bY(1[6-9]|[23]\d)\b`).Find(text); found != nil {
		t.Errorf("the assembly uses %s", found)
	}
}

func BenchmarkKernels(b *testing.B) {
	const lanes, width = TileLanes, 64
	rng := rand.New(rand.NewPCG(3, 3))
	x := random(rng, width*lanes)
	w := random(rng, width*width)
	out := make([]float32, width*lanes)
	ids := make([]uint32, lanes)
	for _, s := range Sets[float32]() {
		for name, run := range map[string]func(){
			"dense":   func() { s.Dense(out, x, w, nil, nil, width, width, 1, width, lanes) },
			"outer":   func() { s.Outer(out, x, w, width, width, lanes) },
			"tanh":    func() { s.Map(Tanh, out, x, nil, nil, 0, 0) },
			"normals": func() { s.Normals(out, ids, 4, 1, 2) },
		} {
			b.Run(s.Name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}
