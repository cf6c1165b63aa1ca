package export

import (
	"cmp"
	"errors"
	"slices"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/internal/program"
)

// maxBytes keeps an export within what protobuf can hold.
const maxBytes = 1 << 30

// run is what a program needs besides its input. Without a loop, only weights matter.
type run struct {
	weights []float32
	turns   int
	// key and ids give the noise of each path.
	key uint64
	ids []uint32
}

// translation prints a program's instructions as ONNX nodes, with the loop unrolled. A
// value has the shape [rows, paths, features], or whatever broadcasts to that.
type translation struct {
	*builder
	*program.Program
	run

	names    map[program.Value]string
	matrices map[matrixUse]string
}

type matrixUse struct {
	program.Matrix
	flat bool
}

// print adds a program, and returns its output.
func (b *builder) print(lowered *program.Program, input string, r run) (string, error) {
	p := lowered.Finish(program.Wanted{})
	t := &translation{b, p, r, map[program.Value]string{p.Input: input}, map[matrixUse]string{}}
	err := t.phase(program.Before, 0)
	for step := 0; step < r.turns && err == nil; step++ {
		err = t.phase(program.Step, step)
	}
	if err = cmp.Or(err, t.phase(program.After, 0)); err != nil {
		return "", err
	}
	// An output that does not depend on the input still needs its rows.
	return b.op("Expand", t.names[p.Output], b.op("Shape", b.columns(input, 0, 1))), nil
}

func (t *translation) matrix(m *program.Matrix, flat bool) string {
	use := matrixUse{*m, flat}
	size := m.Rows * m.Columns
	if t.matrices[use] == "" {
		values := t.weights
		shape := []int{m.Rows, m.Columns}
		if m.Constant {
			values = graph.Convert[float32](t.Constants)
		}
		if flat {
			shape = []int{size}
		}
		t.matrices[use] = t.floats(values[m.Offset:][:size], shape...)
	}
	return t.matrices[use]
}

func (t *translation) phase(phase program.Phase, step int) error {
	for _, in := range t.Code[phase] {
		name, err := t.instruction(in, step)
		if err != nil {
			return err
		}
		t.names[in.Out] = name
	}
	if len(t.nodes)+len(t.rest) > maxBytes {
		return errors.New("the export would be larger than the limit of 1 GB")
	}
	return nil
}

func (t *translation) instruction(in program.Instruction, step int) (string, error) {
	x := t.names[in.In[0]]
	y := t.names[in.In[1]]
	z := t.names[in.In[2]]
	switch {
	case in.Copies > 1:
		return "", errors.New("cannot export a model that uses Each")
	case in.Op == program.Pair:
		return t.pair(x, y, in.Pairing), nil
	case in.Op == program.Map:
		return t.mapped(in, x, y, z), nil
	case in.Op == program.Route:
		return t.sum(t.route(x, in.Routing), y), nil
	case in.Op == program.Dense:
		return t.dense(in, x, y), nil
	case in.Op == program.Mix && in.Mix.Kind == graph.Mean:
		return t.with(integers("axes", 1), "ReduceMean", x), nil
	case in.Op == program.Noise:
		width := t.Widths[in.Out]
		return t.floats(engine.StepNoise[float32](t.key, t.ids, step, width), len(t.ids), width), nil
	}
	return "", errors.New("cannot export a model whose steps read, write or mix their paths")
}

// sum adds two values, either of which may be absent.
func (t *translation) sum(x, y string) string {
	if x == "" || y == "" {
		return x + y
	}
	return t.op("Add", x, y)
}

func (t *translation) dense(in program.Instruction, x, y string) string {
	product := ""
	if in.Weight != nil {
		weight := t.matrix(in.Weight, false)
		if in.Transposed {
			weight = t.op("Transpose", weight)
		}
		product = t.op("MatMul", x, weight)
	}
	if in.Bias != nil {
		y = t.matrix(in.Bias, true)
	}
	return t.sum(product, y)
}

// where is [graph.Graph.Select].
func (t *translation) where(mask, x, y string) string {
	return t.op("Where", t.op("Greater", mask, t.scalar(0)), x, y)
}

func (t *translation) route(x string, r *graph.Routing) string {
	picks := make([]int64, len(r.Ends))
	present := make([]float32, len(r.Ends))
	widest := 0
	for c := range r.Ends {
		for _, source := range r.Of(c) {
			picks[c] = int64(source)
			present[c] = 1
		}
		widest = max(widest, len(r.Of(c)))
	}
	if widest <= 1 {
		picked := t.with(integer("axis", -1), "Gather", x, t.indices(picks...))
		if slices.Contains(present, 0) {
			return t.where(t.floats(present, len(present)), picked, t.scalar(0))
		}
		return picked
	}
	sums := make([]float32, r.Inputs*len(r.Ends))
	for c := range r.Ends {
		for _, source := range r.Of(c) {
			sums[int(source)*len(r.Ends)+c]++
		}
	}
	return t.op("MatMul", x, t.floats(sums, r.Inputs, len(r.Ends)))
}

// pair adds the first product of every column, then the second, and so on.
func (t *translation) pair(x, y string, p *graph.Pairing) string {
	terms := 1
	for c, end := range p.Ends {
		terms = max(terms, int(end-p.Start(c)))
	}
	total := ""
	for term := range int32(terms) {
		factor := func(operand string, width int, sources []int32) string {
			return t.route(operand, graph.NewRouting(width, len(p.Ends), func(c int) []int {
				if i := p.Start(c) + term; i < p.Ends[c] {
					return []int{int(sources[i])}
				}
				return nil
			}))
		}
		total = t.sum(total, t.op("Mul", factor(x, p.LeftWidth, p.Left), factor(y, p.RightWidth, p.Right)))
	}
	return total
}

func (t *translation) mapped(in program.Instruction, x, y, z string) string {
	switch in.Fn {
	case kernel.Affine:
		if in.A == 1 && in.B == 0 {
			return x
		}
		return t.op("Add", t.op("Mul", x, t.scalar(in.A)), t.scalar(in.B))
	case kernel.AddScaled:
		return t.op("Add", t.op("Mul", x, t.scalar(in.A)), y)
	case kernel.MulAdd:
		return t.op("Add", t.op("Mul", x, y), z)
	case kernel.SiLU:
		return t.op("Mul", x, t.op("Sigmoid", x))
	case kernel.Clamp:
		return t.op("Clip", x, t.scalar(in.A), t.scalar(in.B))
	case kernel.Step:
		return t.op("Where", t.op("GreaterOrEqual", x, t.scalar(0)), t.scalar(1), t.scalar(0))
	case kernel.Select:
		return t.where(x, y, z)
	}
	return t.op(in.Fn.String(), []string{x, y}[:in.Fn.Arity()]...) // the others have their names in ONNX
}
