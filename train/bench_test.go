package train

import (
	"testing"

	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
)

// BenchmarkStep is for profiling; nsde bench gives the figures.
func BenchmarkStep(b *testing.B) {
	for _, w := range []Workload{
		{Name: "small", Dim: 4, Width: 32, Depth: 1, Steps: 16, Batch: 32, Paths: 8, Noise: model.Diagonal},
		{Name: "short", Dim: 16, Width: 64, Depth: 2, Steps: 16, Batch: 128, Paths: 16, Noise: model.Diagonal},
		{Name: "long", Dim: 8, Width: 64, Depth: 1, Steps: 200, Batch: 64, Paths: 16, Noise: model.Diagonal},
	} {
		k := must(w.task(Options{}))
		m := newMember(k, 0)
		e := must(engine.New[float32](k.objective, engine.Options{}))
		for mode, step := range map[string]func(){
			"train":   func() { _ = m.update(e) },
			"predict": func() { _, _ = m.heldOutLoss(b.Context(), e, m.average) },
		} {
			b.Run(w.Name+"/"+mode, func(b *testing.B) {
				for b.Loop() {
					step()
				}
			})
		}
	}
}
