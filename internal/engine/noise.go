package engine

import (
	"slices"

	"github.com/nsde/nsde/internal/kernel"
)

// keptNoise bounds the numbers that a tile keeps for the next one.
const keptNoise = 1 << 16

// noise draws the normals of a tile's lanes. Where rows share their paths, tile after
// tile needs the same ones, so it keeps those of the first steps.
type noise[T kernel.Float] struct {
	key        uint64
	ids, older []uint32
	shared     bool
	kept       []T
}

func (n *noise[T]) open(b *Batch[T], first, used int) {
	n.ids, n.older = n.older[:0], n.ids
	for l := range kernel.WholeVectors(used) {
		n.ids = append(n.ids, b.id(first+min(l, used-1)))
	}
	if n.key != b.Key || !slices.Equal(n.ids, n.older) {
		n.kept = n.kept[:0]
	}
	n.key, n.shared = b.Key, b.Shared != nil
}

// fill writes one step's noise, a row per coordinate. Normals come in pairs, so an odd
// last coordinate is drawn with its twin in the two rows of spare.
func (n *noise[T]) fill(k *kernel.Set[T], out, spare []T, step int) {
	at, width := step*len(out), len(out)/len(n.ids)
	if at < len(n.kept) {
		copy(out, n.kept[at:])
		return
	}
	counter := uint32(step * ((width + 1) / 2))
	k.Normals(out, n.ids, width/2, n.key, counter)
	if width%2 == 1 {
		k.Normals(spare, n.ids, 1, n.key, counter+uint32(width/2))
		copy(out[(width-1)*len(n.ids):], spare)
	}
	if n.shared && at == len(n.kept) && at < keptNoise {
		n.kept = append(n.kept, out...)
	}
}

// StepNoise returns the noise that lanes with these ids get at a step, a row per lane.
func StepNoise[T kernel.Float](key uint64, ids []uint32, step, width int) []T {
	lanes := kernel.WholeVectors(len(ids))
	n := noise[T]{key: key, ids: make([]uint32, lanes)}
	drawn := make([]T, (width+2)*lanes)
	byLane := make([]T, len(ids)*width)
	copy(n.ids, ids)
	n.fill(kernel.Sets[T]()[0], drawn[:width*lanes], drawn[width*lanes:], step)
	for i := range byLane {
		byLane[i] = drawn[i%width*lanes+i/width]
	}
	return byLane
}
