package graph

import (
	"testing"

	"gorgonia.org/tensor"
)

// In this chain, Gorgonia first gives two results one hash after about 45,000.
func TestResultsWithTheSameHashStayApart(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	const count = 60_000
	g := New(tensor.Float32, 2, 1, new(Layout))
	results := map[*Node]bool{}
	x := g.Placeholder(1)
	for range count {
		x = g.Tanh(x)
		results[x] = true
	}
	if len(results) != count {
		t.Errorf("%d results were merged with others", count-len(results))
	}
}
