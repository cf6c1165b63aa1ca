package kernel

import (
	"math"
	"math/bits"
)

// The constants of Threefry-2x32-20 (Salmon and others, 2011).
const (
	threefryRounds = 20
	threefryParity = 0x1BD11BDA
)

// threefryRotations are the rotation of each round, repeating.
var threefryRotations = [8]int{13, 15, 26, 6, 17, 29, 16, 24}

func threefry(key0, key1, x0, x1 uint32) (uint32, uint32) {
	keys := [3]uint32{key0, key1, key0 ^ key1 ^ threefryParity}
	x0, x1 = x0+key0, x1+key1
	for round := range threefryRounds {
		x0 += x1
		x1 = bits.RotateLeft32(x1, threefryRotations[round%8]) ^ x0
		if round%4 == 3 {
			n := round/4 + 1
			x0 += keys[n%3]
			x1 += keys[(n+1)%3] + uint32(n)
		}
	}
	return x0, x1
}

// normals is the Box–Muller transform. Its radius takes 23 bits, so that the
// uniform is exact in float32 and every kernel set starts from the same number.
func normals[T Float](out []T, ids []uint32, pairs int, key0, key1, counter uint32) {
	for pair := range pairs {
		first := out[2*pair*len(ids):]
		second := out[(2*pair+1)*len(ids):]
		for l, id := range ids {
			a, b := threefry(key0, key1, id, counter+uint32(pair))
			radius := math.Sqrt(-2 * math.Log((float64(a>>9)+0.5)/(1<<23)))
			sin, cos := math.Sincos(2 * math.Pi * float64(int32(b)) / (1 << 32))
			first[l] = T(radius * cos)
			second[l] = T(radius * sin)
		}
	}
}

// Key mixes a seed and labels, such as a member and an update, into a noise key.
func Key(seed uint64, labels ...int) uint64 {
	for _, label := range labels {
		low, high := threefry(uint32(seed), uint32(seed>>32), uint32(label), uint32(uint64(label)>>32))
		seed = uint64(high)<<32 | uint64(low)
	}
	return seed
}
