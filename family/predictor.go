package family

import (
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
)

// Predictor is a model as graphs, from unscaled columns to what a user would print. An exporter
// encodes the columns, runs each member on them, and combines the members' outputs.
type Predictor struct {
	Columns data.Encoder
	// Member maps the encoded columns to the output of each path. Its loop takes Turns steps, on the noise of Paths.
	Member graph.Rollout
	Turns  int
	Paths  []uint32
	// Combine gives the results. It may mix the paths of a row, and must leave the same value on each.
	Combine func(g *graph.Graph, columns *graph.Node, members []*graph.Node) []Output
	// Metadata are further facts for whoever uses the results.
	Metadata map[string]string
}

// Output is one result of a [Predictor].
type Output struct {
	Name  string
	Value *graph.Node
}

// Average is the mean of some values.
func Average(g *graph.Graph, values []*graph.Node) *graph.Node {
	return g.Scale(1/float64(len(values)), g.Add(values[0], values[1:]...))
}

// PerTarget is a constant with an entry for each target.
func (c *Core) PerTarget(g *graph.Graph, value func(k int, target data.Feature) float64) *graph.Node {
	values := make([]float64, len(c.Targets))
	for k, target := range c.Targets {
		values[k] = value(k, target)
	}
	return g.Constant(values...)
}

// WhereLog picks, for each target, by whether it is on a log scale.
func (c *Core) WhereLog(g *graph.Graph, ifLog, otherwise *graph.Node) *graph.Node {
	isLog := c.PerTarget(g, func(_ int, target data.Feature) float64 {
		if target.Log {
			return 1
		}
		return 0
	})
	return g.Select(isLog, ifLog, otherwise)
}
