package graph

import (
	"errors"
	"fmt"
)

// Scan is a rollout's time loop. The caller of the engine says how many steps it takes.
type Scan struct {
	// Start is the first state, in any number of parts.
	Start []*Node
	// Noise is the number of standard normals that each step gets.
	Noise int
	// Step returns the next state and, if it writes one, this step's output. Its noise
	// and its input are nil if they have no columns.
	Step func(state []*Node, noise, input *Node) (next []*Node, output *Node)
}

// Step advances a state by one step, given fresh standard normal noise.
type Step func(state []*Node, noise *Node) []*Node

// Driver repeats the step of a scan, and returns the last state. Each back end of the engine has one.
type Driver func(Scan) []*Node

type scanPhase uint8

const (
	beforeScan scanPhase = iota
	inScan
	afterScan
)

// Drive gives the graph the means to run one scan. With nil, it can run none.
func (g *Graph) Drive(d Driver) { g.driver = d }

// Scan runs the graph's time loop, and returns the last state.
func (g *Graph) Scan(s Scan) []*Node {
	switch {
	case g.phase == inScan:
		panic(errors.New("a loop cannot be nested in the step of another"))
	case g.driver == nil:
		panic(errors.New("only the body of a rollout can have a loop"))
	case g.phase == afterScan:
		panic(errors.New("a rollout has only one loop"))
	}
	step := s.Step
	s.Step = func(state []*Node, noise, input *Node) ([]*Node, *Node) {
		next, output := step(state, noise, input)
		checkShape(state, next)
		return next, output
	}
	g.phase = inScan
	last := g.driver(s)
	g.phase = afterScan
	return last
}

func checkShape(state, next []*Node) {
	if len(next) != len(state) {
		panic(fmt.Errorf("a step turned a state of %d parts into one of %d", len(state), len(next)))
	}
	for i, part := range state {
		if Width(next[i]) != Width(part) {
			panic(fmt.Errorf("a step turned a part of %d columns into one of %d", Width(part), Width(next[i])))
		}
	}
}

// Loop is [Graph.Scan] for steps without inputs or outputs of their own.
func (g *Graph) Loop(start []*Node, noise int, step Step) []*Node {
	return g.Scan(Scan{start, noise, func(state []*Node, noise, _ *Node) ([]*Node, *Node) {
		return step(state, noise), nil
	}})
}
