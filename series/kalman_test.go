package series

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/solver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// gappy has two states and a covariate at uneven times, with some cells missing.
func gappy(series, points int) *data.Table {
	row := -1
	time := 0.0
	return datatest.Table(1, series*points, func(rng *rand.Rand) []float64 {
		row++
		time += 0.1 + 0.5*rng.Float64()
		values := []float64{
			float64(row / points), time, rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), float64(rng.IntN(2)),
		}
		for k := 2; k < 4; k++ {
			if row%points > 0 && rng.IntN(4) == 0 {
				values[k] = math.NaN()
			}
		}
		return values
	}, "id", "t", "a", "b", "u", "dose")
}

// withParts is a model of a table that has some parts, with random weights.
func withParts(t *data.Table, s family.Settings, p Parts, step float64) (*Model, *course) {
	s.State = []string{"a", "b"}
	s.Time, s.ID = "t", "id"
	designed, rows, _, err := family.List{Family}.Design(t, s, family.Brief{}, family.Options{})
	base := must(designed, err).(*Model)
	scales := base.Architecture.Scales
	features := 2 + p.Hidden + len(base.Measuring.Angles)
	scales.Middle = make([]float64, features)
	scales.Reach = slices.Repeat([]float64{20}, features)
	terms := len(model.Monomials(features))
	scales.Basis = slices.Repeat([]float64{0.1}, terms*(terms-features-1))
	m := must(base.plain(model.SDE, design{Parts: p, Scheme: solver.RK4.Name, MaxStep: step}, scales, nil))
	weights := m.StartingWeights(0)
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range weights {
		weights[i] += float32(0.2 * rng.NormFloat64())
	}
	for j := range m.moving {
		*m.block(weights, model.LinearWeight).at(j, j) -= 0.3
		m.block(weights, model.NoiseRoot).values[graph.InTriangle(j, j)] += 0.5
	}
	m.block(weights, model.Brake).fill(func(int, int) float64 { return 0 })
	m.Members = [][]float32{weights}
	return m, m.courseOf(recordOf(TransitionsOf(rows)))
}

// exactStep is the transition and the noise of dz = A·z dt + G dW over a time, by Van Loan's method.
func exactStep(a, noise *mat.Dense, time float64) (transition, covariance *mat.Dense) {
	n, _ := a.Dims()
	both := mat.NewDense(2*n, 2*n, nil)
	both.Slice(0, n, 0, n).(*mat.Dense).Scale(-time, a)
	both.Slice(0, n, n, 2*n).(*mat.Dense).Scale(time, noise)
	both.Slice(n, 2*n, n, 2*n).(*mat.Dense).Scale(time, a.T())
	both.Exp(mat.DenseCopyOf(both))
	transition = mat.DenseCopyOf(both.Slice(n, 2*n, n, 2*n).T())
	covariance = new(mat.Dense)
	covariance.Mul(transition, both.Slice(0, n, n, 2*n))
	return transition, covariance
}

// jointLaw is that of a linear model's states at all rows, followed by a constant 1 for the bias at each.
func jointLaw(c *course) (mean *mat.VecDense, covariance *mat.Dense) {
	n := c.all + 1
	w := c.Weights(0)
	a := mat.NewDense(n, n, nil)
	a.Slice(0, n-1, 0, n-1).(*mat.Dense).Copy(w.Matrix(model.LinearWeight).T())
	a.Slice(0, n-1, n-1, n).(*mat.Dense).Copy(w.Matrix(model.LinearBias).T())
	root := mat.NewDense(n, n, nil)
	eachOfTriangle(c.block(w.Values, model.NoiseRoot).values, n-1, func(i, j int, v *float32) {
		root.Set(i, j, float64(*v))
	})
	var noise mat.Dense
	noise.Mul(root, root.T())

	size := n * c.Len()
	mean = mat.NewVecDense(size, nil)
	mean.SetVec(n-1, 1)
	covariance = mat.NewDense(size, size, nil)
	block := func(i, j int) *mat.Dense { return covariance.Slice(i*n, i*n+n, j*n, j*n+n).(*mat.Dense) }
	block(0, 0).Copy(symmetricOf(c.plainStart().Covariance, n-1))
	for i := 1; i < c.Len(); i++ {
		transition, fresh := exactStep(a, &noise, (c.times[i]-c.times[i-1])/c.Architecture.Scales.TimeUnit)
		mean.SliceVec(i*n, i*n+n).(*mat.VecDense).MulVec(transition, mat.VecDenseCopyOf(mean.SliceVec(i*n-n, i*n)))
		for j := range i {
			block(i, j).Mul(transition, mat.DenseCopyOf(block(i-1, j)))
			block(j, i).Copy(mat.DenseCopyOf(block(i, j).T()))
		}
		var carried mat.Dense
		carried.Mul(block(i, i-1), transition.T())
		block(i, i).Add(&carried, fresh)
	}
	return mean, covariance
}

// The exact answers come from conditioning one Gaussian over all rows, which shares nothing with a filter.
func TestALinearModelHasKalmansLikelihoodAndSmoother(t *testing.T) {
	table := gappy(1, 40)
	for _, p := range []Parts{
		{Reversion: Coupled, Hidden: 1, MeasurementNoise: true},
		{Reversion: Coupled, Hidden: 1},
		// a zero cubic takes the way of sigma points
		{Reversion: Coupled, Hidden: 1, MeasurementNoise: true, Cubic: true},
	} {
		m, _ := withParts(table, family.Settings{}, p, 0.03)
		clear(m.block(m.Members[0], model.CubicWeight).values)
		c, _, err := m.cleanRecord(table)
		mean, covariance := jointLaw(must(c, err))
		n := m.all + 1
		var places []int
		var misses []float64
		for row := range c.Len() {
			for k, v := range c.seenAt(row) {
				if v == v {
					places = append(places, row*n+k)
					misses = append(misses, float64(v)-mean.AtVec(row*n+k))
				}
			}
		}
		among := mat.NewSymDense(len(places), nil)
		toAll := mat.NewDense(len(places), mean.Len(), nil)
		for i, place := range places {
			toAll.SetRow(i, covariance.RawRowView(place))
			for j, other := range places {
				among.SetSym(i, j, covariance.At(place, other))
			}
			among.SetSym(i, i, among.At(i, i)+m.errorVariances()[place%n]+m.Measuring.Rounding[place%n])
		}
		logDensity := func(count int) float64 {
			law, _ := distmv.NewNormal(make([]float64, count), among.SliceSym(0, count), nil)
			return law.LogProb(misses[:count])
		}
		want := logDensity(len(places)) - logDensity(2)
		got := -must(c.newObjective(lanesOf(c.wholeSeries())).total(t.Context(), m.Members[0], nil))
		expect.Within(t, "relative error of the log-likelihood", got/want-1, -1e-4, 1e-4)

		var gains mat.Dense
		must(0, gains.Solve(among, toAll))
		var worstMean, worstDeviation float64
		for row, estimate := range must(m.Smooth(t.Context(), table)) {
			for k, law := range estimate.Laws {
				place := row*n + k
				gain := gains.ColView(place)
				wantMean := mean.AtVec(place) + mat.Dot(gain, mat.NewVecDense(len(misses), misses))
				wantVariance := covariance.At(place, place) - mat.Dot(gain, toAll.ColView(place))
				gotMean, gotDeviation := law.Moments()
				worstMean = max(worstMean, math.Abs(m.Targets[k].Standardise(gotMean)-wantMean))
				worstDeviation = max(worstDeviation,
					math.Abs(gotDeviation/m.Targets[k].Scale-math.Sqrt(max(0, wantVariance))))
			}
		}
		expect.Within(t, "error of the smoothed mean", worstMean, 0, 1e-4)
		expect.Within(t, "error of the smoothed deviation", worstDeviation, 0, 1e-4)
	}
}

func inFloat64(b family.Batch) engine.Batch[float64] {
	tracks := engine.Tracks[float64]{Inputs: graph.Convert[float64](b.Track)}
	return engine.Batch[float64]{Inputs: graph.Convert[float64](b.Inputs), Paths: 1, Steps: b.Turns, Tracks: tracks}
}

func TestEveryPartHasTheGradientOfFiniteDifferencesAndOfGorgonia(t *testing.T) {
	s := family.Settings{Covariates: []string{"u"}, Impulse: []string{"dose"}, Angle: []string{"b"}, Width: 3}
	m, c := withParts(gappy(8, 4), s, Parts{
		Reversion: Coupled, Trend: true, Seasons: []Season{{Period: 3, Harmonics: 2}}, Hidden: 1, Levels: true,
		MeasurementNoise: true, Volatility: true, Bursts: true, Interpolated: true, Cubic: true,
		CurvedNoise: true, Network: true,
	}, 1)
	m.Architecture.Scheme = solver.Heun.Name
	var packed family.Batch
	c.newPacker().pack(&packed, lanesOf(c.wholeSeries()[:3]))
	batch := inFloat64(packed)
	compiled := must(m.likelihood.Compiled())
	fast := must(engine.New[float64](compiled, engine.Options{}))
	weights := graph.Convert[float64](m.Members[0])
	gradient := make([]float64, len(weights))
	must(fast.Loss(weights, batch, gradient))

	rng := rand.New(rand.NewPCG(2, 2))
	for _, p := range m.Layout.Parameters {
		direction := make([]float64, len(weights))
		for i := range p.Size() {
			direction[p.Offset+i] = rng.NormFloat64()
		}
		slope := fd.Derivative(func(step float64) float64 {
			return must(fast.Loss(floats.AddScaledTo(make([]float64, len(weights)), weights, step, direction), batch,
				nil))
		}, 0, &fd.Settings{Formula: fd.Central, Step: 1e-6})
		if got := floats.Dot(gradient, direction); math.Abs(got-slope) > 1e-5*math.Abs(slope)+1e-7 ||
			slope == 0 && p.Name != model.Brake {
			t.Errorf("%s: slope %v, but central differences give %v", p.Name, got, slope)
		}
	}

	m, c = withParts(gappy(8, 3), family.Settings{}, Parts{
		Reversion:  Coupled,
		Volatility: true,
		Bursts:     true,
		Cubic:      true,
	}, 1)
	m.Architecture.Scheme = solver.Heun.Name
	c.newPacker().pack(&packed, lanesOf(c.wholeSeries()[:2]))
	var gradients [][]float64
	for _, backend := range []string{engine.Fast, engine.Gorgonia} {
		own := make([]float64, m.Parameters())
		e := must(engine.New[float64](must(m.likelihood.Compiled()), engine.Options{Backend: backend}))
		loss := must(e.Loss(graph.Convert[float64](m.Members[0]), inFloat64(packed), own))
		gradients = append(gradients, append(own, loss))
	}
	if !floats.EqualApprox(gradients[0], gradients[1], 1e-7) {
		t.Errorf("the gradient and the loss are %v, and Gorgonia has %v", gradients[0], gradients[1])
	}
}

func TestASeriesHasTheSameLossAloneAndInABatch(t *testing.T) {
	m, c := withParts(gappy(3, 30), family.Settings{}, Parts{
		Reversion:  Coupled,
		Hidden:     1,
		Volatility: true,
		Network:    true,
	}, 0.2)
	e := must(engine.New[float64](must(m.likelihood.Compiled()), engine.Options{}))
	total := func(windows ...window) float64 {
		var b family.Batch
		c.newPacker().pack(&b, lanesOf(windows))
		return float64(len(windows)) * must(e.Loss(graph.Convert[float64](m.Members[0]), inFloat64(b), nil))
	}
	all := c.wholeSeries()
	expect.Within(t, "relative difference", (total(all[0])+total(all[1:]...))/total(all...)-1, -1e-12, 1e-12)
}

func TestNoTrainingWindowOverlapsAHeldOutStretch(t *testing.T) {
	_, c := withParts(gappy(1, 3000), family.Settings{}, Parts{MeasurementNoise: true}, 1)
	own := c.newTraining(family.Settings{}, nil)
	for _, w := range c.cut(own.runs) {
		if slices.Contains(own.held[w.first:w.end], true) {
			t.Errorf("%+v has held-out rows", w)
		}
	}
	held := own.heldRuns()
	expect.Within(t, "held-out share", float64(totalLength(held))/float64(c.Len()), 0.19, 0.21)
	expect.Within(t, "start of the last stretch", float64(held[len(held)-1].scored)/float64(c.Len()), 0.85, 0.97)
}

func TestMonthsKeepTheirDayOrTheirEnd(t *testing.T) {
	for from, want := range map[string]string{
		"2023-12-15": "2024-02-15", "2023-12-31": "2024-02-29", "2023-11-30": "2024-01-31",
		"1969-11-01 06:00": "1970-01-01 06:00:00",
	} {
		days, _, err := data.ParseTime(from)
		if got := data.FormatDays(monthsLater(must(days, err), 2)); got != want {
			t.Errorf("two months after %s is %s", from, got)
		}
	}
}
