package export

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers below are those of onnx.proto.

const (
	producer  = "nsde"
	irVersion = 8
	opset     = 13

	typeFloat = 1
	typeInt64 = 7
)

type message []byte

func (m message) number(field protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) nested(field protowire.Number, content []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), content)
}

func (m message) text(field protowire.Number, s string) message { return m.nested(field, []byte(s)) }

func preamble() message { return message(nil).number(1, irVersion).text(2, producer) }

// attribute is an AttributeProto.
type attribute message

func integer(name string, v int) attribute {
	return attribute(message(nil).text(1, name).number(3, v).number(20, 2))
}

func integers(name string, v int) attribute {
	return attribute(message(nil).text(1, name).number(8, v).number(20, 7))
}

// builder collects a GraphProto. Tensors are known by their names.
type builder struct {
	nodes, rest message
	count       int
}

func (b *builder) fresh() string {
	b.count++
	return fmt.Sprint("t", b.count)
}

func (b *builder) node(out, op string, inputs []string, attributes ...attribute) string {
	var node message
	for _, input := range inputs {
		node = node.text(1, input)
	}
	node = node.text(2, out).text(4, op)
	for _, a := range attributes {
		node = node.nested(5, a)
	}
	b.nodes = b.nodes.nested(1, node)
	return out
}

func (b *builder) op(op string, inputs ...string) string { return b.node(b.fresh(), op, inputs) }

func (b *builder) with(a attribute, op string, inputs ...string) string {
	return b.node(b.fresh(), op, inputs, a)
}

func (b *builder) initializer(dataType int, values any, shape ...int) string {
	var tensor message
	for _, size := range shape {
		tensor = tensor.number(1, size)
	}
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // the values have a fixed size
	name := b.fresh()
	b.rest = b.rest.nested(5, tensor.number(2, dataType).text(8, name).nested(9, raw))
	return name
}

func (b *builder) floats(values []float32, shape ...int) string {
	return b.initializer(typeFloat, values, shape...)
}
func (b *builder) scalar(v float64) string { return b.floats([]float32{float32(v)}) }
func (b *builder) indices(values ...int64) string {
	return b.initializer(typeInt64, values, len(values))
}

// declare makes a matrix with any number of rows an input (11) or an output (12) of the graph.
func (b *builder) declare(field protowire.Number, name string, columns int) string {
	shape := message(nil).nested(1, message(nil).text(2, "rows")).nested(1, message(nil).number(1, columns))
	tensor := message(nil).number(1, typeFloat).nested(2, shape)
	b.rest = b.rest.nested(field, message(nil).text(1, name).nested(2, message(nil).nested(1, tensor)))
	return name
}

func (b *builder) input(name string, columns int) string { return b.declare(11, name, columns) }

func (b *builder) output(name, from string, columns int) {
	b.node(b.declare(12, name, columns), "Reshape", []string{from, b.indices(-1, int64(columns))})
}

func (b *builder) model(metadata map[string]string) []byte {
	m := preamble().nested(7, slices.Concat(b.nodes.text(2, producer), b.rest)).nested(8, message(nil).number(2, opset))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		m = m.nested(14, message(nil).text(1, key).text(2, metadata[key]))
	}
	return m
}

// columns slices the last axis.
func (b *builder) columns(x string, first, count int) string {
	return b.op("Slice", x, b.indices(int64(first)), b.indices(int64(first+count)), b.indices(-1))
}
