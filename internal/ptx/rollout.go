package ptx

import (
	"github.com/nsde/nsde/internal/program"
)

// Shape is what a module is specialised for.
type Shape struct {
	Want program.Wanted
	// Lanes is those of one tile. With a loss, they are whole rows of Paths lanes each;
	// without one, Paths is 0.
	Lanes, Paths int
	// SharedLimit is the shared memory that a block may have, in bytes.
	SharedLimit int
}

// Module is the text of four kernels, to be run in this order: "pack", "rollout" and, for
// the weights' gradient, "multiply" and "gather". Sizes are in floats unless they say otherwise.
type Module struct {
	Text        string
	SharedBytes int
	// Constants follow the weights at the argument Weights.
	Constants []float64
	Packed    int
	// A tile needs StepFrame at StepFrames for each step, and OnceFrame at OnceFrames.
	StepFrame, OnceFrame int
	// "multiply" has a warp for each of Patches and each split, and each writes PatchSize partial sums.
	Patches int
}

type module struct {
	writer
	Shape Shape
	// lanes is the row length of a tile: Shape.Lanes, rounded up to whole vectors.
	lanes, rows int
	idRow       int
	onesRow     int
	weights     int

	packing
	logging
}

func (m *module) place(p *program.Program) *stage {
	s := &stage{module: m, Program: p, Storage: p.Storage()}
	for space, rows := range s.Rows {
		s.base[space], m.rows = m.rows, m.rows+rows
	}
	return s
}

// Print prints a lowered body, with its loss if shape.Paths is set. It returns nil if
// a tile does not fit in shared memory.
func Print(body, loss *program.Program, weights int, shape Shape) *Module {
	m := &module{Shape: shape, lanes: roundUp(shape.Lanes, 4), idRow: 0, onesRow: 1, rows: 2, weights: weights}
	main := m.place(body.Finish(shape.Want))
	var score *stage
	constants := main.Constants
	if shape.Paths > 0 {
		score = m.place(loss.Finish(program.Wanted{Input: shape.Want != program.Wanted{}}))
	}
	shared := 4 * m.rows * m.lanes
	if shared > shape.SharedLimit {
		return nil
	}
	m.planPacking(main)
	if m.resident = shared+4*m.packed <= shape.SharedLimit; m.resident {
		shared += 4 * m.packed
	}
	m.planLogging(main)

	m.kernel("rollout", func() { m.rollout(main, score) })
	m.kernel("pack", func() { m.packKernel(len(constants)) })
	m.kernel("multiply", m.multiply)
	m.kernel("gather", m.gather)
	return &Module{
		Text: m.module(), SharedBytes: shared, Constants: constants, Packed: m.packed,
		StepFrame: m.frameRows[eachStep] * m.lanes, OnceFrame: m.frameRows[once] * m.lanes, Patches: len(m.patches) / patchFields,
	}
}

func (m *module) rollout(main, score *stage) {
	first := m.mad(m.i("mov.u32", "%ctaid.x"), m.Shape.Lanes, m.number(FirstLane))
	used := m.i("min.u32", m.i("sub.u32", m.number(EndLane), first), m.Shape.Lanes)
	// Lanes beyond the used ones repeat the last, with a zero gradient.
	real := func(lane string) string { return m.i("add.u32", first, m.i("min.u32", lane, m.i("sub.u32", used, 1))) }
	ifUsed := func(lane, v string) string { return m.f("selp", v, 0.0, m.test("lt.u32", lane, used)) }
	entry := func(matrix Arg, row string, width int, column string) string {
		return m.at(m.wide("mad.wide.u32", row, 4*width, m.address(matrix)), column)
	}
	export := func(s *stage, v program.Value, to Arg) {
		m.spread(s.Widths[v]*m.lanes, func(i string) {
			lane, row := m.divide(i, s.Widths[v])
			m.when(m.test("lt.u32", lane, used), func() {
				m.store("global", entry(to, real(lane), s.Widths[v], row), 0, s.read(v, m.cell(m.mad(row, m.lanes, lane))))
			})
		})
	}
	hand := func(from *stage, source program.Value, to *stage, target program.Value) {
		to.fill(target, func(_, _, cell string) string { return from.read(source, cell) })
		m.barrier()
	}

	m.loadWeights()
	m.spread(m.lanes, func(lane string) {
		id, shared := m.i("add.u32", real(lane), m.number(FirstID)), m.address(SharedIDs)
		m.when(m.test("ne.u64", shared, 0), func() { m.set("mov.u32", id, m.lookUp(shared, m.i("rem.u32", real(lane), m.number(Paths)), 0)) })
		m.store("shared", m.cell(lane), m.idRow*m.lanes, m.set("mov.b32", m.register("f32"), id))
		m.store("shared", m.cell(lane), m.onesRow*m.lanes, m.f("mov", 1.0))
	})
	m.spread(main.Widths[main.Input]*m.lanes, func(i string) {
		lane, row := m.divide(i, main.Widths[main.Input])
		value := m.load("global.nc", entry(Inputs, m.i("div.u32", real(lane), m.number(Paths)), main.Widths[main.Input], row), 0, 1)
		m.store("shared", m.cell(m.mad(row, m.lanes, lane)), main.offset(main.Input), value...)
	})
	m.barrier()

	reverses, steps := m.Shape.Want != program.Wanted{}, m.number(Steps)
	main.phase(program.Before, "")
	m.loop(0, steps, 1, func(step string) {
		if main.phase(program.Step, step); reverses {
			m.moveTape(main, step, true)
		}
	})
	main.phase(program.After, "")

	switch {
	case score != nil:
		hand(main, main.Output, score, score.Input)
		score.phase(program.Before, "")
		if export(score, score.Output, Out); reverses {
			score.fill(score.OutputGrad, func(_, lane, _ string) string {
				return ifUsed(lane, m.set("mov.b32", m.register("f32"), m.number(Seed)))
			})
			m.barrier()
			score.phase(program.ReverseBefore, "")
			main.fill(main.OutputGrad, func(_, lane, cell string) string { return ifUsed(lane, score.read(score.InputGrad, cell)) })
		}
	case reverses:
		main.fill(main.OutputGrad, func(row, lane, _ string) string {
			return ifUsed(lane, m.load("global.nc", entry(OutGrad, real(lane), main.Widths[main.Output], row), 0, 1)[0])
		})
	default:
		export(main, main.Output, Out)
	}
	if !reverses {
		return
	}

	m.barrier()
	m.move(once, "", m.onesRow, 0, 1, true)
	main.phase(program.ReverseAfter, "")
	m.loop(0, steps, 1, func(done string) {
		step := m.i("sub.u32", m.i("sub.u32", steps, 1), done)
		m.move(eachStep, step, m.onesRow, 0, 1, true)
		m.moveTape(main, step, false)
		main.phase(program.ReverseStep, step)
	})
	if main.phase(program.ReverseBefore, ""); m.Shape.Want.Input {
		export(main, main.InputGrad, InputGrad)
	}
}
