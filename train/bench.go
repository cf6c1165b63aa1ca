package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/table"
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
	compute := engine.Options{Backend: o.Engine, Threads: o.Threads}
	e, err := engine.New[float32](t.objective, compute)
	if err != nil {
		return Timing{}, err
	}
	o.Begin("timing " + w.Name)
	m := newMember(t, 0)
	timing := Timing{Workload: w.Name, Mode: "train", Kernels: compute.Kernels()}
	passes := 3.0
	step := func() error { return m.update(e) }
	if !training {
		timing.Mode, passes = "predict", 1
		step = func() error {
			_, err := m.heldOutLoss(ctx, e, m.average)
			return err
		}
	}
	if timing.LossFirst, err = m.heldOutLoss(ctx, e, m.average); err != nil {
		return Timing{}, err
	}
	times, err := timeSteps(ctx, step, window)
	if err != nil {
		return Timing{}, err
	}
	var products int
	for _, p := range t.model.Layout.Parameters {
		if p.Init.Decay > 0 {
			products += p.Size() * w.Steps * w.Batch * w.Paths
		}
	}
	median := times[len(times)/2]
	timing.Milliseconds = 1e3 * median
	timing.GFLOPS = 2 * passes * float64(products) / median / 1e9
	timing.Steps = len(times)
	timing.LossLast, err = m.heldOutLoss(ctx, e, m.average)
	return timing, err
}

// timeSteps returns the seconds of each step but the first, rising.
func timeSteps(ctx context.Context, step func() error, window time.Duration) (times []float64, err error) {
	err = step()
	start := time.Now()
	for err == nil && (len(times) < 5 || time.Since(start) < window) {
		before := time.Now()
		err = step()
		times = append(times, time.Since(before).Seconds())
		err = cmp.Or(err, context.Cause(ctx))
	}
	slices.Sort(times)
	return times, err
}

func (w Workload) task(o Options) (*task, error) {
	s := Settings{
		Width: w.Width, Depth: w.Depth, Steps: w.Steps, Batch: w.Batch, Noise: w.Noise,
		Members: 1, Loss: table.Mean, Rate: 1e-3, Decay: new(0.0), Seed: new(0),
	}
	if err := s.CheckValues(); err != nil {
		return nil, err
	}
	inLimits := min(w.Dim, w.Width, w.Depth, w.Steps, w.Batch, w.Paths) >= 1 &&
		w.Dim <= family.MaxInputs && w.Paths <= maxLanes/w.Batch
	if !inLimits || cmp.Or(w.T, 1) != 1 || cmp.Or(w.Dtype, "float32") != "float32" {
		return nil, errors.New("it needs sizes from 1 up to the limits, T = 1 and float32")
	}
	s.Paths, s.Epochs = w.Paths, 5
	m, err := w.model(s, o)
	if err != nil {
		return nil, err
	}
	t, err := planTask(m, new(data.Table), w.rows(), s, o)
	if err != nil {
		return nil, err
	}
	// Every step takes the same work: one batch, on one grid.
	t.Steps = []int{w.Steps}
	t.HeldOut = [][]int32{t.rows.Outside()[:w.Batch]}
	t.settings.Batch, t.perEpoch = w.Batch, 100
	return t, t.checkMemory(o)
}

func (w Workload) model(s Settings, o Options) (*table.Model, error) {
	plain := data.Feature{Kind: data.Number, Scale: 1}
	draft := family.Draft{Settings: s, Options: o.Options}
	draft.Info.Inputs = slices.Repeat(data.Encoder{plain}, w.Dim)
	draft.Info.Targets = data.Encoder{plain}
	network := model.MLP{Width: w.Width, Depth: w.Depth, Activation: model.Tanh}
	spec := model.Spec{
		Kind: model.SDE, Noise: w.Noise, Steps: w.Steps, Drift: network, Diffusion: network,
		Sigma: model.Sigma{Min: 0.05, Max: 1, Start: 0.3},
	}
	m, err := table.New(draft.NewCore(), table.Architecture{Spec: spec, Inputs: w.Dim, Outputs: 1})
	if err != nil {
		return nil, err
	}
	return m, draft.DrawWeights(m.Core)
}

// rows are a batch to hold out, and as many to train on, or enough for a plan.
func (w Workload) rows() *family.Rows {
	rng := rand.New(rand.NewPCG(0, 0))
	rows := &family.Rows{Inputs: make(data.Codes, w.Dim), Targets: make(data.Codes, 1)}
	rows.Line = make([]float64, max(2*w.Batch, family.MinRows))
	for range rows.Line {
		var sum float64
		for j := range rows.Inputs {
			x := rng.NormFloat64()
			rows.Inputs[j] = append(rows.Inputs[j], x)
			sum += x
		}
		rows.Targets[0] = append(rows.Targets[0], 1+math.Sin(sum/math.Sqrt(float64(w.Dim))))
	}
	return rows
}
