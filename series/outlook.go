package series

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/model"
)

const (
	// A forecast takes manyPaths if there are few to make, and otherwise usualPaths.
	usualPaths = 1024
	manyPaths  = 8192
	shapeBins  = 32
)

// outlook asks for the laws of the columns at some rising times, given a series up to a row.
type outlook struct {
	origin int
	times  []float64
	// done gets those of each time, from any goroutine.
	done func(stop int, laws []law.Law)

	findings [][]float32
}

// notFinite is the error of a forecast whose paths have run away.
type notFinite struct{ error }

// forecaster answers outlooks as the filter passes their origins. All get the same
// noise, in pairs of opposite sign, so that none depends on the others.
type forecaster struct {
	*course
	ctx     context.Context
	frame   findingFrame
	waiting []outlook
	// pairs counts those of each member. normals has, for each pair, those of the state, of the bias,
	// and of the volatility.
	pairs   int
	normals []float32
	ids     []uint32
	// loadings and errors, which are variances, belong to the columns.
	loadings [][]float64
	errors   []float64
}

func (c *course) newForecaster(ctx context.Context, paths int) *forecaster {
	f := &forecaster{course: c, ctx: ctx, frame: c.findingFrame(false)}
	f.pairs = shapeBins / 2 * max(1, paths/shapeBins/len(c.Members))
	width := 2*c.all + 1
	f.normals = make([]float32, f.pairs*width)
	rng := rand.New(rand.NewPCG(c.Key, 0))
	for j := range width { // a Latin hypercube has the right spread in each coordinate
		for pair, stratum := range rng.Perm(f.pairs) {
			f.normals[pair*width+j] = float32(distuv.UnitNormal.Quantile((float64(stratum) + 0.5) / float64(f.pairs)))
		}
	}
	for path := range 2 * f.pairs {
		f.ids = append(f.ids, uint32(path/2))
	}
	variances := c.errorVariances()
	for k := range c.Targets {
		f.loadings = append(f.loadings, c.loadings(k))
		f.errors = append(f.errors, throughLoadings(f.loadings[k], variances))
	}
	return f
}

// errorVariances are those of the measurement of each measured coordinate, without the rounding.
func (m *Model) errorVariances() []float64 {
	variances := make([]float64, m.measured)
	for _, weights := range m.Members {
		for j, scale := range m.block(weights, measurementScale).values {
			variances[j] += float64(scale*scale) / float64(len(m.Members))
		}
	}
	return variances
}

// throughLoadings is the variance that independent errors of the measured coordinates give a column.
func throughLoadings(loadings, variances []float64) (total float64) {
	for j, loading := range loadings {
		total += loading * loading * variances[j]
	}
	return total
}

// ask takes an outlook with the filter's findings at its origin.
func (f *forecaster) ask(o outlook, findings [][]float32) error {
	for _, own := range findings {
		o.findings = append(o.findings, slices.Clone(own))
	}
	f.waiting = append(f.waiting, o)
	const most = 256
	if len(f.waiting) < most {
		return nil
	}
	return f.answerAll()
}

func (f *forecaster) answerAll() error {
	waiting := f.waiting
	f.waiting = f.waiting[:0]
	block := max(1, len(waiting)/16)
	return f.Options.InBlocks(f.ctx, "", len(waiting), block, func(from, to int) error {
		j := &journey{course: f.of(f.Model), ctx: f.ctx, key: f.Key, paths: make([][]float32, len(f.Members))}
		j.ids = slices.Repeat([][]uint32{f.ids}, len(f.Members))
		values := make([]float64, 2*f.pairs*len(f.Members))
		for _, o := range waiting[from:to] {
			if err := f.answer(o, j, values); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *forecaster) answer(o outlook, j *journey, values []float64) error {
	if f.holds {
		j.heldAt = &o.origin
	}
	j.passed = 0
	j.parts = 0
	for member, findings := range o.findings {
		j.paths[member] = f.startsAt(j.paths[member][:0], findings, f.Members[member])
	}
	last := f.lastSeen(o.origin)
	j.arrive = func(stop int, of func(member, path int) []float32) error {
		laws := make([]law.Law, len(f.Targets))
		for k, state := range f.Targets {
			for member := range f.Members {
				for path := range 2 * f.pairs {
					values[member*2*f.pairs+path] = f.column(k, f.loadings[k], of(member, path))
				}
			}
			if sum := floats.Sum(values); math.IsNaN(sum) || math.IsInf(sum, 0) {
				return notFinite{f.rows.TooFar(o.origin)}
			}
			s := law.Summarise(values, nil, 1, shapeBins)
			s.LastStep = f.errors[k] + leastError
			if out := f.Measuring.Readout; out != nil {
				mean, variance := out.rest(k, f.seenAt(last), o.times[stop]-f.times[last])
				s.Mean += mean
				s.LastStep += variance
			} else if f.Measuring.Rounding != nil {
				s.LastStep += f.Measuring.Rounding[k]
			}
			laws[k] = f.inRange(k, forecastLaw(s, state))
		}
		o.done(stop, laws)
		return nil
	}
	return j.visit(o.origin, o.times)
}

// lastSeen is the last row of a series, up to the given one, that has a value. It is the first row if none has.
func (r *record) lastSeen(row int) int {
	for !r.begins(row) && !r.isSeen(row) {
		row--
	}
	return row
}

// inRange moves the law of an angle by whole turns, so that its mean lies in the column's range.
func (m *Model) inRange(column int, l law.Law) law.Law {
	if a := m.Measuring.angleAt(column); a != nil {
		mean := stat.Mean(l.Centres, nil)
		floats.AddConst(a.wrap(mean)-mean, l.Centres)
	}
	return l
}

// startsAt appends a member's paths, drawn from its belief. Each also draws the error of the drift's
// constant, which is that of the mean of the noise over all the time of training.
func (f *forecaster) startsAt(paths, findings, weights []float32) []float32 {
	p := f.pathFrame()
	n := f.all
	root := triangleOf(rootOf(symmetricOf(f.frame.covariance.In(findings), n)))
	noise := f.block(weights, model.NoiseRoot).values
	perRootSpan := float32(math.Sqrt(f.Architecture.Scales.TimeUnit / f.Timing.Span))
	volatility := f.frame.volatility.In(findings)
	doubt := float32(math.Sqrt(max(0, float64(volatility[1]))))
	mean := f.frame.mean.In(findings)
	paths = slices.Grow(paths, 2*f.pairs*p.Width)[:2*f.pairs*p.Width]
	clear(paths)
	for pair := range f.pairs {
		normals := f.normals[pair*(2*n+1):]
		one := paths[2*pair*p.Width:][:p.Width]
		other := paths[(2*pair+1)*p.Width:][:p.Width]
		addLowerTimes(p.state.In(one), root, normals, 1)
		addLowerTimes(p.bias.In(one), noise, normals[n:], perRootSpan)
		p.sign.In(one)[0] = 1
		for i, v := range one {
			other[i] = -v
		}
		for _, own := range [][]float32{one, other} {
			state := p.state.In(own)
			for i := range state {
				state[i] += mean[i]
			}
			copy(p.anchor.In(own), state)
			for i := range p.level.In(own) {
				p.level.In(own)[i] = volatility[0] + doubt*normals[2*n]
			}
		}
	}
	return paths
}

// forecastLaw follows the quantiles of the paths. They alone are too few to give the law tails, so the
// bumps take some of their variance: the more, the more Gaussian the shape. A few wild paths widen nothing else.
func forecastLaw(s law.Summary, state data.Feature) law.Law {
	if len(s.Shape) < shapeBins {
		return s.Law(0, math.Sqrt(s.LastStep), 0, state, s.Shape)
	}
	const withinBins = 1.02
	variance := min(s.Paths, withinBins*s.Binned)
	middle := func(shape []float64) float64 { return shape[shapeBins*7/8] - shape[shapeBins/8-1] }
	body := min(1, middle(s.Shape)/middle(gaussianShape))
	distance := floats.Distance(s.Shape, gaussianShape, 2) / math.Sqrt(shapeBins)
	bumps := min(max(0.03/distance, 0.08), 0.7) * body * body * variance
	return s.Law(math.Sqrt(variance-bumps), math.Sqrt(bumps+s.LastStep), 0, state, s.Shape)
}

var gaussianShape = func() []float64 {
	quantiles := make([]float64, usualPaths)
	for i := range quantiles {
		quantiles[i] = distuv.UnitNormal.Quantile((float64(i) + 0.5) / usualPaths)
	}
	return law.Summarise(quantiles, nil, 1, shapeBins).Shape
}()

// look runs the filter over some windows, and answers the outlooks that each row is the origin of.
// It hands every row's findings to visit first, unless that is nil.
func (c *course) look(
	ctx context.Context, windows []window, paths int, from func(row int) []outlook, visit visitor,
) error {
	f := c.newForecaster(ctx, paths)
	done := 0
	ask := func(w window, row int, findings [][]float32) error {
		if row < 0 {
			return nil
		}
		if done++; done%kernel.TileLanes == 0 {
			c.Options.Report(family.Progress{Done: min(done, c.Len()), Total: c.Len(), Phase: "predicting"})
		}
		if visit != nil {
			if err := visit(w, row, findings); err != nil {
				return err
			}
		}
		for _, o := range from(row) {
			if err := f.ask(o, findings); err != nil {
				return err
			}
		}
		return nil
	}
	if err := (pass{course: c, start: c.firstBelief(c.timed), visit: ask}).over(ctx, windows); err != nil {
		return err
	}
	return f.answerAll()
}
