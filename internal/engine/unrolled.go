package engine

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// machineLanes bounds the lanes of one unrolled graph; larger batches run in parts.
const machineLanes = 2048

// unrolled is the plain back end: every step is a copy of the step graph, run on
// Gorgonia's tape machine and differentiated by gorgonia.Grad.
type unrolled[T kernel.Float] struct {
	*Compiled
	machines map[shape]*machine
}

type shape struct {
	rows, paths, steps int
	scored             bool
	want               program.Wanted
}

// machine is one unrolled graph, ready to run.
type machine struct {
	vm                 gorgonia.VM
	input              *graph.Node
	noises, stepInputs []*graph.Node
	parameters         map[*graph.Node]graph.Parameter
	// result is the output or the loss, and stepResults are the steps' outputs.
	result      *result
	stepResults []*result
	grads       map[*graph.Node]*gorgonia.Value
}

// result is a node whose value is read, and whose gradient is given by a seed.
type result struct {
	node, seed *graph.Node
	value      gorgonia.Value
}

func newResult(n *graph.Node) *result {
	r := &result{node: n}
	gorgonia.Read(n, &r.value)
	return r
}

func (e *unrolled[T]) Forward(weights []T, b Batch[T], out []T) error {
	_, err := e.run(call[T]{batch: b, weights: weights, out: out})
	return err
}

func (e *unrolled[T]) Loss(weights []T, b Batch[T], weightGrad []T) (float64, error) {
	return e.run(call[T]{batch: b, weights: weights, weightGrad: weightGrad, scored: true})
}

func (e *unrolled[T]) Pullback(weights []T, b Batch[T], outGrad, weightGrad, inputGrad []T) error {
	_, err := e.run(call[T]{batch: b, weights: weights, outGrad: outGrad, weightGrad: weightGrad, inputGrad: inputGrad})
	return err
}

// build tries again while two nodes share a hash, as Gorgonia's machine would take them for one. Each
// try has other hashes.
func (e *unrolled[T]) build(s shape) (*machine, error) {
	const tries = 20
	for range tries {
		m, err := e.buildOnce(s)
		if err != nil {
			return nil, err
		}
		nodes := m.input.Graph().AllNodes()
		hashes := map[uint32]bool{}
		for _, n := range nodes {
			hashes[n.Hashcode()] = true
		}
		if len(hashes) == len(nodes) {
			return m, graph.Try(func() { m.vm = gorgonia.NewTapeMachine(m.input.Graph()) })
		}
	}
	return nil, errors.New("the unrolled graph is too large for Gorgonia's machine")
}

func (e *unrolled[T]) buildOnce(s shape) (*machine, error) {
	dtype := tensor.Float64
	if _, single := any(T(0)).(float32); single {
		dtype = tensor.Float32
	}
	g := graph.New(dtype, s.rows*s.paths, s.paths, e.Layout)
	m := &machine{input: g.Placeholder(e.Rollout.Inputs), grads: map[*graph.Node]*gorgonia.Value{}}
	g.Drive(func(scan graph.Scan) []*graph.Node { return m.unroll(g, scan, s.steps, e.Rollout.StepInputs) })
	return m, graph.Try(func() {
		output := e.Rollout.Body(g, m.input)
		if s.scored {
			g.Drive(nil)
			output = e.Rollout.Loss(g, output)
		}
		m.parameters = g.Parameters()
		m.result = newResult(output)
		if s.want != (program.Wanted{}) {
			m.differentiate(g, s.want)
		}
	})
}

func (m *machine) unroll(g *graph.Graph, scan graph.Scan, steps, inputs int) []*graph.Node {
	placeholder := func(width int, all *[]*graph.Node) *graph.Node {
		if width == 0 {
			return nil
		}
		*all = append(*all, g.Placeholder(width))
		return (*all)[len(*all)-1]
	}
	state := scan.Start
	for range steps {
		var output *graph.Node
		state, output = scan.Step(state, placeholder(scan.Noise, &m.noises), placeholder(inputs, &m.stepInputs))
		if output != nil {
			m.stepResults = append(m.stepResults, newResult(output))
		}
	}
	return state
}

func (m *machine) differentiate(g *graph.Graph, want program.Wanted) {
	var terms []*graph.Node
	for _, r := range append([]*result{m.result}, m.stepResults...) {
		r.seed = g.Placeholder(graph.Width(r.node))
		terms = append(terms, g.Sum(g.Mul(r.node, r.seed)))
	}
	cost := g.Add(terms[0], terms[1:]...)
	// Grad refuses a node that does not reach the cost.
	wanted := slices.DeleteFunc(leaves(cost, map[*graph.Node]bool{}), func(n *graph.Node) bool {
		if _, trained := m.parameters[n]; trained {
			return !want.Weights
		}
		return !want.Input || n != m.input && !slices.Contains(m.stepInputs, n)
	})
	if len(wanted) == 0 {
		return
	}
	grads, err := gorgonia.Grad(gorgonia.Must(gorgonia.Sum(cost)), wanted...)
	if err != nil {
		panic(err)
	}
	for i, n := range wanted {
		m.grads[n] = new(gorgonia.Value)
		gorgonia.Read(grads[i], m.grads[n])
	}
}

// leaves lists the inputs that a gradient of n reaches.
func leaves(n *graph.Node, seen map[*graph.Node]bool) (found []*graph.Node) {
	if seen[n] {
		return nil
	}
	seen[n] = true
	if n.Op() == nil {
		return []*graph.Node{n}
	}
	operands := graph.Operands(n)
	op, differentiable := n.Op().(gorgonia.SDOp)
	for i, operand := range operands {
		if !differentiable || op.DiffWRT(len(operands))[i] {
			found = append(found, leaves(operand, seen)...)
		}
	}
	return found
}

func (e *unrolled[T]) run(c call[T]) (loss float64, err error) {
	b := &c.batch
	rows := len(b.Inputs) / e.Rollout.Inputs
	s := shape{
		rows:  max(2, min(rows, machineLanes/b.Paths)), // Gorgonia treats one row as a vector
		paths: b.Paths, steps: b.Steps, scored: c.scored,
		want: c.wanted(),
	}
	m := e.machines[s]
	if m == nil {
		if m, err = e.build(s); err != nil {
			return 0, err
		}
		e.machines[s] = m
	}
	clear(c.weightGrad)
	clear(c.inputGrad)
	clear(b.Tracks.InputGrads)
	lanes := rows * b.Paths
	for first := 0; first < lanes; first += s.rows * b.Paths {
		p := part[T]{machine: m, call: &c, first: first, used: min(s.rows*b.Paths, lanes-first), lanes: lanes}
		if err := p.run(); err != nil {
			return 0, fmt.Errorf("on Gorgonia's machine: %w", err)
		}
		loss += floats.Sum(graph.Numbers(m.result.value)[:p.used]) / float64(lanes)
		p.collect()
	}
	return loss, nil
}

// part is used lanes of a call from first on. The machine's further lanes repeat the last, with a zero seed.
type part[T kernel.Float] struct {
	*machine
	*call[T]
	first, used, lanes int
}

func (p part[T]) lane(l int) int { return p.first + min(l, p.used-1) }

// byRow gives each lane of a node its row's values at one of some steps.
func (p part[T]) byRow(n *graph.Node, from []T, step, steps, sharing int) (values []T) {
	width := graph.Width(n)
	for l := range n.Shape()[0] {
		row := p.lane(l) / p.batch.Paths / sharing
		values = append(values, from[(row*steps+step)*width:][:width]...)
	}
	return values
}

// seedFrom is the seed of a result, given the gradients of all lanes, or none.
func (p part[T]) seedFrom(r *result, grads []T, step, steps int) []T {
	width := graph.Width(r.node)
	seed := make([]T, r.node.Shape().TotalSize())
	for l := 0; l < p.used && grads != nil; l++ {
		copy(seed[l*width:], grads[((p.first+l)*steps+step)*width:][:width])
	}
	return seed
}

// deliver writes a value's lanes to a matrix of the caller's, if there is one.
func (p part[T]) deliver(value gorgonia.Value, to []T, step, steps int) {
	numbers := graph.Convert[T](graph.Numbers(value))
	width := len(numbers) / p.input.Shape()[0]
	for l := 0; l < p.used && to != nil; l++ {
		copy(to[((p.first+l)*steps+step)*width:], numbers[l*width:][:width])
	}
}

func (p part[T]) run() error {
	b := &p.batch
	values := map[*graph.Node][]T{p.input: p.byRow(p.input, b.Inputs, 0, 1, 1)}
	ids := make([]uint32, p.input.Shape()[0])
	for l := range ids {
		ids[l] = b.id(p.lane(l))
	}
	for step, n := range p.noises {
		values[n] = StepNoise[T](b.Key, ids, step, graph.Width(n))
	}
	for step, n := range p.stepInputs {
		values[n] = p.byRow(n, b.Tracks.Inputs, step, b.Steps, max(1, b.Tracks.Sharing))
	}
	for n, parameter := range p.parameters {
		values[n] = p.weights[parameter.Offset:][:parameter.Size()]
	}
	if p.result.seed != nil {
		outGrad := p.outGrad
		if p.scored {
			outGrad = slices.Repeat([]T{1 / T(p.lanes)}, p.first+p.used)
		}
		values[p.result.seed] = p.seedFrom(p.result, outGrad, 0, 1)
		for step, r := range p.stepResults {
			values[r.seed] = p.seedFrom(r, b.Tracks.OutputGrads, step, b.Steps)
		}
	}
	for n, numbers := range values {
		value := graph.NewTensor(n.Dtype(), n.Shape()[0], n.Shape()[1], graph.Convert[float64](numbers))
		if err := gorgonia.Let(n, value); err != nil {
			return err
		}
	}
	p.vm.Reset()
	return p.vm.RunAll()
}

// collect hands the outputs and the gradients to the caller.
func (p part[T]) collect() {
	tracks, steps := &p.batch.Tracks, p.batch.Steps
	p.deliver(p.result.value, p.out, 0, 1)
	for step, r := range p.stepResults {
		p.deliver(r.value, tracks.Outputs, step, steps)
	}
	for n, grad := range p.grads {
		if step := slices.Index(p.stepInputs, n); step >= 0 {
			p.deliver(*grad, tracks.InputGrads, step, steps)
		} else if n == p.input {
			p.deliver(*grad, p.inputGrad, 0, 1)
		} else {
			for i, v := range graph.Numbers(*grad) {
				p.weightGrad[p.parameters[n].Offset+i] += T(v)
			}
		}
	}
}
