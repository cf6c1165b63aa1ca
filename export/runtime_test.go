package export

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file runs an ONNX model as the specification of opset 13 defines it, in float64.

// fields are those of a protobuf message by their numbers. A varint stays encoded.
type fields map[protowire.Number][][]byte

func parse(content []byte) fields {
	f := fields{}
	for len(content) > 0 {
		number, kind, size := protowire.ConsumeTag(content)
		content = content[size:]
		size = protowire.ConsumeFieldValue(number, kind, content)
		value := content[:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(content)
		}
		f[number] = append(f[number], value)
		content = content[size:]
	}
	return f
}

func (f fields) text(number protowire.Number) string { return string(f[number][0]) }

func (f fields) integers(number protowire.Number) (all []int) {
	for _, encoded := range f[number] {
		value, _ := protowire.ConsumeVarint(encoded)
		all = append(all, int(value))
	}
	return all
}

type array struct {
	shape  []int
	values []float64
}

// fill makes an array from a function of the index.
func fill(shape []int, value func(index []int) float64) array {
	size := 1
	for _, length := range shape {
		size *= length
	}
	a := array{shape, make([]float64, size)}
	index := make([]int, len(shape))
	for i := range a.values {
		rest := i
		for axis, length := range slices.Backward(shape) {
			index[axis] = rest % length
			rest /= length
		}
		a.values[i] = value(index)
	}
	return a
}

// at broadcasts the array to the index.
func (a array) at(index []int) float64 {
	offset := 0
	for axis, i := range index[len(index)-len(a.shape):] {
		if a.shape[axis] == 1 {
			i = 0
		}
		offset = offset*a.shape[axis] + i
	}
	return a.values[offset]
}

func (a array) integers() (all []int) {
	for _, v := range a.values {
		all = append(all, int(v))
	}
	return all
}

// with copies a shape or an index, and replaces one entry. A negative axis counts from the end.
func with(index []int, axis, value int) []int {
	index = slices.Clone(index)
	index[(axis+len(index))%len(index)] = value
	return index
}

func along(index []int, axis int) int { return index[(axis+len(index))%len(index)] }

func broadcast(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	for i, length := range b {
		own := &shape[len(a)-len(b)+i]
		if *own != 1 && length != 1 && *own != length {
			panic("the shapes do not broadcast")
		}
		*own = max(*own, length)
	}
	return shape
}

func choose(condition bool, x, y float64) float64 {
	if condition {
		return x
	}
	return y
}

var elementwise = map[string]func(v []float64) float64{
	"Add":            func(v []float64) float64 { return v[0] + v[1] },
	"Sub":            func(v []float64) float64 { return v[0] - v[1] },
	"Mul":            func(v []float64) float64 { return v[0] * v[1] },
	"Div":            func(v []float64) float64 { return v[0] / v[1] },
	"Sqrt":           func(v []float64) float64 { return math.Sqrt(v[0]) },
	"Exp":            func(v []float64) float64 { return math.Exp(v[0]) },
	"Log":            func(v []float64) float64 { return math.Log(v[0]) },
	"Tanh":           func(v []float64) float64 { return math.Tanh(v[0]) },
	"Sigmoid":        func(v []float64) float64 { return 1 / (1 + math.Exp(-v[0])) },
	"Clip":           func(v []float64) float64 { return min(max(v[0], v[1]), v[2]) },
	"Greater":        func(v []float64) float64 { return choose(v[0] > v[1], 1, 0) },
	"GreaterOrEqual": func(v []float64) float64 { return choose(v[0] >= v[1], 1, 0) },
	"Where":          func(v []float64) float64 { return choose(v[0] != 0, v[1], v[2]) },
}

func mapped(f func([]float64) float64, in []array) array {
	var shape []int
	for _, a := range in {
		shape = broadcast(shape, a.shape)
	}
	operands := make([]float64, len(in))
	return fill(shape, func(index []int) float64 {
		for i, a := range in {
			operands[i] = a.at(index)
		}
		return f(operands)
	})
}

func matMul(x, w array) array {
	if along(x.shape, -1) != w.shape[0] {
		panic("the shapes do not multiply")
	}
	return fill(with(x.shape, -1, w.shape[1]), func(index []int) (sum float64) {
		for k := range w.shape[0] {
			sum += x.at(with(index, -1, k)) * w.at([]int{k, along(index, -1)})
		}
		return sum
	})
}

func concat(in []array, axis int) array {
	total := 0
	for _, a := range in {
		total += along(a.shape, axis)
		if !slices.Equal(with(a.shape, axis, 0), with(in[0].shape, axis, 0)) {
			panic("the shapes do not join")
		}
	}
	return fill(with(in[0].shape, axis, total), func(index []int) float64 {
		i := along(index, axis)
		part := 0
		for ; i >= along(in[part].shape, axis); part++ {
			i -= along(in[part].shape, axis)
		}
		return in[part].at(with(index, axis, i))
	})
}

// apply runs one operator. The axis is its attribute, if it has one.
func apply(op string, in []array, axis int) array {
	x := in[0]
	switch op {
	case "MatMul":
		return matMul(x, in[1])
	case "Concat":
		return concat(in, axis)
	case "Transpose":
		return fill([]int{x.shape[1], x.shape[0]}, func(i []int) float64 { return x.at([]int{i[1], i[0]}) })
	case "Shape":
		return fill([]int{len(x.shape)}, func(i []int) float64 { return float64(x.shape[i[0]]) })
	case "Expand":
		return fill(broadcast(x.shape, in[1].integers()), x.at)
	case "Reshape": // with −1 first
		shape := in[1].integers()
		return array{
			with(shape, 0, len(x.values)/len(fill(shape[1:], func([]int) float64 { return 0 }).values)), x.values,
		}
	case "Gather":
		picks := in[1].integers()
		return fill(with(x.shape, axis, len(picks)), func(i []int) float64 {
			return x.at(with(i, axis, picks[along(i, axis)]))
		})
	case "Slice":
		from := in[1].integers()[0]
		to := in[2].integers()[0]
		axis := in[3].integers()[0]
		return fill(with(x.shape, axis, to-from), func(i []int) float64 {
			return x.at(with(i, axis, from+along(i, axis)))
		})
	case "ReduceMean":
		return fill(with(x.shape, axis, 1), func(i []int) (mean float64) {
			for k := range x.shape[axis] {
				mean += x.at(with(i, axis, k)) / float64(x.shape[axis])
			}
			return mean
		})
	}
	if elementwise[op] == nil {
		panic("the test has no operator " + op)
	}
	return mapped(elementwise[op], in)
}

func initializer(tensor fields) array {
	a := array{shape: tensor.integers(1)}
	if tensor.integers(2)[0] == typeInt64 {
		for raw := range slices.Chunk(tensor[9][0], 8) {
			a.values = append(a.values, float64(int64(binary.LittleEndian.Uint64(raw))))
		}
		return a
	}
	for raw := range slices.Chunk(tensor[9][0], 4) {
		a.values = append(a.values, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))))
	}
	return a
}

// runONNX returns every value of a model by its name.
func runONNX(content []byte, input array) map[string]array {
	graph := parse(parse(content)[7][0])
	values := map[string]array{"input": input}
	for _, encoded := range graph[5] {
		tensor := parse(encoded)
		values[tensor.text(8)] = initializer(tensor)
	}
	for _, encoded := range graph[1] {
		node := parse(encoded)
		var in []array
		for _, name := range node[1] {
			in = append(in, values[string(name)])
		}
		axis := 0
		for _, encoded := range node[5] {
			attribute := parse(encoded)
			axis = append(attribute.integers(3), attribute.integers(8)...)[0]
		}
		values[node.text(2)] = apply(node.text(4), in, axis)
	}
	return values
}
