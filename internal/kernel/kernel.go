// Package kernel is the arithmetic of one tile.
//
// A tile is a matrix laid out [feature][lane], with one noise path per lane and
// a multiple of Vector lanes. Every kernel has a portable Go form; float32 also
// has generated assembly, which the purego build tag turns off.
package kernel

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg kernel -neon ../kernels_arm64.s

// Float is a type that the kernels compute in.
type Float interface{ float32 | float64 }

const (
	// Vector is the granularity of a tile's lanes.
	Vector = 16
	// TileLanes is the usual width of a tile, which keeps a hidden layer in the first-level cache.
	TileLanes = 64
	// Block is the side of the square blocks in which Outer stores its result.
	Block = 4
)

type (
	mapFunc[T Float]   func(out, x, y, z []T, a, b T)
	denseFunc[T Float] func(out, x, w, bias, addend []T, outs, ins, perOut, perIn, lanes int)
)

// Set is one implementation of every kernel. Its methods panic on slices that
// are too short: that is a bug in the caller, and assembly would not notice it.
type Set[T Float] struct {
	Name string

	maps [fnCount]mapFunc[T]
	// dense[i] and paired[i] handle a strip of (i+1)*Vector lanes.
	dense   []denseFunc[T]
	paired  []pairedFunc[T]
	outer   func(grad, x, dy []T, inBlocks, outBlocks, lanes int)
	rowSums func(sums, x []T, rows, lanes int)
	route   func(out, x, addend []T, ends, sources []int32, lanes int)
	pair    func(out, x, y []T, ends, left, right []int32, lanes int)
	spread  func(out, x []T, sources []int32, rows, columns int)
	normals func(out []T, ids []uint32, pairs int, key0, key1, counter uint32)
}

// Sets lists what this CPU can run, fastest first. The last is the portable one.
func Sets[T Float]() []*Set[T] {
	native, _ := any(nativeSets()).([]*Set[T])
	return append(native, portableSet[T]())
}

// Map sets out[i] = fn(x[i], y[i], z[i]). Operands that fn does not take are ignored.
// The length is a multiple of Vector, and out may be one of the operands.
func (s *Set[T]) Map(fn Fn, out, x, y, z []T, a, b T) {
	n := len(out)
	arity := fn.Arity()
	if n%Vector != 0 || len(x) != n || arity > 1 && len(y) != n || arity > 2 && len(z) != n {
		panic("kernel: operands of unequal length")
	}
	s.maps[fn](out, x, y, z, a, b)
}

// Dense sets out[o] = start + Σ_i w[o*perOut+i*perIn]·x[i] for each row o of out,
// where start is bias[o], else the row addend[o], else zero.
func (s *Set[T]) Dense(out, x, w, bias, addend []T, outs, ins, perOut, perIn, lanes int) {
	checkDense(out, x, bias, addend, outs, ins, lanes)
	for at := 0; at < lanes; {
		vectors := min(len(s.dense), (lanes-at)/Vector)
		s.dense[vectors-1](out[at:], x[min(at, len(x)):], w[:outs*ins], bias, addend[min(at, len(addend)):], outs, ins,
			perOut, perIn, lanes)
		at += vectors * Vector
	}
}

func checkDense[T Float](out, x, bias, addend []T, outs, ins, lanes int) {
	if len(out) != outs*lanes || len(x) != ins*lanes || len(bias) != 0 && len(bias) != outs ||
		len(addend) != 0 && len(addend) != len(out) {
		panic("kernel: dense layer of the wrong shape")
	}
}

// WholeVectors rounds n up to a multiple of Vector.
func WholeVectors(n int) int { return (n + Vector - 1) / Vector * Vector }

// Blocks is the number of blocks that cover n rows.
func Blocks(n int) int { return (n + Block - 1) / Block }

// BlockIndex is where Outer keeps the entry (in, out) of a matrix with outs columns.
func BlockIndex(in, out, outs int) int {
	return (in/Block*Blocks(outs)+out/Block)*Block*Block + in%Block*Block + out%Block
}

// Outer adds Σ_lane x[i]·dy[o] to grad[BlockIndex(i, o, outs)]. To need no edge
// cases it reads x and dy up to a whole block, so both need that spare capacity.
func (s *Set[T]) Outer(grad, x, dy []T, ins, outs, lanes int) {
	in := Blocks(ins)
	out := Blocks(outs)
	s.outer(grad[:in*out*Block*Block], x[:in*Block*lanes], dy[:out*Block*lanes], in, out, lanes)
}

// RowSums adds each row of x to its Vector partial sums.
func (s *Set[T]) RowSums(sums, x []T, rows, lanes int) {
	s.rowSums(sums[:rows*Vector], x[:rows*lanes], rows, lanes)
}

// Route sets row r of out to addend's row (if any) plus the rows of x listed in
// sources[ends[r-1]:ends[r]].
func (s *Set[T]) Route(out, x, addend []T, ends, sources []int32, lanes int) {
	if len(out) != len(ends)*lanes || len(addend) != 0 && len(addend) != len(out) {
		panic("kernel: route of the wrong shape")
	}
	s.route(out, x, addend, ends, sources, lanes)
}

// Pair sets row r of out to the sum of the products of the rows left[i] of x and right[i] of y,
// for i in ends[r-1]:ends[r].
func (s *Set[T]) Pair(out, x, y []T, ends, left, right []int32, lanes int) {
	if len(out) != len(ends)*lanes || len(left) != len(right) {
		panic("kernel: pairing of the wrong shape")
	}
	s.pair(out, x, y, ends, left, right, lanes)
}

// Expand sets lane l of each row of out to lane sources[l] of that row of x, which has
// columns lanes. The sources go up in steps of 0 or 1, and x needs a Vector of spare capacity.
func (s *Set[T]) Expand(out, x []T, sources []int32, rows, columns int) {
	s.spread(out[:rows*len(sources)], x[:rows*columns+Vector], sources, rows, columns)
}

// Normals fills pairs of rows with independent standard normals. Each pair is a pure
// function of the key, the lane's id and a counter, which goes up from pair to pair.
func (s *Set[T]) Normals(out []T, ids []uint32, pairs int, key uint64, counter uint32) {
	s.normals(out[:2*pairs*len(ids)], ids, pairs, uint32(key), uint32(key>>32), counter)
}
