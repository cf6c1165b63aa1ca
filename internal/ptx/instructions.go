package ptx

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/program"
)

// stage is a program with its place in shared memory, where a value is laid out [row][lane].
type stage struct {
	*module
	*program.Program
	*program.Storage
	base [program.Spaces]int // in rows
}

func (s *stage) row(v program.Value) int { return s.base[s.Slots[v].Space] + s.Slots[v].Row }

// cell is the shared address of an entry of the tile, to which a value's offset is added.
func (m *module) cell(index string) string { return m.mad(index, 4, m.i("mov.u32", "tile")) }

func (s *stage) offset(v program.Value) int { return s.row(v) * s.lanes }

func (s *stage) read(v program.Value, cell string) string {
	if v == 0 {
		return ""
	}
	return s.load("shared", cell, s.offset(v), 1)[0]
}

// fill sets each entry of a value from its row and lane.
func (s *stage) fill(v program.Value, entry func(row, lane, cell string) string) {
	s.spread(s.Widths[v]*s.lanes, func(i string) {
		row, lane := s.divide(i, s.lanes)
		cell := s.cell(i)
		s.store("shared", cell, s.offset(v), entry(row, lane, cell))
	})
}

func (s *stage) phase(phase program.Phase, step string) {
	code := s.Code[phase]
	for i, in := range code {
		switch in.Op {
		case program.Map:
			s.fill(in.Out, func(_, _, cell string) string {
				return s.mapped(in, s.read(in.In[0], cell), s.read(in.In[1], cell), s.read(in.In[2], cell))
			})
		case program.Dense:
			s.dense(in)
		case program.Route:
			s.route(in)
		case program.Mix:
			s.mix(in)
		case program.Noise:
			s.noise(in.Out, step)
		default:
			s.logOperands(in, phase, step)
		}
		// Logging only reads, so it needs no barrier before an instruction that leaves its operands alone.
		if in.Out != 0 || i+1 == len(code) || s.overwrites(code[i+1], code[:i+1]) {
			s.barrier()
		}
	}
}

// overwrites reports whether next writes where the logging that ends before still reads.
func (s *stage) overwrites(next program.Instruction, before []program.Instruction) bool {
	for i := len(before) - 1; i >= 0 && before[i].Out == 0 && next.Out != 0; i-- {
		for _, v := range before[i].In {
			if v != 0 && s.row(v) < s.row(next.Out)+s.Widths[next.Out] && s.row(next.Out) < s.row(v)+s.Widths[v] {
				return true
			}
		}
	}
	return false
}

// dense gives each thread a patch of outputs and lanes, as large as keeps the block busy.
func (s *stage) dense(in program.Instruction) {
	outs, ins := s.Widths[in.Out], s.Widths[in.In[0]]
	high, wide := 4, 4
	for roundUp(outs, high)/high*s.lanes/wide < Threads/2 && high*wide > 1 || high > 1 && high >= 2*outs {
		if high >= wide || high >= 2*outs && high > 1 {
			high /= 2
		} else {
			wide /= 2
		}
	}
	s.spread(roundUp(outs, high)/high*s.lanes/wide, func(patch string) {
		first, lane := s.divide(patch, s.lanes/wide)
		first, lane = s.mad(first, high, 0), s.mad(lane, wide, 0)
		out, sums := s.cell(s.mad(first, s.lanes, lane)), make([][]string, high)
		exists := func(o int, body func()) {
			if outs%high == 0 {
				body()
			} else {
				s.when(s.test("lt.u32", first, outs-o), body)
			}
		}
		var bias []string
		if in.Bias != nil {
			bias = s.readPacked(s.packedAt(first), s.pack(use{*in.Bias, asBias}), high)
		}
		for o := range sums {
			for range wide {
				if sums[o] = append(sums[o], s.f("mov", 0.0)); bias != nil {
					s.set("mov.f32", sums[o][len(sums[o])-1], bias[o])
				}
			}
			if in.In[1] != 0 {
				exists(o, func() {
					for l, addend := range s.load("shared", out, s.offset(in.In[1])+o*s.lanes, wide) {
						s.set("mov.f32", sums[o][l], addend)
					}
				})
			}
		}

		if in.Weight != nil {
			matrix, stride := s.pack(weightUse(in)), roundUp(outs, 4)
			products := func(from any, count int) {
				x, w := s.cell(s.mad(from, s.lanes, lane)), s.packedAt(s.mad(from, stride, first))
				// All loads come first, so that their latencies overlap.
				xs, ws := make([][]string, count), make([][]string, count)
				for k := range count {
					xs[k], ws[k] = s.load("shared", x, s.offset(in.In[0])+k*s.lanes, wide), s.readPacked(w, matrix+k*stride, high)
				}
				for k := range count {
					for o, row := range sums {
						for l, sum := range row {
							s.set("fma.rn.f32", sum, ws[k][o], xs[k][l], sum)
						}
					}
				}
			}
			const unrolled = 16
			s.loop(0, ins/unrolled*unrolled, unrolled, func(k string) { products(k, unrolled) })
			products(s.i("mov.u32", ins/unrolled*unrolled), ins%unrolled)
		}
		for o, row := range sums {
			exists(o, func() { s.store("shared", out, s.offset(in.Out)+o*s.lanes, row...) })
		}
	})
}

func (s *stage) route(in program.Instruction) {
	r, fan := in.Routing, 0
	for c := range r.Ends {
		fan = max(fan, len(r.Of(c)))
	}
	sources := make([]int, len(r.Ends)*fan) // each plus 1, so that 0 is none
	for c := range r.Ends {
		for i, source := range r.Of(c) {
			sources[c*fan+i] = int(source) + 1
		}
	}
	table := s.table(sources)
	s.fill(in.Out, func(row, lane, cell string) string {
		sum := s.f("mov", 0.0)
		if in.In[1] != 0 {
			sum = s.read(in.In[1], cell)
		}
		add := func(first any, count int) {
			for i := range count {
				source := s.lookUp(table, s.mad(row, fan, first), i)
				term := s.read(in.In[0], s.cell(s.mad(s.i("max.s32", s.i("sub.s32", source, 1), 0), s.lanes, lane)))
				s.set("add.rn.f32", sum, sum, s.f("selp", term, 0.0, s.test("gt.s32", source, 0)))
			}
		}
		s.loop(0, fan/8*8, 8, func(i string) { add(i, 8) })
		add(fan/8*8, fan%8)
		return sum
	})
}

func (s *stage) mix(in program.Instruction) {
	paths := s.Shape.Paths
	s.fill(in.Out, func(row, lane, _ string) string {
		lane = s.i("min.u32", lane, s.Shape.Lanes-1)
		path := s.i("rem.u32", lane, paths)
		first := s.mad(row, s.lanes, s.i("sub.u32", lane, path))
		of := func(path any) string { return s.read(in.In[0], s.cell(s.i("add.u32", first, path))) }
		if in.Mix.Kind == graph.Roll {
			return of(s.i("rem.u32", s.i("add.u32", path, (in.Mix.By%paths+paths)%paths), paths))
		}
		combined := of(0)
		for p := 1; p < paths; p++ {
			combined = s.f(map[graph.MixKind]string{graph.Mean: "add.rn", graph.Max: "max.NaN"}[in.Mix.Kind], combined, of(p))
		}
		if in.Mix.Kind == graph.Mean {
			return s.f("mul.rn", combined, 1/float64(paths))
		}
		return combined
	})
}

func (s *stage) noise(out program.Value, step string) {
	width := s.Widths[out]
	pairs := (width + 1) / 2
	s.spread(pairs*s.lanes, func(i string) {
		pair, lane := s.divide(i, s.lanes)
		id := s.i("mov.b32", s.load("shared", s.cell(lane), s.idRow*s.lanes, 1)[0])
		first, second := s.normals(id, s.mad(step, pairs, pair))
		cell := s.cell(s.mad(pair, 2*s.lanes, lane))
		s.store("shared", cell, s.offset(out), first)
		s.when(s.test("lt.u32", pair, width/2), func() { s.store("shared", cell, s.offset(out)+s.lanes, second) })
	})
}
