package engine

import (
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

type machine struct {
	vm          gorgonia.VM
	input, seed *graph.Node
	noises      []*graph.Node
	parameters  map[*graph.Node]graph.Parameter
	result      gorgonia.Value
	grads       map[*graph.Node]*gorgonia.Value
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

func (e *unrolled[T]) build(s shape) (*machine, error) {
	dtype := tensor.Float64
	if _, single := any(T(0)).(float32); single {
		dtype = tensor.Float32
	}
	g := graph.New(dtype, s.rows*s.paths, s.paths, e.Layout)
	m := &machine{input: g.Placeholder(e.Rollout.Inputs), grads: map[*graph.Node]*gorgonia.Value{}}
	g.Loop = func(state []*graph.Node, width int, step graph.Step) []*graph.Node {
		for range s.steps {
			var noise *graph.Node
			if width > 0 {
				noise = g.Placeholder(width)
				m.noises = append(m.noises, noise)
			}
			state = step(state, noise)
		}
		return state
	}
	return m, graph.Try(func() {
		result := e.Rollout.Body(g, m.input)
		if s.scored {
			result = e.Rollout.Loss(g, result)
		}
		m.parameters = g.Parameters()
		gorgonia.Read(result, &m.result)

		// Grad refuses a node that does not reach the cost.
		wrt := slices.DeleteFunc(leaves(result, map[*graph.Node]bool{}), func(n *graph.Node) bool {
			_, trained := m.parameters[n]
			return (!trained || !s.want.Weights) && (n != m.input || !s.want.Input)
		})
		if len(wrt) > 0 {
			m.seed = g.Placeholder(graph.Width(result))
			grads, err := gorgonia.Grad(gorgonia.Must(gorgonia.Sum(g.Mul(result, m.seed))), wrt...)
			if err != nil {
				panic(err)
			}
			for i, n := range wrt {
				m.grads[n] = new(gorgonia.Value)
				gorgonia.Read(grads[i], m.grads[n])
			}
		}
		m.vm = gorgonia.NewTapeMachine(g.Expr)
	})
}

func leaves(n *graph.Node, seen map[*graph.Node]bool) (found []*graph.Node) {
	if seen[n] {
		return nil
	}
	seen[n] = true
	if n.Op() == nil {
		return []*graph.Node{n}
	}
	for _, operand := range graph.Operands(n) {
		found = append(found, leaves(operand, seen)...)
	}
	return found
}

func (e *unrolled[T]) run(c call[T]) (loss float64, err error) {
	b := &c.batch
	rows := len(b.Inputs) / e.Rollout.Inputs
	s := shape{
		rows:  max(2, min(rows, machineLanes/b.Paths)), // Gorgonia treats one row as a vector
		paths: b.Paths, steps: b.Steps, scored: c.scored,
		want: program.Wanted{Weights: c.weightGrad != nil, Input: c.inputGrad != nil},
	}
	m := e.machines[s]
	if m == nil {
		if m, err = e.build(s); err != nil {
			return 0, err
		}
		e.machines[s] = m
	}
	clear(c.weightGrad)
	lanes := rows * b.Paths
	for first := 0; first < lanes; first += s.rows * b.Paths {
		used := min(s.rows*b.Paths, lanes-first)
		if err := e.runPart(m, c, first, used); err != nil {
			return 0, fmt.Errorf("on Gorgonia's machine: %w", err)
		}
		result := graph.Numbers(m.result)
		loss += floats.Sum(result[:used]) / float64(lanes)
		if c.out != nil {
			copy(c.out[first*e.Outputs:], graph.Convert[T](result[:used*e.Outputs]))
		}
		for n, value := range m.grads {
			grad := graph.Convert[T](graph.Numbers(*value))
			if n == m.input {
				copy(c.inputGrad[first*e.Rollout.Inputs:], grad[:used*e.Rollout.Inputs])
				continue
			}
			for i, v := range grad {
				c.weightGrad[m.parameters[n].Offset+i] += v
			}
		}
	}
	return loss, nil
}

// runPart runs used lanes from first on. Further lanes repeat the last, with a zero seed.
func (e *unrolled[T]) runPart(m *machine, c call[T], first, used int) error {
	b, width := &c.batch, e.Rollout.Inputs
	values := map[*graph.Node][]T{}
	ids := make([]uint32, m.input.Shape()[0])
	for l := range ids {
		lane := first + min(l, used-1)
		ids[l], values[m.input] = b.id(lane), append(values[m.input], b.Inputs[lane/b.Paths*width:][:width]...)
	}
	for step, n := range m.noises {
		values[n] = StepNoise[T](b.Key, ids, step, graph.Width(n))
	}
	for n, p := range m.parameters {
		values[n] = c.weights[p.Offset:][:p.Size()]
	}
	if m.seed != nil {
		values[m.seed] = make([]T, m.seed.Shape().TotalSize())
		if c.scored {
			copy(values[m.seed], slices.Repeat([]T{1 / T(len(b.Inputs)/width*b.Paths)}, used))
		} else {
			copy(values[m.seed], c.outGrad[first*e.Outputs:][:used*e.Outputs])
		}
	}
	for n, numbers := range values {
		if err := gorgonia.Let(n, graph.NewTensor(n.Dtype(), n.Shape()[0], n.Shape()[1], graph.Convert[float64](numbers))); err != nil {
			return err
		}
	}
	m.vm.Reset()
	return m.vm.RunAll()
}
