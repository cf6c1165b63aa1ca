package program

import (
	"errors"

	"github.com/nsde/nsde/graph"
)

// Within [graph.Graph.Each], a value has several copies of each feature, one after the other.
// To a kernel that is the same as so many times more lanes.

func (l *lowering) copiesOf(v Value) int { return max(1, l.copies[v]) }

// width is that of one copy.
func (l *lowering) width(v Value) int { return l.Widths[v] / l.copiesOf(v) }

// regroup splits a value into copies, or with a negative count joins them.
func (l *lowering) regroup(x Value, copies int) Value {
	if copies < 0 {
		x = l.repeated(x, -copies)
	}
	in := affine(1, x, 0)
	in.Out = l.newValue(l.Widths[x])
	phase := l.phases[x]
	l.Code[phase] = append(l.Code[phase], in)
	l.phases[in.Out] = phase
	l.copies[in.Out] = copies
	return in.Out
}

// repeated gives a value from outside to each copy.
func (l *lowering) repeated(x Value, copies int) Value {
	if x == 0 || l.copiesOf(x) == copies {
		return x
	}
	if l.copiesOf(x) > 1 {
		panic(errors.New("a value of one Each is used in another"))
	}
	key := [2]int{int(x), copies}
	if l.repeats[key] == 0 {
		spread := graph.Summing(l.Widths[x]*copies, l.Widths[x]).Transposed()
		l.repeats[key] = l.route(x, spread)
		l.copies[l.repeats[key]] = copies
		delete(l.made, l.repeats[key])
	}
	return l.repeats[key]
}

// alignCopies gives all operands as many copies as any has.
func (l *lowering) alignCopies(in *Instruction) {
	in.Copies = max(l.copiesOf(in.In[0]), l.copiesOf(in.In[1]), l.copiesOf(in.In[2]))
	for i, v := range in.In {
		in.In[i] = l.repeated(v, in.Copies)
	}
}
