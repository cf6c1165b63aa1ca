package model

import (
	"cmp"
	"fmt"
	"math"

	"github.com/nsde/nsde/graph"
)

// The activations.
const (
	SiLU = "silu"
	Tanh = "tanh"
	ReLU = "relu"
)

type activation struct {
	apply Field
	// low and high bound the slope.
	low, high float64
}

var activations = map[string]activation{
	SiLU: {(*graph.Graph).SiLU, -0.1, 1.1},
	Tanh: {(*graph.Graph).Tanh, 0, 1},
	ReLU: {func(g *graph.Graph, x *graph.Node) *graph.Node { return g.Clamp(x, 0, math.Inf(1)) }, 0, 1},
}

// MLP is a multilayer perceptron with Depth hidden layers.
type MLP struct {
	Width      int    `json:"width"`
	Depth      int    `json:"depth"`
	Activation string `json:"activation"`
	// Sharpness scales the first layer's starting weights, and Decay the weight decay. 0 means 1.
	Sharpness float64 `json:"sharpness,omitempty"`
	Decay     float64 `json:"decay,omitempty"`
}

// Head describes the last layer of an [MLP].
type Head struct {
	Outputs int
	// Gain scales the starting weights, and Bias is the starting bias.
	Gain float64
	Bias []float64
}

// Apply runs the network whose parameters are called name.0.weight, name.0.bias,
// and so on up to name.out.weight and name.out.bias.
func (m MLP) Apply(g *graph.Graph, name string, x *graph.Node, head Head) *graph.Node {
	sharpness := cmp.Or(m.Sharpness, 1)
	for layer := range m.Depth {
		x = m.dense(g, hiddenName(name, layer), x, m.Width, sharpness,
			graph.Init{Spread: hiddenBiasSpread * sharpness * sharpness})
		x = activations[m.Activation].apply(g, x)
		sharpness = 1
	}
	return m.dense(g, name+".out", x, head.Outputs, head.Gain, graph.Init{Mean: head.Bias})
}

// hiddenBiasSpread spreads the units' bends over the range of standardised data.
const hiddenBiasSpread = 0.5

func hiddenName(network string, layer int) string { return fmt.Sprint(network, ".", layer) }

func (m MLP) weights(g *graph.Graph, name string, inputs, outputs int, gain float64) *graph.Node {
	return g.Parameter(name+".weight", inputs, outputs, graph.Init{
		Spread: gain / math.Sqrt(float64(inputs)),
		Decay:  cmp.Or(m.Decay, 1),
	})
}

func bias(g *graph.Graph, name string, outputs int, init graph.Init) *graph.Node {
	return g.Broadcast(g.Parameter(name+".bias", 1, outputs, init))
}

func (m MLP) dense(g *graph.Graph, name string, x *graph.Node, outputs int, gain float64, init graph.Init) *graph.Node {
	return g.Add(g.MatMul(x, m.weights(g, name, graph.Width(x), outputs, gain)), bias(g, name, outputs, init))
}
