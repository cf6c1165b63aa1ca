package kernel

import "math"

func portableSet[T Float]() *Set[T] {
	s := &Set[T]{
		Name:    "portable",
		dense:   []denseFunc[T]{dense[T]},
		outer:   outer[T],
		rowSums: rowSums[T],
		route:   route[T],
		pair:    pair[T],
		spread:  spread[T],
		normals: normals[T],
	}
	for fn := range fnCount {
		s.maps[fn] = func(out, x, y, z []T, a, b T) { apply(fn, out, x, y, z, a, b) }
	}
	return s
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

var transcendental = [fnCount]func(float64) float64{
	Tanh:    math.Tanh,
	Sigmoid: sigmoid,
	SiLU:    func(x float64) float64 { return x * sigmoid(x) },
	Exp:     math.Exp,
	Log:     math.Log,
	Sqrt:    math.Sqrt,
	Erf:     math.Erf,
	Sin:     math.Sin,
}

func apply[T Float](fn Fn, out, x, y, z []T, a, b T) {
	if f := transcendental[fn]; f != nil {
		for i, v := range x {
			out[i] = T(f(float64(v)))
		}
		return
	}
	for i, v := range x {
		var r T
		switch fn {
		case Affine:
			r = a*v + b
		case Clamp:
			r = min(max(v, a), b)
		case Step:
			if v >= 0 {
				r = 1
			}
		case Add:
			r = v + y[i]
		case Mul:
			r = v * y[i]
		case Div:
			r = v / y[i]
		case AddScaled:
			r = a*v + y[i]
		case ClampGrad:
			if a <= v && v <= b {
				r = y[i]
			}
		case TanhGrad:
			r = (1 - v*v) * y[i]
		case SigmoidGrad:
			r = v * (1 - v) * y[i]
		case SiLUGrad:
			s := T(sigmoid(float64(v)))
			r = s * (1 + v*(1-s)) * y[i]
		case MulAdd:
			r = v*y[i] + z[i]
		case Select:
			r = z[i]
			if v > 0 {
				r = y[i]
			}
		}
		out[i] = r
	}
}

// dense keeps eight lanes in registers, the most that scalar code has room for.
func dense[T Float](out, x, w, bias, addend []T, outs, ins, perOut, perIn, lanes int) {
	for o := range outs {
		for at := 0; at < Vector; at += 8 {
			var s0, s1, s2, s3, s4, s5, s6, s7 T
			if len(bias) > 0 {
				b := bias[o]
				s0 = b
				s1 = b
				s2 = b
				s3 = b
				s4 = b
				s5 = b
				s6 = b
				s7 = b
			} else if len(addend) > 0 {
				z := (*[8]T)(addend[o*lanes+at:])
				s0 = z[0]
				s1 = z[1]
				s2 = z[2]
				s3 = z[3]
				s4 = z[4]
				s5 = z[5]
				s6 = z[6]
				s7 = z[7]
			}
			for i := range ins {
				c := w[o*perOut+i*perIn]
				v := (*[8]T)(x[i*lanes+at:])
				s0 += c * v[0]
				s1 += c * v[1]
				s2 += c * v[2]
				s3 += c * v[3]
				s4 += c * v[4]
				s5 += c * v[5]
				s6 += c * v[6]
				s7 += c * v[7]
			}
			*(*[8]T)(out[o*lanes+at:]) = [8]T{s0, s1, s2, s3, s4, s5, s6, s7}
		}
	}
}

func outer[T Float](grad, x, dy []T, inBlocks, outBlocks, lanes int) {
	for i := range inBlocks * Block {
		row := x[i*lanes:][:lanes]
		for o := 0; o < outBlocks*Block; o += Block {
			d0, d1 := dy[o*lanes:][:lanes], dy[(o+1)*lanes:][:lanes]
			d2, d3 := dy[(o+2)*lanes:][:lanes], dy[(o+3)*lanes:][:lanes]
			var s0, s1, s2, s3 T
			for l, v := range row {
				s0 += v * d0[l]
				s1 += v * d1[l]
				s2 += v * d2[l]
				s3 += v * d3[l]
			}
			g := (*[Block]T)(grad[BlockIndex(i, o, outBlocks*Block):])
			*g = [Block]T{g[0] + s0, g[1] + s1, g[2] + s2, g[3] + s3}
		}
	}
}

func rowSums[T Float](sums, x []T, rows, lanes int) {
	for r := range rows {
		for l, v := range x[r*lanes:][:lanes] {
			sums[r*Vector+l%Vector] += v
		}
	}
}

func route[T Float](out, x, addend []T, ends, sources []int32, lanes int) {
	if len(addend) > 0 {
		copy(out, addend)
	} else {
		clear(out)
	}
	var start int32
	for r, end := range ends {
		row := out[r*lanes:][:lanes]
		for _, source := range sources[start:end] {
			for l, v := range x[int(source)*lanes:][:lanes] {
				row[l] += v
			}
		}
		start = end
	}
}

func pair[T Float](out, x, y []T, ends, left, right []int32, lanes int) {
	clear(out)
	var i int32
	for r, end := range ends {
		row := out[r*lanes:][:lanes]
		for ; i < end; i++ {
			other := y[int(right[i])*lanes:][:lanes]
			for l, v := range x[int(left[i])*lanes:][:lanes] {
				row[l] += v * other[l]
			}
		}
	}
}

func spread[T Float](out, x []T, sources []int32, rows, columns int) {
	for r := range rows {
		to := out[r*len(sources):][:len(sources)]
		from := x[r*columns:]
		for l, source := range sources {
			to[l] = from[source]
		}
	}
}
