package export

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/solver"
)

// predictor is the ONNX model from unscaled columns to what predict or field prints.
func predictor(m *predict.Model, chosen []uint32) ([]byte, error) {
	b, features := new(builder), m.Inputs
	if m.Series != nil {
		features = slices.Concat(m.Targets, m.Inputs)
	}
	input := b.input("input", len(features))
	var err error
	if m.Series != nil {
		err = b.fields(m, input, b.encode(features, input))
	} else {
		err = b.table(m, b.encode(features, input), chosen)
	}

	type column struct {
		Name   string    `json:"name"`
		Kind   data.Kind `json:"kind"`
		Levels []string  `json:"levels,omitempty"`
		Origin float64   `json:"origin,omitempty"`
	}
	describe := func(features data.Encoder, origin func(data.Feature) float64) string {
		var columns []column
		for _, f := range features {
			columns = append(columns, column{f.Name, f.Kind, f.Levels, origin(f)})
		}
		text, _ := json.Marshal(columns)
		return string(text)
	}
	metadata := map[string]string{
		"inputs": describe(features, originOf), "targets": describe(m.Targets, func(data.Feature) float64 { return 0 }),
		"calculus": "Itô",
		"codes": "a category is the index of its level; a time is days since 1970; NaN is missing or unseen; " +
			"subtract a column's origin, if it has one, in float64",
	}
	for _, f := range features {
		if originOf(f) != 0 {
			m.Options.Notifyf("the ONNX model takes %q less its origin, which the metadata give: %v", f.Name, originOf(f))
		}
	}
	if !m.Finished() {
		metadata["unfinished"] = predict.UnfinishedNotice
	}
	if m.Series != nil {
		metadata["time_unit"] = m.Series.Unit()
	}
	return b.model(metadata), err
}

// originOf is what the caller subtracts from a column, since float32 cannot tell its values apart: for
// a time, and for a number such as a Unix time, whose steps would exceed about 1% of its spread.
func originOf(f data.Feature) float64 {
	if !f.Log && (f.Kind == data.Time || f.Scale > 0 && math.Abs(f.Mean) > 1e5*f.Scale) {
		return f.Mean
	}
	return 0
}

// encode follows [data.Encoder.Append], and gives each part the shape [rows, 1, width].
func (b *builder) encode(features data.Encoder, input string) (parts []string) {
	input = b.op("Reshape", input, b.indices(-1, 1, int64(len(features))))
	asFloat := func(x string) string { return b.with(integer("to", typeFloat), "Cast", x) }
	for j, f := range features {
		x := b.columns(input, j, 1)
		var missing string
		if f.Kind == data.Category {
			codes := make([]float64, len(f.Levels))
			for code := range codes {
				codes[code] = float64(code)
			}
			indicators := asFloat(b.op("Equal", x, b.vector(codes)))
			known := b.with(integers("axes", -1), "ReduceMax", indicators)
			parts, missing = append(parts, b.op("Sub", indicators, b.op("Mul", known, b.vector(f.Shares)))), b.op("Sub", b.scalar(1), known)
		} else {
			absent := b.op("IsNaN", x)
			if f.Log {
				x = b.op("Log", x)
			}
			scaled := b.op("Div", b.op("Sub", x, b.scalar(f.Mean-originOf(f))), b.scalar(cmp.Or(f.Scale, 1)))
			parts, missing = append(parts, b.op("Where", absent, b.scalar(0), scaled)), asFloat(absent)
		}
		if f.Flagged {
			parts = append(parts, missing)
		}
	}
	return parts
}

// members runs a rollout for every member.
func (b *builder) members(m *predict.Model, rollout graph.Rollout, parts []string, turns int, ids []uint32) (outputs []string, err error) {
	compiled, err := m.Pool(rollout).Compiled()
	input := b.with(integer("axis", -1), "Concat", parts...)
	for member := 0; member < len(m.Members) && err == nil; member++ {
		var output string
		output, err = b.rollout(compiled, input, m.Members[member], turns, m.MemberKey(member), ids)
		outputs = append(outputs, output)
	}
	return outputs, err
}

func each[T any](items []T, f func(T) string) (names []string) {
	for _, item := range items {
		names = append(names, f(item))
	}
	return names
}

// perTarget is a constant with an entry for each target.
func (b *builder) perTarget(m *predict.Model, value func(k int) float64) string {
	values := make([]float64, len(m.Targets))
	for k := range values {
		values[k] = value(k)
	}
	return b.vector(values)
}

// whereLog picks, for each target, by whether it is on a log scale.
func (b *builder) whereLog(m *predict.Model, ifLog, otherwise string) string {
	isLog := b.perTarget(m, func(k int) float64 { return map[bool]float64{true: 1}[m.Targets[k].Log] })
	return b.op("Where", b.op("Greater", isLog, b.scalar(0)), ifLog, otherwise)
}

func (b *builder) table(m *predict.Model, parts []string, chosen []uint32) error {
	ids, k := m.PathIDs(), m.Spec.Outputs
	if chosen != nil {
		ids = chosen
	}
	h := b.op("Expand", b.scalar(1/float64(m.Spec.Steps)), b.op("Shape", b.columns(parts[0], 0, 1)))
	outputs, err := b.members(m, solver.Table(&m.Spec), append(parts, h), solver.Turns(&m.Spec, m.Spec.Steps), ids)
	if err != nil {
		return err
	}
	if m.Spec.Classes {
		mean := b.mean(each(outputs, func(logits string) string { return b.overPaths(b.op("Softmax", logits)) }))
		b.output("probabilities", b.op("Softmax", b.op("Mul", b.op("Log", mean), b.scalar(1/m.Temperature))), k)
		return nil
	}

	var centres, paths, lastStep []string
	for _, output := range outputs {
		means := b.columns(output, 0, k)
		centre := b.overPaths(means)
		centres, paths = append(centres, centre), append(paths, b.overPaths(b.square(b.op("Sub", means, centre))))
		lastStep = append(lastStep, b.overPaths(b.columns(output, k, k)))
	}
	centre, scale := b.mean(centres), b.perTarget(m, func(k int) float64 { return m.Targets[k].Scale })
	mean := b.op("Add", b.op("Mul", centre, scale), b.perTarget(m, func(k int) float64 { return m.Targets[k].Mean }))
	if chosen != nil {
		b.output("mean", mean, k)
		return nil
	}

	// The variance of a law is linear in its summary's variances, so its response to each gives the factors.
	variance := func(s predict.Summary, floor bool) string {
		return b.perTarget(m, func(k int) float64 {
			c := m.Calibration[k]
			if s.Shape = []float64{-1, 1}; !floor {
				c.Floor = 0
			}
			_, deviation := c.Law(s, data.Feature{Scale: m.Targets[k].Scale}, nil).Moments()
			return deviation * deviation
		})
	}
	between := b.mean(each(centres, func(own string) string { return b.square(b.op("Sub", own, centre)) }))
	total := b.op("Sum", variance(predict.Summary{}, true),
		b.op("Mul", b.mean(paths), variance(predict.Summary{Paths: 1}, false)),
		b.op("Mul", b.mean(lastStep), variance(predict.Summary{LastStep: 1}, false)),
		b.op("Mul", between, variance(predict.Summary{Members: float64(len(centres)) / float64(max(1, len(centres)-1))}, false)))
	logNormalMean := b.op("Exp", b.op("Add", mean, b.op("Mul", total, b.scalar(0.5))))
	// e^v − 1 is written with sinh, which keeps its digits for a small v.
	half := b.op("Mul", total, b.scalar(0.5))
	logNormalStd := b.op("Mul", logNormalMean, b.op("Sqrt", b.op("Mul", b.op("Mul", b.op("Sinh", half), b.op("Exp", half)), b.scalar(2))))
	b.output("mean", b.whereLog(m, logNormalMean, mean), k)
	b.output("std", b.whereLog(m, logNormalStd, b.op("Sqrt", total)), k)
	return nil
}

// fields follows [predict.Model.Field], and adds the whole covariance g·gᵀ, by rows.
func (b *builder) fields(m *predict.Model, input string, parts []string) error {
	if !m.Spec.Stochastic() {
		return errors.New("a series model exports its drift and noise, so it must be an SDE")
	}
	outputs, err := b.members(m, solver.Covariance(&m.Spec), parts, 0, nil)
	if err != nil {
		return err
	}
	d, unit := len(m.Targets), m.Spec.Series.TimeUnit
	pick := func(x string, count int, source func(int) int) string {
		var sources []int64
		for i := range count {
			sources = append(sources, int64(source(i)))
		}
		return b.with(integer("axis", -1), "Gather", x, b.indices(sources...))
	}
	both, scale := b.op("Reshape", b.mean(outputs), b.indices(-1, int64(d+d*d))), b.perTarget(m, func(k int) float64 { return m.Targets[k].Scale })
	// slope is the derivative of each state by the model's coordinate.
	slope := b.op("Mul", scale, b.whereLog(m, b.columns(input, 0, d), b.scalar(1)))
	diagonal := pick(both, d, func(j int) int { return d + j*d + j })
	ito := b.whereLog(m, b.op("Mul", b.op("Mul", scale, diagonal), b.scalar(0.5)), b.scalar(0))
	perTime := func(x string) string { return b.op("Div", x, b.scalar(unit)) }
	b.output("drift", perTime(b.op("Mul", slope, b.op("Add", b.columns(both, 0, d), ito))), d)
	b.output("diffusion", b.op("Mul", slope, b.op("Sqrt", perTime(diagonal))), d)
	slopes := b.op("Mul", pick(slope, d*d, func(i int) int { return i / d }), pick(slope, d*d, func(i int) int { return i % d }))
	b.output("covariance", perTime(b.op("Mul", slopes, b.columns(both, d, d*d))), d*d)
	return nil
}
