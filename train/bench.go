package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

// Workload is the shape of a benchmark: tanh networks for f and g, and the mean loss.
type Workload struct {
	Name  string  `json:"name"`
	Dim   int     `json:"d"`
	Width int     `json:"width"`
	Depth int     `json:"depth"`
	Steps int     `json:"steps"`
	Batch int     `json:"batch"`
	Paths int     `json:"paths"`
	Noise string  `json:"noise"`
	T     float64 `json:"T"`
	Dtype string  `json:"dtype"`
}

// Timing is the result of [Bench].
type Timing struct {
	Workload     string  `json:"workload"`
	Mode         string  `json:"mode"`
	Milliseconds float64 `json:"ms_per_step"`
	// GFLOPS counts the matrix products only.
	GFLOPS    float64 `json:"gflops"`
	Kernels   string  `json:"kernels"`
	Steps     int     `json:"timed_steps"`
	LossFirst float64 `json:"loss_first"`
	LossLast  float64 `json:"loss_last"`
}

// Bench gives the median time of the update that [Fit] takes, or without training of
// the forward pass and loss that scoring takes.
func Bench(ctx context.Context, w Workload, training bool, window time.Duration, o predict.Options) (Timing, error) {
	t, err := w.task(Options{Options: o})
	if err != nil {
		return Timing{}, fmt.Errorf("workload %q: %w", w.Name, err)
	}
	e, err := engine.New[float32](t.objective, o.Compute())
	if err != nil {
		return Timing{}, err
	}
	o.Begin("timing " + w.Name)
	m := newMember(t, 0)
	timing := Timing{Workload: w.Name, Mode: "train", Kernels: o.Compute().Kernels()}
	passes, step := 3.0, func() error { return m.update(e) }
	if !training {
		timing.Mode, passes, step = "predict", 1, func() (err error) { _, err = m.heldOutLoss(e); return err }
	}
	timing.LossFirst, err = m.heldOutLoss(e)
	err = cmp.Or(err, step())
	var times []float64
	for start := time.Now(); err == nil && (len(times) < 5 || time.Since(start) < window); err = cmp.Or(err, context.Cause(ctx)) {
		before := time.Now()
		err = step()
		times = append(times, time.Since(before).Seconds())
	}
	if err != nil {
		return Timing{}, err
	}
	slices.Sort(times)
	var products int
	for _, p := range t.model.Layout.Parameters {
		if p.Init.Decay > 0 {
			products += p.Size() * w.Steps * w.Batch * w.Paths
		}
	}
	median := times[len(times)/2]
	timing.Milliseconds, timing.GFLOPS, timing.Steps = 1e3*median, 2*passes*float64(products)/median/1e9, len(times)
	timing.LossLast, err = m.heldOutLoss(e)
	return timing, err
}

func (w Workload) task(o Options) (*task, error) {
	s := Settings{Target: []string{"y"}, Width: w.Width, Depth: w.Depth, Steps: w.Steps, Batch: w.Batch, Noise: w.Noise, Members: 1, Rate: 1e-3, Decay: new(0.0), Seed: new(0)}
	if err := s.Check(); err != nil {
		return nil, err
	}
	if min(w.Dim, w.Width, w.Depth, w.Steps, w.Batch, w.Paths) < 1 || w.Dim > maxInputs || w.Paths > maxLanes/w.Batch || cmp.Or(w.T, 1) != 1 || cmp.Or(w.Dtype, "float32") != "float32" {
		return nil, fmt.Errorf("it needs sizes from 1 up to the limits, T = 1 and float32")
	}
	s.Paths, s.Epochs = w.Paths, 5
	t := &task{settings: s, stepChoices: []int{w.Steps}, perEpoch: 100}
	net := model.MLP{Width: w.Width, Depth: w.Depth, Activation: model.Tanh}
	spec := model.Spec{Kind: model.SDE, Noise: w.Noise, Inputs: w.Dim, Outputs: 1, Steps: w.Steps, Drift: net, Diffusion: net, SigmaMin: 0.05, SigmaMax: 1, SigmaStart: 0.3}
	if err := t.build(predict.Info{Spec: spec}, o); err != nil {
		return nil, err
	}
	var err error
	if t.objective, err = engine.Compile(tableObjective(&t.model.Spec, Mean, w.Paths), t.model.Layout); err != nil {
		return nil, err
	}
	if err := t.checkMemory(o); err != nil {
		return nil, err
	}
	var encoded []float32
	width := t.objective.Rollout.Inputs
	t.encode = func(out []float32, row int) []float32 { return append(out, encoded[row*width:][:width]...) }
	rng := rand.New(rand.NewPCG(0, 0))
	t.heldOut, t.rows = [][]int32{nil}, &predict.Rows{Line: make([]float64, 2*w.Batch)}
	for row := range 2 * w.Batch {
		var sum float64
		for range w.Dim {
			x := rng.NormFloat64()
			encoded, sum = append(encoded, float32(x)), sum+x
		}
		if encoded = append(encoded, 0, float32(1+math.Sin(sum/math.Sqrt(float64(w.Dim))))); row < w.Batch {
			t.heldOut[0] = append(t.heldOut[0], int32(row))
		}
	}
	return t, nil
}
