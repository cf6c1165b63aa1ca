package program

import "slices"

// Space is a region of a tile's memory.
type Space uint8

// The spaces.
const (
	Fixed   Space = iota // lives as long as the tile; the loop's variables come first
	Tape                 // written by a step and read by its reverse: one frame per step
	Scratch              // lives within one phase
	Spaces
)

// Slot is where a value is kept: Rows rows from Row on.
type Slot struct {
	Space     Space
	Row, Rows int
}

// Storage gives every value of a finished program a slot.
type Storage struct {
	Slots     []Slot // by Value
	Rows      [Spaces]int
	StateRows int
}

// Storage plans memory so that scratch rows are reused while they are in cache.
func (p *Program) Storage() *Storage {
	s := &Storage{Slots: make([]Slot, len(p.Widths))}
	place := func(v Value, space Space) {
		if v != 0 && s.Slots[v].Rows == 0 {
			s.Slots[v] = Slot{space, s.Rows[space], p.Widths[v]}
			s.Rows[space] += p.Widths[v]
		}
	}
	for _, state := range p.States {
		place(state.Variable, Fixed)
	}
	s.StateRows = s.Rows[Fixed]
	for _, v := range []Value{p.Input, p.Output, p.InputGrad, p.OutputGrad} {
		place(v, Fixed)
	}

	home := map[Value]Phase{}
	for phase := range Phases {
		for _, in := range p.Code[phase] {
			for _, v := range append(in.In[:], in.Out) {
				if at, seen := home[v]; !seen {
					home[v] = phase
				} else if at == Step && phase == ReverseStep {
					place(v, Tape)
				} else if at != phase {
					place(v, Fixed)
				}
			}
		}
	}
	for _, code := range p.Code {
		s.placeScratch(p, code)
	}
	return s
}

func (s *Storage) placeScratch(p *Program, code []Instruction) {
	lastUse := map[Value]int{}
	for i, in := range code {
		for _, v := range in.In {
			lastUse[v] = i
		}
	}
	var live []Value // by row
	for i, in := range code {
		if in.Out == 0 || s.Slots[in.Out].Rows != 0 {
			continue
		}
		live = slices.DeleteFunc(live, func(v Value) bool { return lastUse[v] < i })
		slot := Slot{Scratch, 0, p.Widths[in.Out]}
		at := 0
		if dying := slices.IndexFunc(live, func(v Value) bool { return lastUse[v] == i }); in.Op == Map && dying >= 0 {
			s.Slots[in.Out], live[dying] = s.Slots[live[dying]], in.Out
			continue
		}
		for ; at < len(live) && s.Slots[live[at]].Row < slot.Row+slot.Rows; at++ {
			slot.Row = s.Slots[live[at]].Row + s.Slots[live[at]].Rows
		}
		s.Slots[in.Out] = slot
		live = slices.Insert(live, at, in.Out)
		s.Rows[Scratch] = max(s.Rows[Scratch], slot.Row+slot.Rows)
	}
}

// Borders lists what the middle phases take from Before, and what ReverseBefore takes from them.
// Before has no noise, so it gives all paths of a row the same values, and ReverseBefore
// is linear in what it takes.
func (p *Program) Borders() (started, returned []Value) {
	early := p.definedIn(Before)
	for _, v := range early {
		used := v == p.Output ||
			slices.ContainsFunc([]Phase{Step, After, ReverseAfter, ReverseStep}, func(phase Phase) bool {
				return p.reads(phase, v)
			})
		if v != 0 && used {
			started = append(started, v)
		}
	}
	own := append(early, p.definedIn(ReverseBefore)...)
	for _, in := range p.Code[ReverseBefore] {
		for _, v := range in.In {
			if v != 0 && !slices.Contains(own, v) && !slices.Contains(returned, v) {
				returned = append(returned, v)
			}
		}
	}
	return started, returned
}
