//go:build nsde_cuda && linux

package train

import (
	"bytes"
	"context"
	"math"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/cuda"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/predict"
)

func needGPU(t *testing.T) {
	if _, err := cuda.Open(); err != nil {
		t.Skip(err)
	}
}

// difference is the GPU's relative distance from the CPU, in the loss or the gradient.
func difference(k *task, weights []float32, b engine.Batch[float32]) float64 {
	var losses [2]float64
	var grads [2][]float64
	for i, backend := range []string{engine.Fast, engine.CUDA} {
		grad := make([]float32, len(weights))
		losses[i] = must(must(engine.New[float32](k.objective, engine.Options{Backend: backend})).Loss(weights, b, grad))
		grads[i] = graph.Convert[float64](grad)
	}
	return max(math.Abs(losses[0]-losses[1])/max(1, math.Abs(losses[0])), floats.Distance(grads[0], grads[1], 2)/floats.Norm(grads[0], 2))
}

func TestGPUGradients(t *testing.T) {
	needGPU(t)
	seeded(t, 1)
	var worst float64
	for name, s := range variants() {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			k, weights, b := randomProblem(t, s)
			d := difference(k, graph.Convert[float32](weights), engine.Batch[float32]{Inputs: graph.Convert[float32](b.Inputs), Paths: b.Paths, Steps: b.Steps, Key: b.Key})
			if worst = max(worst, d); !(d <= 1e-4) {
				t.Fatalf("the difference is %v", d)
			}
		}))
	}
	// Weights in shared memory, weights that are streamed, and wide tiles.
	for _, w := range []Workload{{Dim: 16, Width: 64, Batch: 128}, {Dim: 61, Width: 250, Batch: 100}, {Dim: 16, Width: 64, Batch: 4000}} {
		w.Depth, w.Steps, w.Paths, w.Noise = 2, 6, 16, "diagonal"
		k := must(w.task(Options{}))
		m := must(newMember(k, 0, engine.Options{}))
		worst = max(worst, difference(k, m.weights, m.gather(m.training, 0, w.Batch, w.Steps, 1)))
	}
	within(t, "largest difference", worst, 0, 1e-4)
}

func TestGPUResumes(t *testing.T) {
	needGPU(t)
	run := func(engines ...string) (*Result, []byte) {
		o := Options{Dir: t.TempDir(), Resume: true}
		for _, o.Engine = range engines[:len(engines)-1] {
			ctx, cancel := context.WithCancel(t.Context())
			o.tamper = func(m *member) {
				if m.Update == 37 {
					cancel()
				}
			}
			_, err := Fit(ctx, smallTable(), small, o)
			refused(t, err, "canceled")
			cancel()
		}
		r := must(Fit(t.Context(), smallTable(), small, Options{Options: predict.Options{Engine: engines[len(engines)-1]}, Dir: o.Dir, Resume: true}))
		return r, must(os.ReadFile(filepath.Join(o.Dir, checkpoints.Checkpoint)))
	}
	whole, wholeBytes := run(engine.CUDA)
	if _, resumed := run(engine.CUDA, engine.CUDA); !bytes.Equal(resumed, wholeBytes) {
		t.Error("a resume on the GPU changed the bits")
	}
	onCPU, _ := run(engine.CUDA, engine.Fast)
	within(t, "RMSE after a resume on the CPU, against the GPU's", onCPU.HeldOut.RMSE/whole.HeldOut.RMSE, 0.99, 1.01)
}
