package graph

import "errors"

// Regroup describes the borders of [Graph.Each] to the engine: the same numbers, taken as Copies values.
type Regroup struct{ Copies int }

// TraceOnce makes [Graph.Each] build its body only once. The graph can then be lowered, but not run by Gorgonia.
func (g *Graph) TraceOnce() { g.tracesOnce = true }

// Each applies a function to every column of a matrix, and returns the results as columns.
// The function may use other values of the graph. The fast engine runs all columns side by side.
func (g *Graph) Each(points Matrix, body func(point *Node) *Node) Matrix {
	if g.inEach {
		panic(errors.New("Each cannot be nested"))
	}
	g.inEach = true
	defer func() { g.inEach = false }()
	count := points.Columns
	if g.tracesOnce && count > 1 {
		result := body(g.regroup(g.Entries(points), count, points.Rows))
		return ByRows(g.regroup(result, -count, Width(result)*count), Width(result))
	}
	results := make([]*Node, count)
	for j := range results {
		results[j] = body(g.Entries(points.Block(0, j, points.Rows, 1)))
	}
	byColumns := ByRows(g.Join(results...), count).T()
	return ByRows(g.Entries(byColumns), byColumns.Rows)
}

// regroup splits a value into copies, or with a negative count joins them.
func (g *Graph) regroup(x *Node, copies, width int) *Node {
	return Custom{Meaning: Regroup{copies}, Rows: g.lanes, Columns: width}.Apply(x)
}
