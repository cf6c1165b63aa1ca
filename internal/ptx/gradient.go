package ptx

import (
	"github.com/nsde/nsde/internal/program"
)

// A frame holds, for four lanes, what the reverse pass and the weights' gradient need:
// a row of ones, then the tape if it is a step's, then the logged operands.
const (
	eachStep = iota
	once
)

// A warp of "multiply" sums a patch of 16 × 64 products over its share of the frames.
const (
	patchShort, patchLong = 16, 64
	// PatchSize is the number of partial sums of one warp.
	PatchSize = patchShort * patchLong
	// FrameSlack is how far past the last frame a patch may read.
	FrameSlack = 4 * patchLong
	// A patch is described by its kind of frame and the first row of each side.
	patchFields = 3
)

type logged struct {
	frame int
	value program.Value
}

// product is the gradient of one use of a matrix, as patches from first on.
type product struct {
	matrix        program.Matrix
	columns       int
	first, across int
	swapped       bool // the matrix's columns are the patches' short side
}

type logging struct {
	frameRows [2]int
	logRows   map[logged]int
	written   map[logged]bool
	patches   []int
	products  []product
}

func frameOf(phase program.Phase) int {
	if phase == program.ReverseStep {
		return eachStep
	}
	return once
}

func (m *module) planLogging(s *stage) {
	m.frameRows, m.logRows, m.written = [2]int{1 + s.Rows[program.Tape], 1}, map[logged]int{}, map[logged]bool{}
	for phase, code := range s.Code {
		frame := frameOf(program.Phase(phase))
		// side is the first row of an operand in its frame, and its height.
		side := func(v program.Value) [2]int {
			if v == 0 {
				return [2]int{0, 1}
			}
			if s.Slots[v].Space == program.Tape {
				return [2]int{1 + s.Slots[v].Row, s.Widths[v]}
			}
			if key := (logged{frame, v}); m.logRows[key] == 0 {
				m.logRows[key], m.frameRows[frame] = m.frameRows[frame], m.frameRows[frame]+s.Widths[v]
			}
			return [2]int{m.logRows[logged{frame, v}], s.Widths[v]}
		}
		for _, in := range code {
			if in.Op == program.RowSum {
				in.In[0], in.In[1] = 0, in.In[0]
			} else if in.Op != program.Outer {
				continue
			}
			short, long := side(in.In[0]), side(in.In[1])
			p := product{matrix: *in.Trained(), columns: long[1], first: len(m.patches) / patchFields, swapped: short[1] > long[1]}
			if p.swapped {
				short, long = long, short
			}
			p.across = roundUp(long[1], patchLong) / patchLong
			for i := range roundUp(short[1], patchShort) / patchShort * p.across {
				m.patches = append(m.patches, frame, short[0]+i/p.across*patchShort, long[0]+i%p.across*patchLong)
			}
			m.products = append(m.products, p)
		}
	}
}

// move copies rows between the tile and its frames.
func (m *module) move(frame int, step string, tileRow, frameRow, rows int, outwards bool) {
	quads, index := m.lanes/4, m.i("mov.u32", "%ctaid.x")
	if frame == eachStep {
		index = m.mad(index, m.number(Steps), step)
	}
	frames := m.wide("mad.wide.u32", index, 4*m.lanes*m.frameRows[frame], m.address(StepFrames+Arg(frame)))
	inFrame := func(i string) string {
		row, quad := m.divide(i, quads)
		return m.wide("mad.wide.u32", m.mad(quad, m.frameRows[frame], row), 16, frames)
	}
	inTile := func(i string) string { return m.cell(m.mad(i, 4, 0)) }
	if outwards {
		m.spread(rows*quads, func(i string) {
			m.store("global", inFrame(i), 4*frameRow, m.load("shared", inTile(i), tileRow*m.lanes, 4)...)
		})
		return
	}
	m.copyVectors(rows*quads, func(i string) []string { return m.load("global", inFrame(i), 4*frameRow, 4) },
		func(i string, v []string) { m.store("shared", inTile(i), tileRow*m.lanes, v...) })
}

func (m *module) moveTape(s *stage, step string, outwards bool) {
	m.move(eachStep, step, s.base[program.Tape], 1, s.Rows[program.Tape], outwards)
	m.barrier()
}

func (s *stage) logOperands(in program.Instruction, phase program.Phase, step string) {
	for _, v := range in.In {
		if key := (logged{frameOf(phase), v}); s.logRows[key] != 0 && !s.written[key] {
			s.written[key] = true
			s.move(key.frame, step, s.row(v), s.logRows[key], s.Widths[v], true)
		}
	}
}

// multiply gives each thread 4 × 8 entries of its warp's patch.
func (m *module) multiply() {
	count := max(1, len(m.patches)/patchFields)
	warp, thread := m.divide(m.globalThread(), 32)
	split, patch := m.divide(warp, count)
	m.when(m.test("lt.u32", split, m.number(Splits)), func() {
		table, described := m.table(m.patches), m.mad(patch, patchFields, 0)
		stepwise := m.test("eq.s32", m.lookUp(table, described, 0), eachStep)
		stride := m.i("selp.u32", 16*m.frameRows[eachStep], 16*m.frameRows[once], stepwise)
		frames := m.mad(m.mad(m.number(Blocks), m.lanes/4, 0), m.i("selp.u32", m.number(Steps), 1, stepwise), 0)
		base := m.wide("selp.u64", m.address(StepFrames), m.address(OnceFrames), stepwise)
		down, across := m.divide(thread, 8)
		short := m.wide("mad.wide.u32", m.i("add.u32", m.lookUp(table, described, 1), down), 16, base)
		long := m.wide("mad.wide.u32", m.i("add.u32", m.lookUp(table, described, 2), across), 16, base)

		var sums [4][8]string
		for i := range 32 {
			sums[i/8][i%8] = m.f("mov", 0.0)
		}
		m.loop(split, frames, m.number(Splits), func(frame string) {
			xs, ys := m.wide("mad.wide.u32", frame, stride, short), m.wide("mad.wide.u32", frame, stride, long)
			var x, y [8][]string
			for i := range 8 {
				if y[i] = m.load("global.nc", ys, 32*i, 4); i < 4 {
					x[i] = m.load("global.nc", xs, 16*i, 4)
				}
			}
			for i := range 32 * 4 {
				m.set("fma.rn.f32", sums[i%4][i/16], x[i%4][i/4%4], y[i/16][i/4%4], sums[i%4][i/16])
			}
		})
		out := m.at(m.address(Partials), m.mad(warp, PatchSize, m.mad(down, patchLong, across)))
		for i := range 32 {
			m.store("global", out, i/8*4*patchLong+i%8*8, sums[i/8][i%8])
		}
	})
}

// GatherThreads is how many threads of "gather" share each weight.
const GatherThreads = 4

// gather adds up each weight's partial sums.
func (m *module) gather() {
	weight, part := m.divide(m.globalThread(), GatherThreads)
	sum, splits := m.f("mov", 0.0), m.number(Splits)
	for _, p := range m.products {
		entry := m.i("sub.u32", weight, p.matrix.Offset)
		m.when(m.test("lt.u32", entry, p.matrix.Rows*p.matrix.Columns), func() {
			short, long := m.divide(entry, p.columns)
			if p.swapped {
				short, long = long, short
			}
			patchRow, row := m.divide(short, patchShort)
			patchColumn, column := m.divide(long, patchLong)
			first := m.mad(m.i("add.u32", m.mad(patchRow, p.across, patchColumn), p.first), PatchSize, m.mad(row, patchLong, column))
			const atOnce = 8
			m.loop(part, splits, atOnce*GatherThreads, func(split string) {
				var terms [atOnce]string
				for k := range terms {
					own := m.i("add.u32", split, k*GatherThreads)
					at := m.mad(m.i("min.u32", own, m.i("sub.u32", splits, 1)), len(m.patches)/patchFields*PatchSize, first)
					terms[k] = m.f("selp", m.load("global.nc", m.at(m.address(Partials), at), 0, 1)[0], 0.0, m.test("lt.u32", own, splits))
				}
				for _, term := range terms {
					m.set("add.rn.f32", sum, sum, term)
				}
			})
		})
	}
	for apart := 1; apart < GatherThreads; apart *= 2 {
		m.set("add.rn.f32", sum, sum, m.set("shfl.sync.bfly.b32", m.register("f32"), sum, apart, 31, -1))
	}
	m.when(m.test("lt.u32", m.mad(part, m.weights, weight), m.weights), func() { m.store("global", m.at(m.address(WeightGrad), weight), 0, sum) })
}
