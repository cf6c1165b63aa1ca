package graph

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Convert copies numbers into another precision.
func Convert[To, From float32 | float64](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}

// NewTensor copies numbers, given by rows, into a matrix for Gorgonia.
func NewTensor(dtype tensor.Dtype, rows, columns int, numbers []float64) *tensor.Dense {
	var backing any = Convert[float64](numbers)
	if dtype == tensor.Float32 {
		backing = Convert[float32](numbers)
	}
	return tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(backing))
}

// Numbers copies the entries of a Gorgonia value, by rows.
func Numbers(v gorgonia.Value) []float64 {
	if view, ok := v.(tensor.View); ok && view.IsMaterializable() {
		v = view.Materialize()
	}
	switch data := v.Data().(type) {
	case float32:
		return []float64{float64(data)}
	case float64:
		return []float64{data}
	case []float32:
		return Convert[float64](data)
	case []float64:
		return Convert[float64](data)
	}
	return nil
}
