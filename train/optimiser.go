package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

const (
	momentum    = 0.9
	smoothing   = 0.99
	clipNorm    = 1
	averaging   = 0.99
	warmUpShare = 0.02
)

// optimiser is AdamW with clipping, and a running average of the weights.
type optimiser struct {
	weights, average, first, second []float32

	// decay has the weight decay of each weight.
	decay, grad []float32
	// rates, if set, is the unit in which each weight is optimised.
	rates   []float32
	kernels *kernel.Set[float32]
}

func newOptimiser(layout *graph.Layout, start, rates []float32, decay float64) *optimiser {
	// The kernels take whole vectors, so every slice has spare capacity.
	vector := func() []float32 { return make([]float32, layout.Size, layout.Size+kernel.Vector) }
	o := &optimiser{vector(), vector(), vector(), vector(), vector(), vector(), nil, kernel.Sets[float32]()[0]}
	copy(o.weights, start)
	copy(o.average, start)
	for _, p := range layout.Parameters {
		copy(p.In(o.decay), slices.Repeat([]float32{float32(decay * p.Init.Decay)}, p.Size()))
	}
	if rates != nil {
		o.rates = vector()
		copy(o.rates, rates)
	}
	return o
}

// state names what a checkpoint must hold.
func (o *optimiser) state() map[string][]float32 {
	return map[string][]float32{
		"weights":     o.weights,
		"average":     o.average,
		"adam_first":  o.first,
		"adam_second": o.second,
	}
}

// step applies grad as the count-th gradient, and overwrites it. If that is not finite, it
// changes nothing and returns false.
func (o *optimiser) step(rate float64, count int) bool {
	grad := o.grad
	whole := kernel.WholeVectors(len(grad))
	if o.rates != nil {
		o.kernels.Map(kernel.Mul, grad[:whole], grad[:whole], o.rates[:whole], nil, 0, 0)
	}
	vector := blas32.Vector{N: len(grad), Inc: 1, Data: grad}
	norm := math.Sqrt(float64(blas32.Dot(vector, vector)))
	if !finite(norm) {
		return false
	}
	clip := min(1, clipNorm/norm)
	taken := float64(count)
	keep := min(averaging, taken/(taken+9)) // early on, a short memory
	for from := 0; from < whole; from += optimiserBlock {
		part := func(v []float32) []float32 { return v[from:min(whole, from+optimiserBlock)] }
		g := part(grad)
		w := part(o.weights)
		first := part(o.first)
		second := part(o.second)
		average := part(o.average)
		apply := func(fn kernel.Fn, out, x, y []float32, a, b float64) {
			o.kernels.Map(fn, out, x, y, nil, float32(a), float32(b))
		}
		blend := func(mean []float32, keep float64, x []float32, scale float64) {
			apply(kernel.Affine, mean, mean, nil, keep, 0)
			apply(kernel.AddScaled, mean, x, mean, (1-keep)*scale, 0)
		}
		blend(first, momentum, g, clip)
		apply(kernel.Mul, g, g, g, 0, 0)
		blend(second, smoothing, g, clip*clip)
		apply(kernel.Sqrt, g, second, nil, 0, 0)
		apply(kernel.Affine, g, g, nil, (1-math.Pow(momentum, taken))/math.Sqrt(1-math.Pow(smoothing, taken)), 1e-8)
		apply(kernel.Div, g, first, g, 0, 0)
		if o.rates != nil {
			apply(kernel.Mul, g, g, part(o.rates), 0, 0)
		}
		o.kernels.Map(kernel.MulAdd, g, part(o.decay), w, g, 0, 0)
		apply(kernel.AddScaled, w, g, w, -rate, 0)
		blend(average, keep, w, 1)
	}
	return true
}

// optimiserBlock keeps the passes over the weights in cache.
const optimiserBlock = 4096

// schedule is the share of the peak rate: a short warm-up, then a cosine down to zero.
func schedule(update, total int) float64 {
	progress := float64(update) / float64(total)
	return min(1, float64(update+1)/(warmUpShare*float64(total))) * (1 + math.Cos(math.Pi*progress)) / 2
}
