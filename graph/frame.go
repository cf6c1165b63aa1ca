package graph

// Frame lays out the columns of a rollout's input, so that the graph and the code that
// packs its rows find each part by the same [Slot].
type Frame struct{ Width int }

// Slot is some columns of a [Frame].
type Slot struct{ first, width int }

// Add appends a slot.
func (f *Frame) Add(width int) Slot {
	f.Width += width
	return Slot{f.Width - width, width}
}

// Grow appends a row of zeros to a batch, and returns that row too.
func (f *Frame) Grow(batch []float32) (grown, row []float32) {
	grown = append(batch, make([]float32, f.Width)...)
	return grown, grown[len(batch):]
}

// Of is the slot's columns of a value, or nil if it has none.
func (s Slot) Of(g *Graph, input *Node) *Node {
	if s.width == 0 {
		return nil
	}
	return g.Columns(input, s.first, s.width)
}

// In is the slot's part of a row.
func (s Slot) In(row []float32) []float32 { return row[s.first:][:s.width:s.width] }
