package program

import (
	"math"
	"slices"

	"github.com/nsde/nsde/internal/kernel"
)

// Interval holds every value that an entry can take.
type Interval struct{ Low, High float64 }

var anything = Interval{math.Inf(-1), math.Inf(1)}

// Ranges bounds each output of a program without a loop, over all inputs, by interval arithmetic.
func (p *Program) Ranges(weights []float32) []Interval {
	ranges := map[Value][]Interval{p.Input: slices.Repeat([]Interval{anything}, p.Widths[p.Input])}
	for _, in := range p.Code[Before] {
		out := make([]Interval, p.Widths[in.Out])
		for c := range out {
			out[c] = p.entryRange(in, c, ranges, weights)
			if !(out[c].Low <= out[c].High) {
				out[c] = anything
			}
		}
		ranges[in.Out] = out
	}
	if ranges[p.Output] == nil {
		return slices.Repeat([]Interval{anything}, p.Widths[p.Output])
	}
	return ranges[p.Output]
}

func (p *Program) entryRange(in Instruction, c int, ranges map[Value][]Interval, weights []float32) (sum Interval) {
	entry := func(m *Matrix, index int) Interval {
		if m.Constant {
			return exactly(p.Constants[m.Offset+index])
		}
		return exactly(float64(weights[m.Offset+index]))
	}
	if in.Copies > 1 {
		return anything
	}
	switch in.Op {
	case Pair:
		for i := in.Pairing.Start(c); i < in.Pairing.Ends[c]; i++ {
			sum = sum.plus(ranges[in.In[0]][in.Pairing.Left[i]].times(ranges[in.In[1]][in.Pairing.Right[i]]))
		}
		return sum
	case Dense:
		for i, x := range ranges[in.In[0]] {
			index := i*in.Weight.Columns + c
			if in.Transposed {
				index = c*in.Weight.Columns + i
			}
			sum = sum.plus(x.times(entry(in.Weight, index)))
		}
		if in.Bias != nil {
			sum = sum.plus(entry(in.Bias, c))
		}
		return sum
	case Route:
		for _, source := range in.Routing.Of(c) {
			sum = sum.plus(ranges[in.In[0]][source])
		}
		return sum
	case Map:
		var operands [3]Interval
		for i, v := range in.In[:in.Fn.Arity()] {
			operands[i] = ranges[v][c]
		}
		return mapRange(in, operands[0], operands[1], operands[2])
	}
	return anything
}

// leastSiLU is just below the minimum of x·sigmoid(x).
const leastSiLU = -0.2785

func mapRange(in Instruction, x, y, z Interval) Interval {
	switch in.Fn {
	case kernel.Affine:
		return x.times(exactly(in.A)).plus(exactly(in.B))
	case kernel.Add:
		return x.plus(y)
	case kernel.Mul:
		product := x.times(y)
		if in.In[0] == in.In[1] {
			product.Low = max(product.Low, 0)
		}
		return product
	case kernel.Div:
		if y.Low > 0 || y.High < 0 {
			return x.times(Interval{1 / y.High, 1 / y.Low})
		}
	case kernel.Clamp:
		return x.rising(func(v float64) float64 { return min(max(v, unlimited(in.A)), unlimited(in.B)) })
	case kernel.Tanh, kernel.Sigmoid, kernel.Exp, kernel.Log, kernel.Sqrt, kernel.Erf:
		return x.rising(in.Fn.Of)
	case kernel.SiLU:
		return Interval{leastSiLU, max(x.High, 0)}
	case kernel.Sin:
		return Interval{-1, 1}
	case kernel.Step:
		return Interval{0, 1}
	case kernel.Select:
		return Interval{min(y.Low, z.Low), max(y.High, z.High)}
	}
	return anything
}

// unlimited undoes the rounding of an infinite limit to the largest float32.
func unlimited(limit float64) float64 {
	if math.Abs(limit) >= math.MaxFloat32 {
		return limit * math.Inf(1)
	}
	return limit
}

func exactly(v float64) Interval { return Interval{v, v} }

func (a Interval) rising(f func(float64) float64) Interval { return Interval{f(a.Low), f(a.High)} }

func (a Interval) plus(b Interval) Interval { return Interval{a.Low + b.Low, a.High + b.High} }

func (a Interval) times(b Interval) Interval {
	product := func(x, y float64) float64 {
		if x == 0 || y == 0 { // the other stands for numbers without a bound, not for infinity
			return 0
		}
		return x * y
	}
	corners := []float64{product(a.Low, b.Low), product(a.Low, b.High), product(a.High, b.Low), product(a.High, b.High)}
	return Interval{slices.Min(corners), slices.Max(corners)}
}
