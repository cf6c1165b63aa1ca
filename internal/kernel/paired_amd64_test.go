//go:build !purego

package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// pairing has the paired kernels also where they would not be faster.
func pairing(t testing.TB) *Set[float32] {
	s := Sets[float32]()[0]
	if s.Name != "avx512" {
		t.Skip("the paired kernels need AVX-512")
	}
	s.paired = pairedAVX512
	return s
}

func TestPairedAgreesWithDense(t *testing.T) {
	s := pairing(t)
	rng := rand.New(rand.NewPCG(4, 4))
	for trial := range 200 {
		outs := 1 + rng.IntN(23)
		ins := 1 + rng.IntN(23)
		lanes := Vector * (1 + rng.IntN(6))
		x := random(rng, ins*lanes)
		w := random(rng, outs*ins)
		scratch := make([]float32, ins*PairedScratch)
		if trial%2 == 0 {
			s.Map(Tanh, x, x, nil, nil, 0, 0)
			scratch = nil
		}
		for _, start := range [][2][]float32{{}, {random(rng, outs), nil}, {nil, random(rng, outs*lanes)}} {
			for _, strides := range [][2]int{{1, outs}, {ins, 1}} {
				var p Packed[float32]
				p.Pack(w, outs, ins, strides[0], strides[1])
				agree(t, "paired", make([]float32, outs*lanes), 5e-5, func(set *Set[float32], out []float32) {
					if set.Name == s.Name {
						s.Paired(out, x, &p, start[0], start[1], scratch, lanes)
					} else {
						set.Dense(out, x, w, start[0], start[1], outs, ins, strides[0], strides[1], lanes)
					}
				})
			}
		}
	}
}

func TestPairedIsAccurateAtAnyScaleOfALane(t *testing.T) {
	const outs, ins, lanes = 64, 100, 3 * Vector
	s := pairing(t)
	rng := rand.New(rand.NewPCG(5, 5))
	scales := slices.Repeat([]float32{1e-15, 1e-6, 0, 1, 1e6, 1e15, float32(math.NaN()), 1}, lanes/8)
	x := random(rng, ins*lanes)
	w := random(rng, outs*ins)
	for i := range x {
		x[i] = x[i/lanes*lanes+lanes-1] * scales[i%lanes]
	}
	var p Packed[float32]
	p.Pack(w, outs, ins, 1, outs)
	got := make([]float32, outs*lanes)
	want := make([]float32, outs*lanes)
	s.Paired(got, x, &p, nil, nil, make([]float32, ins*PairedScratch), lanes)
	s.Dense(want, x, w, nil, nil, outs, ins, 1, outs, lanes)
	const typical = 40 // the size of an output at scale 1
	for i, v := range got {
		scale := float64(scales[i%lanes])
		if math.IsNaN(float64(v)) != math.IsNaN(scale) || math.Abs(float64(v-want[i])) > 2e-6*typical*scale {
			t.Fatalf("at scale %g, [%d] = %g, want %g", scale, i, v, want[i])
		}
		if same := got[i-i%lanes+i%8]; v != same && !math.IsNaN(scale) {
			t.Fatalf("equal lanes give %g and %g", v, same)
		}
	}
}

func BenchmarkPaired(b *testing.B) {
	s := pairing(b)
	rng := rand.New(rand.NewPCG(6, 6))
	for _, width := range []int{64, 256} {
		x := random(rng, width*TileLanes)
		w := random(rng, width*width)
		out := make([]float32, width*TileLanes)
		scratch := make([]float32, width*PairedScratch)
		var p Packed[float32]
		p.Pack(w, width, width, 1, width)
		for name, run := range map[string]func(){
			"plain":     func() { s.Dense(out, x, w, nil, nil, width, width, 1, width, TileLanes) },
			"afterTanh": func() { s.Paired(out, x, &p, nil, nil, nil, TileLanes) },
			"paired":    func() { s.Paired(out, x, &p, nil, nil, scratch, TileLanes) },
		} {
			b.Run(fmt.Sprint(name, width), func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}
