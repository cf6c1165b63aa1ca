package ptx

import (
	"slices"

	"github.com/nsde/nsde/internal/program"
)

type role uint8

const (
	asWeight role = iota
	asTransposed
	asBias
)

type use struct {
	program.Matrix
	role role
}

// packing lays each use of a matrix out as [input][output], with rows of whole vectors,
// so that neighbouring threads read neighbouring weights.
type packing struct {
	uses   []use
	starts []int
	packed int
	// resident is set if the packed weights fit in shared memory, behind the tile.
	resident bool
}

func (u use) sides() (ins, outs int) {
	switch u.role {
	case asBias:
		return 1, u.Rows * u.Columns
	case asTransposed:
		return u.Columns, u.Rows
	}
	return u.Rows, u.Columns
}

func (p *packing) pack(u use) (start int) {
	if !slices.Contains(p.uses, u) {
		ins, outs := u.sides()
		p.uses, p.starts, p.packed = append(p.uses, u), append(p.starts, p.packed), p.packed+ins*roundUp(outs, 4)
	}
	return p.starts[slices.Index(p.uses, u)]
}

func weightUse(in program.Instruction) use {
	if in.Transposed {
		return use{*in.Weight, asTransposed}
	}
	return use{*in.Weight, asWeight}
}

func (m *module) planPacking(s *stage) {
	for _, in := range slices.Concat(s.Code[:]...) {
		if in.Op == program.Dense && in.Weight != nil {
			m.pack(weightUse(in))
		}
		if in.Op == program.Dense && in.Bias != nil {
			m.pack(use{*in.Bias, asBias})
		}
	}
}

func (m *module) packedAt(index string) string {
	if m.resident {
		return m.cell(index)
	}
	return m.at(m.address(Packed), index)
}

func (m *module) readPacked(address string, offset, count int) []string {
	if m.resident {
		return m.load("shared", address, m.rows*m.lanes+offset, count)
	}
	return m.load("global.nc", address, offset, count)
}

func (m *module) loadWeights() {
	if m.resident {
		m.copyVectors(m.packed/4, func(i string) []string { return m.load("global.nc", m.at(m.address(Packed), m.mad(i, 4, 0)), 0, 4) },
			func(i string, v []string) { m.store("shared", m.cell(m.mad(i, 4, 0)), m.rows*m.lanes, v...) })
	}
}

// copyVectors spreads a copy over the block, with several reads in flight for each thread.
func (m *module) copyVectors(count int, read func(i string) []string, write func(i string, v []string)) {
	if count == 0 {
		return
	}
	atOnce := min(8, roundUp(count, Threads)/Threads)
	m.loop(m.i("mov.u32", "%tid.x"), count, atOnce*Threads, func(first string) {
		indices, values := make([]string, atOnce), make([][]string, atOnce)
		for k := range atOnce {
			indices[k] = m.i("add.u32", first, k*Threads)
			values[k] = read(m.i("min.u32", indices[k], count-1))
		}
		for k, i := range indices {
			m.when(m.test("lt.u32", i, count), func() { write(i, values[k]) })
		}
	})
}

// packKernel has a thread for each weight and constant, which writes it wherever it is used.
func (m *module) packKernel(constants int) {
	thread := m.globalThread()
	m.when(m.test("lt.u32", thread, m.weights+constants), func() {
		value := m.load("global.nc", m.at(m.address(Weights), thread), 0, 1)
		for i, u := range m.uses {
			if u.Constant {
				u.Offset += m.weights
			}
			_, outs := u.sides()
			entry := m.i("sub.u32", thread, u.Offset)
			m.when(m.test("lt.u32", entry, u.Rows*u.Columns), func() {
				if row, column := m.divide(entry, u.Columns); u.role == asWeight {
					entry = m.mad(row, roundUp(outs, 4), column)
				} else if u.role == asTransposed {
					entry = m.mad(column, roundUp(outs, 4), row)
				}
				m.store("global", m.at(m.address(Packed), entry), m.starts[i], value...)
			})
		}
	})
}
