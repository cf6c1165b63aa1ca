//go:build nsde_cuda && linux

package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/nsde/nsde/internal/cuda"
)

func needGPU(t *testing.T) {
	if _, err := cuda.Open(); err != nil {
		t.Skip(err)
	}
}

func TestGPUAgreesWithCPU(t *testing.T) {
	needGPU(t)
	c := compile(t, tangled)
	for _, size := range [][3]int{{1, 1, 1}, {7, 3, 5}, {5, 33, 2}, {2, 150, 3}, {70, 2, 0}, {3000, 5, 4}} {
		b := Batch[float32]{Inputs: normals[float32](3 * size[0]), Paths: size[1], Steps: size[2], Key: 9<<32 + 5, FirstID: 3}
		if size[0] == 7 {
			b.Shared = []uint32{8, 1, 4}
		}
		got := scored(t, c, open[float32](t, c, Options{Backend: CUDA}), b)
		near(t, "result", got, scored(t, c, open[float32](t, c, Options{}), b), 3e-4)
		if !slices.Equal(got, scored(t, c, open[float32](t, c, Options{Backend: CUDA}), b)) {
			t.Error("a second run gave other bits")
		}
	}
}

func TestGPURefusals(t *testing.T) {
	if err := cuda.Supported(7, 5); err == nil || !strings.Contains(err.Error(), "7.5") {
		t.Errorf("an old card gets %v", err)
	}
	needGPU(t)
	c := compile(t, tangled)
	e, b := open[float32](t, c, Options{Backend: CUDA}), Batch[float32]{Inputs: normals[float32](3), Paths: 64, Steps: 1 << 30}
	if _, err := e.Loss(c.Layout.Initial(1), b, make([]float32, c.Layout.Size)); err == nil || !strings.Contains(err.Error(), "too little free memory") {
		t.Errorf("a tape of terabytes gets %v", err)
	}
}
