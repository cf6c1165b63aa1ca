package program

import (
	"testing"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/internal/kernel"
)

type node = *graph.Node

func loop(g *graph.Graph, x node, step func(x node) node) node {
	return g.Loop([]node{x}, 0, func(state []node, _ node) []node { return []node{step(state[0])} })[0]
}

func TestMistakesInABodyAreNamed(t *testing.T) {
	for mention, body := range map[string]func(*graph.Graph, node) node{
		"cannot be nested": func(g *graph.Graph, x node) node {
			return loop(g, x, func(x node) node { return loop(g, x, g.Tanh) })
		},
		"only one loop":           func(g *graph.Graph, x node) node { return loop(g, loop(g, x, g.Tanh), g.Tanh) },
		"2 columns into one of 1": func(g *graph.Graph, x node) node { return loop(g, x, g.Sum) },
		"only a loss may mix":     (*graph.Graph).LogMeanExp,
		"used after the loop": func(g *graph.Graph, x node) node {
			var inside node
			last := loop(g, x, func(x node) node {
				inside = g.Tanh(x)
				return inside
			})
			return g.Add(last, inside)
		},
	} {
		_, err := Lower(new(graph.Layout), graph.Rollout{Inputs: 2, Body: body})
		expect.Refused(t, err, mention)
	}
}

func TestMistakesInALossAreNamed(t *testing.T) {
	for mention, loss := range map[string]func(*graph.Graph, node) node{
		"cannot have the parameter scale": func(g *graph.Graph, x node) node {
			return g.MatMul(x, g.Parameter("scale", 2, 1, graph.Init{}))
		},
		"only the body of a rollout": func(g *graph.Graph, x node) node { return loop(g, x, g.Tanh) },
	} {
		_, err := LowerAcrossPaths(2, loss)
		expect.Refused(t, err, mention)
	}
}

func TestAFunctionWithoutAReverseRuleIsNamed(t *testing.T) {
	defer func(rule func(pullback)) { mapRules[kernel.Erf] = rule }(mapRules[kernel.Erf])
	delete(mapRules, kernel.Erf)
	_, err := Lower(new(graph.Layout), graph.Rollout{Inputs: 1, Body: (*graph.Graph).Erf})
	expect.Refused(t, err, "Erf has no reverse rule")
}
