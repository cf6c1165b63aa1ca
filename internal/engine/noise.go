package engine

import "github.com/nsde/nsde/internal/kernel"

// fillNoise writes one step's noise, a row per coordinate. Normals come in pairs,
// so an odd last coordinate is drawn with its twin in the two rows of spare.
func fillNoise[T kernel.Float](k *kernel.Set[T], out, spare []T, ids []uint32, key uint64, step, width int) {
	counter := uint32(step * ((width + 1) / 2))
	k.Normals(out, ids, width/2, key, counter)
	if width%2 == 1 {
		k.Normals(spare, ids, 1, key, counter+uint32(width/2))
		copy(out[(width-1)*len(ids):], spare)
	}
}

// StepNoise returns the noise that lanes with these ids get at a step, a row per lane.
func StepNoise[T kernel.Float](key uint64, ids []uint32, step, width int) []T {
	lanes := kernel.WholeVectors(len(ids))
	padded, drawn, noise := make([]uint32, lanes), make([]T, (width+2)*lanes), make([]T, len(ids)*width)
	copy(padded, ids)
	fillNoise(kernel.Sets[T]()[0], drawn[:width*lanes], drawn[width*lanes:], padded, key, step, width)
	for i := range noise {
		noise[i] = drawn[i%width*lanes+i/width]
	}
	return noise
}
