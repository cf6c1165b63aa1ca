package series

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

// increments is a first look at a series: one Euler step with a linear drift, fitted
// by least squares. It sets every scale of the model, so none depends on the data's units.
type increments struct {
	// drift has a row for each state, each covariate and the constant, per unit of the model's time.
	drift mat.Dense
	// longGap is the gap that nine in ten do not exceed.
	longGap float64
}

// regression is that of the training increments on the state, the covariates and a constant.
type regression struct {
	info     family.Info
	rows     Transitions
	training []int32
	// gap is the median one.
	gap float64
}

// eachBlock visits the design and the increments, in blocks of rows of bounded size.
func (r regression) eachBlock(visit func(first int, design, moves *mat.Dense)) {
	const blockNumbers = 4 << 20
	d := len(r.info.Targets)
	width := d + r.info.Inputs.Width() + 1
	size := blockNumbers / width
	for first := 0; first < len(r.training); first += size {
		block := r.training[first:min(len(r.training), first+size)]
		design := mat.NewDense(len(block), width, nil)
		moves := mat.NewDense(len(block), d, nil)
		for i, row := range block {
			root := math.Sqrt(r.rows.Gap[row] / r.gap) // dividing by it gives every increment the same variance
			start := r.info.Inputs.Append(r.info.Targets.Append(nil, r.rows.From, int(row)), r.rows.Inputs, int(row))
			state := append(graph.Convert[float64](start), 1)
			floats.ScaleTo(design.RawRowView(i), root, state)
			for k, f := range r.info.Targets {
				moves.Set(i, k, (f.Standardise(r.rows.Targets[k][row])-f.Standardise(r.rows.From[k][row]))/root)
			}
		}
		visit(first, design, moves)
	}
}

// span is the range of a standardised state.
func (r regression) span(state int) (low, high float64) {
	low = math.Inf(1)
	high = math.Inf(-1)
	f := r.info.Targets[state]
	for _, row := range r.training {
		from := float64(float32(f.Standardise(r.rows.From[state][row]))) // as the model sees it
		to := f.Standardise(r.rows.Targets[state][row])
		low = min(low, from, to)
		high = max(high, from, to)
	}
	return low, high
}

// measureIncrements fills in the model's scales and its timing.
func measureIncrements(info family.Info, rows Transitions, training []int32, own *stored) (*increments, error) {
	d := len(info.Targets)
	inputs := len(info.Targets) + info.Inputs.Width()
	n := len(training)
	gaps := make([]float64, n)
	for i, row := range training {
		gaps[i] = rows.Gap[row]
	}
	slices.Sort(gaps)
	gap := gaps[n/2]
	m := &increments{longGap: gaps[n*9/10]}

	sample := regression{info: info, rows: rows, training: training, gap: gap}
	normal := model.Identity(inputs+1, 1e-3)
	projected := mat.NewDense(inputs+1, d, nil)
	sample.eachBlock(func(_ int, design, moves *mat.Dense) {
		var square, product mat.Dense
		square.Mul(design.T(), design)
		product.Mul(design.T(), moves)
		normal.Add(&square, normal)
		projected.Add(projected, &product)
	})
	if err := m.drift.Solve(normal, projected); err != nil {
		return nil, errors.New("its states and covariates are too closely tied to each other to fit")
	}
	// states is the design without the covariates, whose indicators can be many.
	states := mat.NewDense(n, d+1, nil)
	moves := mat.NewDense(n, d, nil)
	fitted := mat.NewDense(n, d, nil)
	sample.eachBlock(func(first int, design, own *mat.Dense) {
		count, _ := design.Dims()
		fitted.Slice(first, first+count, 0, d).(*mat.Dense).Mul(design, &m.drift)
		for i := range count {
			moves.SetRow(first+i, own.RawRowView(i))
			copy(states.RawRowView(first+i), design.RawRowView(i)[:d])
			states.Set(first+i, d, design.At(i, inputs))
		}
	})
	var walk mat.Dense
	walk.Mul(moves.T(), moves)
	walk.Scale(1/gap/float64(n), &walk)

	// The rate at which the fastest coordinate forgets, per median gap.
	basis, rate, err := cubicFit(states, moves)
	if err != nil {
		return nil, err
	}
	rate = -math.Log1p(-min(max(rate, mat.Norm(m.drift.Slice(0, d, 0, d), math.Inf(1))), 0.9))
	scales := &own.Architecture.Scales
	scales.Basis = basis
	for k, f := range info.Targets {
		explained := mat.Col(nil, k, fitted)
		residual := mat.Col(nil, k, moves)
		floats.Sub(residual, explained)
		noise := floats.Norm(residual, 2) / math.Sqrt(float64(n))
		drift := floats.Norm(explained, 2) / math.Sqrt(float64(n))
		if walk.At(k, k) == 0 {
			return nil, fmt.Errorf("the state %q never changes within a series", f.Name)
		}
		noise, rate = max(noise, 1e-3*drift), max(rate, min(noise*noise, 1))
		scales.NoiseScale = append(scales.NoiseScale, noise)
		scales.DriftScale = append(scales.DriftScale, max(noise*noise/2, drift))
		scales.Centre = append(scales.Centre, f.Mean)
		scales.Spread = append(scales.Spread, f.Scale)
		low, high := sample.span(k)
		scales.Middle = append(scales.Middle, (low+high)/2)
		scales.Reach = append(scales.Reach, high-low)
	}

	// The model's unit of time makes the largest drift scale 1.
	stretch := 1 / slices.Max(scales.DriftScale)
	floats.Scale(stretch, scales.DriftScale)
	floats.Scale(math.Sqrt(stretch), scales.NoiseScale)
	m.drift.Scale(stretch, &m.drift)
	scales.TimeUnit = gap * stretch
	own.Timing.Gap = gap
	own.Timing.Span = floats.Sum(rows.Gap)
	own.Timing.Walk = walk.RawMatrix().Data
	own.Timing.Relaxation = min(gap/rate, scales.TimeUnit)
	return m, nil
}

// cubicFit regresses the increments on the monomials of the state. It returns the basis in
// which those are uncorrelated, and the fit's typical slope: within each of two wells, the
// drift is far steeper than a line across both.
func cubicFit(design, moves *mat.Dense) (basis []float64, slope float64, err error) {
	n, d := moves.Dims()
	terms := model.Monomials(d)
	stride := 1 + n/20_000
	features := func(row, nudged int) *mat.VecDense {
		in := design.RawRowView(row)
		x := append(floats.ScaleTo(make([]float64, d), 1/in[len(in)-1], in[:d]), 1)
		out := mat.NewVecDense(len(terms), nil)
		if nudged >= 0 {
			x[nudged] += 0.1
		}
		for m, t := range terms {
			out.SetVec(m, x[t[0]]*x[t[1]]*x[t[2]])
		}
		return out
	}
	gram := mat.NewSymDense(len(terms), model.Identity(len(terms), 1e-3).RawMatrix().Data)
	projected := mat.NewDense(len(terms), d, nil)
	var total float64
	for row := 0; row < n; row += stride {
		total += math.Pow(design.At(row, design.RawMatrix().Cols-1), 2)
	}
	for row := 0; row < n; row += stride {
		root := design.At(row, design.RawMatrix().Cols-1)
		at := features(row, -1)
		gram.SymRankOne(gram, root*root/total, at)
		projected.RankOne(projected, root/total, at, moves.RowView(row))
	}
	var factor mat.Cholesky
	var inverse mat.TriDense
	var coefficients mat.Dense
	if !factor.Factorize(gram) || inverse.InverseTri(factor.RawU()) != nil ||
		factor.SolveTo(&coefficients, projected) != nil {
		return nil, 0, setting.Errorf("its states have values too extreme to fit; {log} may help")
	}
	for k := range d {
		var sum, count float64
		for row := 0; row < n; row += 1 + n/500 {
			fitted := coefficients.ColView(k)
			sum += math.Abs(mat.Dot(features(row, k), fitted)-mat.Dot(features(row, -1), fitted)) / 0.1
			count++
		}
		slope = max(slope, sum/count)
	}
	return mat.DenseCopyOf(mat.DenseCopyOf(&inverse).Slice(0, len(terms), d+1, len(terms))).RawMatrix().Data, slope, nil
}

// startLinear sets the linear part of each member's drift to the least-squares one.
func (m *increments) startLinear(fitted *Model) {
	weight, _ := fitted.Layout.Find(model.LinearWeight)
	bias, _ := fitted.Layout.Find(model.LinearBias)
	start := graph.Convert[float32](m.drift.RawMatrix().Data)
	for i := range start {
		start[i] /= float32(fitted.Architecture.Scales.DriftScale[i%weight.Columns])
	}
	for _, weights := range fitted.Members {
		copy(weight.In(weights), start)
		copy(bias.In(weights), start[weight.Size():])
	}
}
