package series

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

// gapInModel is the usual gap in the model's time.
func (m *Model) gapInModel() float64 { return m.Timing.Gap / m.Architecture.Scales.TimeUnit }

// acts reports whether a coordinate may act linearly on the drift of another.
func (m *Model) acts(from, on int) bool {
	own := m.parts.Reversion == Own && (from == on || on >= m.measured)
	return from >= m.measured || own || m.parts.Reversion == Coupled
}

// shares reports whether two coordinates may share their noise.
func (m *Model) shares(i, j int) bool { return i == j || i >= m.measured || m.Spec.Noise == model.Full }

// eachOfTriangle visits the entries of a lower triangle, by rows.
func eachOfTriangle(values []float32, n int, visit func(i, j int, entry *float32)) {
	for i := range n {
		for j := range i + 1 {
			visit(i, j, &values[graph.InTriangle(i, j)])
		}
	}
}

// unitsFor gives each weight the change that matters to one row, or 0 if the weight is to stay as it is.
// Those of a network, and of a custom form, get their sizes too.
func (m *Model) unitsFor(s sizes) []float32 {
	h := m.gapInModel()
	units := slices.Repeat([]float32{1}, m.Layout.Size)
	of := func(name string) block { return m.block(units, name) }
	drift := func(_, j int) float64 { return s.Surprise[j] / h }
	constant := func(unit float64) func(int, int) float64 { return func(int, int) float64 { return unit } }
	for _, name := range []string{model.LinearBias, model.CubicWeight} {
		of(name).fill(drift)
	}
	for _, in := range m.inputs() {
		of(model.InputWeight(in.Name)).fill(drift)
	}
	linear := func(i, j int) float64 {
		if !m.acts(i, j) {
			return 0
		}
		return drift(i, j) / s.Spread[i]
	}
	of(model.LinearWeight).fill(linear)
	of(model.CosineWeight).fill(func(i, j int) float64 { return linear(m.Measuring.Angles[i].Coordinate, j) })
	of(model.Brake).fill(constant(0))
	of(model.NoiseCurve).fill(constant(0.5))
	of(model.NoiseInputs).fill(constant(0.5))
	noise := func(i, j int, unit *float32) {
		*unit = 0
		if m.shares(i, j) {
			*unit = float32(0.7 * s.Surprise[i] / math.Sqrt(h))
		}
	}
	if root := of(model.NoiseRoot); len(root.values) > 0 {
		eachOfTriangle(root.values, m.moving, noise)
	}
	of(measurementScale).fill(func(_, j int) float64 { return s.Surprise[j] })
	of(impulseWeight).fill(func(_, j int) float64 { return max(3*s.Surprise[j], 0.3*s.Spread[j]) })
	of(volatilityShape).fill(func(_, j int) float64 { return []float64{8, 4}[j] })
	of(burstSize).fill(constant(2))
	of(hiddenStart).fill(constant(3))
	of(levelStart).fill(constant(3))

	for _, p := range m.Layout.Parameters {
		switch name, _, isLast := strings.Cut(p.Name, ".out."); {
		case !isLast || !m.parts.Network:
		case name == "diffusion" && m.Options.Custom.Diffusion == nil:
			for row := range slices.Chunk(p.In(units), p.Columns) {
				if len(row) > m.moving {
					eachOfTriangle(row[m.moving:], m.moving, noise)
				}
			}
		case m.StartsFitted && (name == "drift" || strings.HasPrefix(name, "block")):
			of(p.Name).fill(func(i, j int) float64 {
				return drift(i, j) * min(max(2*s.Surprise[j]/s.Spread[j], 0.3), 1)
			})
		}
	}
	return units
}

// isOfNetwork reports whether a parameter belongs to a network or to a custom form, rather than to a part.
func (m *Model) isOfNetwork(name string) bool {
	ofParts := []string{
		model.LinearWeight, model.LinearBias, model.CosineWeight, model.CubicWeight, model.Brake, model.NoiseRoot,
		model.NoiseCurve, model.NoiseInputs,
		measurementScale, impulseWeight, volatilityShape, burstSize, hiddenStart, levelStart,
	}
	for _, in := range m.inputs() {
		ofParts = append(ofParts, model.InputWeight(in.Name))
	}
	return !slices.Contains(ofParts, name)
}

// descentFrom plans to improve some weights by at most so many iterations.
func (m *Model) descentFrom(start []float32, s sizes, iterations int) descentPlan {
	plan := descentPlan{start: start, units: m.unitsFor(s), iterations: iterations, tolerance: 0.05}
	plan.stiffness = make([]float64, len(start))
	for _, p := range m.Layout.Parameters {
		// Few series tell of the start. A network stays near what its held-out rows approved.
		const ofStart, ofNetwork = 9, 400
		stiffness := plan.stiffness[p.Offset:][:p.Size()]
		if p.Name == hiddenStart || p.Name == levelStart {
			floats.AddConst(ofStart, stiffness)
		} else if m.isOfNetwork(p.Name) {
			floats.AddConst(ofNetwork, stiffness)
		}
	}
	return plan
}

// takeOver copies into some weights what another model's have in common with them.
func (m *Model) takeOver(weights []float32, other *Model, theirs []float32) []float32 {
	for _, p := range m.Layout.Parameters {
		if other.moving != m.moving && slices.Contains([]string{model.CubicWeight, model.NoiseCurve}, p.Name) {
			continue
		}
		to := m.block(weights, p.Name)
		from := other.block(theirs, p.Name)
		for i := range min(to.Rows, from.Rows) {
			for j := range min(to.Columns, from.Columns) {
				*to.at(i, j) = *from.at(i, j)
			}
		}
	}
	return weights
}

// walkWeights are those of a random walk with the moves of the data.
func (m *Model) walkWeights() []float32 {
	weights := make([]float32, m.Layout.Size)
	walk := mat.NewSymDense(m.measured, nil)
	walk.ScaleSym(m.Architecture.Scales.TimeUnit, mat.NewSymDense(m.measured, m.Timing.Walk))
	root := m.block(weights, model.NoiseRoot).values
	copy(root, triangleOf(rootOf(walk)))
	if m.Spec.Noise != model.Full {
		clear(root)
		for j := range m.measured {
			root[graph.InTriangle(j, j)] = float32(math.Sqrt(walk.At(j, j)))
		}
	}
	return weights
}

// hiddenRates are those, per usual gap, at which a new hidden coordinate may start to forget.
var hiddenRates = []float64{0.3, 0.02}

// inherit starts a model from one with other parts, which has at most one hidden coordinate less.
// It returns the weights, and the sizes of the coordinates.
func (m *Model) inherit(parent *Model, s *survey, hiddenRate float64) ([]float32, sizes) {
	h := m.gapInModel()
	weights := m.takeOver(make([]float32, m.Layout.Size), parent, parent.Members[0])
	of := func(name string) block { return m.block(weights, name) }
	own := sizes{slices.Clone(s.Spread[:parent.moving]), slices.Clone(s.Surprise[:parent.moving])}
	has := parent.parts
	if m.moving > parent.moving {
		last := parent.moving
		driven := s.mostCorrelated()
		push := 0.7 * math.Sqrt(hiddenRate/hiddenRates[0]) * s.Surprise[driven]
		*of(model.LinearWeight).at(last, driven) = float32(push / h)
		*of(model.LinearWeight).at(last, last) = float32(-hiddenRate / h)
		of(model.NoiseRoot).values[graph.InTriangle(last, last)] = float32(math.Sqrt(2 * hiddenRate / h))
		own.Spread = append(own.Spread, 1)
		own.Surprise = append(own.Surprise, math.Sqrt(2*hiddenRate))
	}
	if !has.MeasurementNoise {
		of(measurementScale).fill(func(_, j int) float64 { return 0.3 * s.Surprise[j] })
	}
	if has.MeasurementNoise && !m.parts.MeasurementNoise { // the equation's noise must make up for it
		for j, scale := range parent.block(parent.Members[0], measurementScale).values {
			entry := &of(model.NoiseRoot).values[graph.InTriangle(j, j)]
			*entry = float32(math.Copysign(math.Hypot(float64(*entry), float64(scale)*math.Sqrt(2/h)), float64(*entry)))
			own.Surprise[j] = math.Hypot(own.Surprise[j], float64(scale))
		}
	}
	for j := 0; j < m.levels && !has.Levels; j++ {
		*of(model.InputWeight(levelInput)).at(j, j) = float32(0.5 * s.Surprise[j] / h)
	}
	if !has.Volatility {
		const rate, deviation = 0.05, 0.8
		of(volatilityShape).fill(func(_, j int) float64 { return []float64{math.Log(rate / h), deviation}[j] })
	}
	if !has.Bursts {
		of(burstSize).fill(func(int, int) float64 { return 0.6 })
	}
	for i, unit := range m.unitsFor(own) {
		if unit == 0 {
			weights[i] = 0
		}
	}
	return weights, own
}

// startFromSlopes sets the linear drift of the measured coordinates by least squares, to second order in the gap.
func (c *course) startFromSlopes(weights []float32) {
	slopes := c.slopes(c.measured)
	var square mat.Dense
	square.Mul(slopes, slopes)
	linear := c.block(weights, model.LinearWeight)
	for i := range c.measured {
		for j := range c.measured {
			slope := slopes.At(i, j) - c.Timing.Gap/2*square.At(i, j)
			*linear.at(i, j) = float32(c.Architecture.Scales.TimeUnit * slope)
		}
	}
}

// setBrakes stops each member's linear part from growing beyond the reach.
func (m *Model) setBrakes() {
	for _, weights := range m.Members {
		m.block(weights, model.Brake).fill(func(int, int) float64 { return max(0, m.growth(weights)) })
	}
}
