package export

import (
	"cmp"
	"math"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
)

// originOf is what the caller subtracts from a column, since float32 cannot tell its values apart: for
// a time, and for a number such as a Unix time, whose steps would exceed about 1% of its spread.
func originOf(f data.Feature) float64 {
	if !f.Log && (f.Kind == data.Time || f.Scale > 0 && math.Abs(f.Mean) > 1e5*f.Scale) {
		return f.Mean
	}
	return 0
}

// coordinate is one of the encoded row's, as a function of its column x.
type coordinate struct {
	data.Feature
	column, index int
	// It is ifMissing without a known value. A level's is ifLevel where x is its index, and else ifOther.
	ifMissing, ifLevel, ifOther float64
}

// coordinatesOf asks the encoder itself what each coordinate is, so that its rules are not written a second time.
func coordinatesOf(features data.Encoder) (all []coordinate) {
	for j, f := range features {
		encode := func(code float64) []float64 {
			return graph.Convert[float64](data.Encoder{f}.Append(nil, data.Codes{{code}}, 0))
		}
		missing := encode(math.NaN())
		for i := range f.Width() {
			c := coordinate{Feature: f, column: j, index: i, ifMissing: missing[i]}
			if i < len(f.Levels) {
				c.ifLevel = encode(float64(i))[i]
				c.ifOther = encode(float64((i + 1) % len(f.Levels)))[i]
			}
			all = append(all, c)
		}
	}
	return all
}

// encoding maps unscaled columns, less their origins, to the encoded row.
func encoding(features data.Encoder) graph.Rollout {
	all := coordinatesOf(features)
	return graph.Rollout{Inputs: len(features), Body: func(g *graph.Graph, columns *graph.Node) *graph.Node {
		each := func(value func(c coordinate) float64) *graph.Node {
			values := make([]float64, len(all))
			for i, c := range all {
				values[i] = value(c)
			}
			return g.Constant(values...)
		}
		where := func(holds func(c coordinate) bool, x, y *graph.Node) *graph.Node {
			return g.Select(each(func(c coordinate) float64 {
				if holds(c) {
					return 1
				}
				return 0
			}), x, y)
		}
		x := g.Gather(columns, len(all), func(i int) int { return all[i].column })

		number := where(func(c coordinate) bool { return c.Log }, g.Log(x), x)
		number = g.Sub(number, each(func(c coordinate) float64 { return c.Mean - originOf(c.Feature) }))
		number = g.Div(number, each(func(c coordinate) float64 { return cmp.Or(c.Scale, 1) }))

		distance := g.Square(g.Sub(x, each(func(c coordinate) float64 { return float64(c.index) })))
		ifLevel := each(func(c coordinate) float64 { return c.ifLevel })
		ifOther := each(func(c coordinate) float64 { return c.ifOther })
		indicator := g.Select(g.Shift(g.Scale(-1, distance), 0.25), ifLevel, ifOther)

		levels := each(func(c coordinate) float64 { return float64(len(c.Levels)) })
		isLevel := g.Mul(g.Shift(x, 0.5), g.Shift(g.Sub(levels, x), -0.5))
		known := where(func(c coordinate) bool { return c.Kind == data.Category }, isLevel, g.Present(x))

		// A flag for missing cells is an indicator that is 0 for every known value.
		value := where(func(c coordinate) bool { return c.Kind != data.Category && c.index == 0 }, number, indicator)
		return g.Select(known, value, each(func(c coordinate) float64 { return c.ifMissing }))
	}}
}
