package graph

import "math"

// Matrix is a small matrix that each path has of its own. It is a view of a value's columns,
// so its transpose and its blocks cost nothing, and products skip the entries that are always zero.
type Matrix struct {
	Value         *Node
	Rows, Columns int
	// column is the column of Value that holds an entry, or −1 for a zero.
	column func(i, j int) int
}

// ByRows views a value as a matrix with some rows.
func ByRows(value *Node, rows int) Matrix {
	columns := Width(value) / rows
	return Matrix{value, rows, columns, func(i, j int) int { return i*columns + j }}
}

// Vector views a value as a matrix of one column.
func Vector(value *Node) Matrix { return ByRows(value, Width(value)) }

// Diagonal views a value as the diagonal of a matrix.
func Diagonal(value *Node) Matrix {
	return Matrix{value, Width(value), Width(value), func(i, j int) int {
		if i != j {
			return -1
		}
		return i
	}}
}

// Triangle is the number of entries of an n×n matrix on and below its diagonal.
func Triangle(n int) int { return n * (n + 1) / 2 }

// InTriangle is the place of an entry of a symmetric matrix in its lower triangle, by rows.
func InTriangle(i, j int) int { return Triangle(max(i, j)) + min(i, j) }

// Symmetric views a value as the lower triangle, by rows, of a symmetric matrix.
func Symmetric(value *Node) Matrix {
	n := int(math.Sqrt(2 * float64(Width(value))))
	return Matrix{value, n, n, InTriangle}
}

// Lower is [Symmetric] for a matrix with zeros above its diagonal.
func Lower(value *Node) Matrix {
	m := Symmetric(value)
	m.column = func(i, j int) int {
		if j > i {
			return -1
		}
		return InTriangle(i, j)
	}
	return m
}

// T is the transpose.
func (m Matrix) T() Matrix {
	return Matrix{m.Value, m.Columns, m.Rows, func(i, j int) int { return m.column(j, i) }}
}

// Block is the part of some size whose first entry is at a row and a column. Beyond the matrix it is zero.
func (m Matrix) Block(row, column, rows, columns int) Matrix {
	return Matrix{m.Value, rows, columns, func(i, j int) int {
		i += row
		j += column
		if i < 0 || j < 0 || i >= m.Rows || j >= m.Columns {
			return -1
		}
		return m.column(i, j)
	}}
}

type entry struct{ i, j int }

// entries lists the places of a matrix by rows: all, or those of its lower triangle.
func entries(rows, columns int, lower bool) (all []entry) {
	for i := range rows {
		for j := 0; j < columns && (!lower || j <= i); j++ {
			all = append(all, entry{i, j})
		}
	}
	return all
}

func (g *Graph) pick(m Matrix, places []entry) *Node {
	return g.Gather(m.Value, len(places), func(c int) int { return m.column(places[c].i, places[c].j) })
}

// Entries are those of a matrix, by rows.
func (g *Graph) Entries(m Matrix) *Node { return g.pick(m, entries(m.Rows, m.Columns, false)) }

// LowerEntries are those on and below the diagonal, by rows.
func (g *Graph) LowerEntries(m Matrix) *Node { return g.pick(m, entries(m.Rows, m.Columns, true)) }

// DiagonalEntries are those on the diagonal.
func (g *Graph) DiagonalEntries(m Matrix) *Node {
	return g.Gather(m.Value, m.Rows, func(i int) int { return m.column(i, i) })
}

func (g *Graph) product(a, b Matrix, lower bool) *Node {
	table := func(m Matrix) (columns []int32) {
		for _, e := range entries(m.Rows, m.Columns, false) {
			columns = append(columns, int32(m.column(e.i, e.j)))
		}
		return columns
	}
	lefts := table(a)
	rights := table(b.T())
	p := &Pairing{LeftWidth: Width(a.Value), RightWidth: Width(b.Value)}
	for _, e := range entries(a.Rows, b.Columns, lower) {
		for k, left := range lefts[e.i*a.Columns:][:a.Columns] {
			if right := rights[e.j*b.Rows+k]; left >= 0 && right >= 0 {
				p.Left = append(p.Left, left)
				p.Right = append(p.Right, right)
			}
		}
		p.Ends = append(p.Ends, int32(len(p.Left)))
	}
	return g.Pair(a.Value, b.Value, p)
}

// Product is a·b.
func (g *Graph) Product(a, b Matrix) Matrix { return ByRows(g.product(a, b, false), a.Rows) }

// LowerProduct is the lower triangle of a·b, by rows.
func (g *Graph) LowerProduct(a, b Matrix) *Node { return g.product(a, b, true) }

// Gram is the lower triangle of a·aᵀ, by rows.
func (g *Graph) Gram(a Matrix) *Node { return g.LowerProduct(a, a.T()) }

// Sandwich is the lower triangle of a·s·aᵀ, for a symmetric s given by its own.
func (g *Graph) Sandwich(a Matrix, s *Node) *Node {
	return g.LowerProduct(g.Product(a, Symmetric(s)), a.T())
}

// MatVec multiplies each path's own matrix m, stored by rows, with its vector v.
func (g *Graph) MatVec(m, v *Node) *Node {
	return g.Product(ByRows(m, Width(m)/Width(v)), Vector(v)).Value
}
