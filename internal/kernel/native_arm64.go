//go:build !purego

package kernel

//go:noescape
func denseNEON(out, x, w, bias, addend []float32, outs, ins, perOut, perIn, lanes int)

//go:noescape
func outerNEON(grad, x, dy []float32, inBlocks, outBlocks, lanes int)

func nativeSets() []*Set[float32] {
	s := portableSet[float32]()
	s.Name = "neon"
	s.dense = []denseFunc[float32]{denseNEON}
	s.outer = outerNEON
	return []*Set[float32]{s}
}
