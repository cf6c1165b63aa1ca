package series

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/solver"
)

// backtest says which rows to score, and from which row to forecast each.
type backtest struct {
	windows []window
	// scored lists the rows, rising, and origins has that of each.
	scored, origins []int
	// oneStep is set if each origin is the row before, so that the filter has the joint density.
	oneStep bool
	// paths defaults to the usual number.
	paths int
}

// Score implements [family.Model]. It adds the scores of two simpler models, and checks the residuals.
func (m *Model) Score(ctx context.Context, rows *family.Rows, r family.Request) (*family.Scores, error) {
	if err := m.checkRequest(r); err != nil {
		return nil, err
	}
	m.noteShort(r.Horizon)
	screened, err := screen(recordOf(TransitionsOf(rows)), m.Targets, &m.stored, m.repeatTests()...)
	if err != nil {
		return nil, err
	}
	c := m.courseOf(screened.record)
	c.steps = r.Steps
	b, err := c.backtestFor(r)
	if err != nil {
		return nil, err
	}
	scores, err := c.scoreBeside(ctx, b)
	if err != nil {
		return nil, err
	}
	// Stale rows are scored, as a forecaster would not have known of them.
	stale, _ := screen(screened.record, m.Targets, &m.stored, readings.dropStale)
	for _, note := range stale.named() {
		scores.Odd = append(scores.Odd, strings.Replace(note, takenAsMissing, ".", 1))
	}
	scores.Odd = slices.Concat(screened.named(), scores.Odd)
	return scores, nil
}

func (c *course) backtestFor(r family.Request) (b backtest, err error) {
	after := math.Inf(-1)
	if r.After != "" {
		var dated bool
		if after, dated, err = data.ParseTime(r.After); err != nil {
			return b, setting.Refusef("{after}: %v", err)
		}
		if dated != c.Timing.Dated {
			return b, setting.Refusef("{after} must be a date if the times are dates, and otherwise a number")
		}
	}
	b = backtest{windows: c.wholeSeries(), oneStep: r.Horizon == 0 && r.Given == 0}
	// Calendar months differ by about this share of a gap.
	const tolerance = 0.12
	for _, w := range b.windows {
		firstSeen := w.first
		for firstSeen < w.end && !c.isSeen(firstSeen) {
			firstSeen++
		}
		origin := w.first - 1
		for row := w.scored; row < w.end; row++ {
			switch {
			case r.Given > 0:
				origin = w.first + min(r.Given, w.end) - 1
			case r.Horizon > 0:
				for origin+1 < row &&
					c.times[origin+1] <= c.times[row]-r.Horizon+tolerance*min(c.Timing.Gap, r.Horizon) {
					origin++
				}
			default:
				origin = row - 1
			}
			if firstSeen <= origin && origin < row && c.isSeen(row) && c.times[row] > after+instant*c.Timing.Gap {
				b.scored = append(b.scored, row)
				b.origins = append(b.origins, origin)
			}
		}
	}
	if b.scored == nil {
		return b, fmt.Errorf("%s has no observation to score: none has enough earlier rows, or lies late enough",
			c.rows.Source())
	}
	return b, nil
}

// scoreRuns scores the rows of some windows one step ahead.
func (c *course) scoreRuns(ctx context.Context, windows []window) (*family.Scores, error) {
	b := backtest{windows: windows, oneStep: true}
	for _, w := range windows {
		for row := w.scored; row < w.end; row++ {
			if c.isSeen(row) {
				b.scored = append(b.scored, row)
				b.origins = append(b.origins, row-1)
			}
		}
	}
	return c.scoreBeside(ctx, b)
}

func (c *course) scoreBeside(ctx context.Context, b backtest) (*family.Scores, error) {
	s, err := c.score(ctx, b, true)
	if err != nil {
		return nil, err
	}
	rival := func(m *Model) (*family.Regression, error) {
		own := c.of(m)
		own.steps = 0
		scores, err := own.score(ctx, b, false)
		if err != nil {
			return nil, err
		}
		return scores.Regression, nil
	}
	s.Linear = s.Regression
	if baseline, ok := c.Baseline.(*Model); ok {
		if s.Linear, err = rival(baseline); err != nil {
			return nil, err
		}
	}
	walk, err := c.randomWalk()
	if err == nil {
		s.RandomWalk, err = rival(walk)
	}
	return s, err
}

// randomWalk is Brownian motion with the covariance of the training increments. It takes any gap in one step.
func (m *Model) randomWalk() (*Model, error) {
	bare := m.with(nil)
	bare.Architecture.Noise = model.Full
	bare.Architecture.Steps = 1
	bare.Timing.Span = math.MaxFloat32
	bare.Inputs = nil
	bare.Measuring.Impulses = nil
	bare.Measuring.Varying = nil
	walk, err := bare.plain(model.Linear, design{
		Scheme:  solver.Heun.Name,
		MaxStep: math.MaxFloat32,
	}, m.walkScales(), nil)
	if err == nil {
		walk.Members = [][]float32{walk.walkWeights()}
	}
	return walk, err
}

func (m *Model) walkScales() model.Scales {
	features := m.measured + len(m.Measuring.Angles)
	return model.Scales{
		TimeUnit: m.Architecture.Scales.TimeUnit, Middle: make([]float64,
			features), Reach: slices.Repeat([]float64{1}, features),
	}
}

// isGaussian reports whether the filter has the whole law of each column at the next row.
func (m *Model) isGaussian() bool {
	p := m.parts
	constantNoise := !p.nonlinear() && !p.Volatility && !p.Bursts && m.Options.Custom.Diffusion == nil
	return m.isLinear() && constantNoise && m.Measuring.Readout == nil && len(m.Members) == 1
}

func (m *Model) gaussianLaws(f *findingFrame, findings []float32) (laws []law.Law) {
	for k, state := range m.Targets {
		laws = append(laws, gaussianLaw(float64(f.expected.In(findings)[k]), float64(f.old.In(findings)[k]), state))
	}
	return laws
}

// outlooks has one for each origin. The rows that share it follow each other, and share its paths.
func (b backtest) outlooks(r *record, mark func(i int, laws []law.Law)) map[int]outlook {
	all := map[int]outlook{}
	for i, origin := range b.origins {
		o, begun := all[origin]
		if !begun {
			o = outlook{origin: origin, done: func(stop int, laws []law.Law) { mark(i+stop, laws) }}
		}
		o.times = append(o.times, r.times[b.scored[i]])
		all[origin] = o
	}
	return all
}

func (c *course) score(ctx context.Context, b backtest, reviews bool) (*family.Scores, error) {
	observed := c.states.Select(b.scored)
	sheet := family.NewSheet(&family.Rows{Targets: observed, Line: make([]float64, len(b.scored))})
	mark := func(i int, laws []law.Law) {
		c.turnTowards(laws, observed, i)
		sheet.Mark(i, family.Prediction{Laws: laws})
	}
	var outlooks map[int]outlook
	if !b.oneStep || !c.isGaussian() {
		outlooks = b.outlooks(c.record, mark)
	}

	f := c.findingFrame(false)
	found := c.newResiduals()
	var joint float64
	// A row that warms one window up may be scored in another, which alone then forecasts from it.
	var current window
	visit := func(w window, row int, findings [][]float32) error {
		current = w
		if i, scored := slices.BinarySearch(b.scored, row); scored && row >= w.scored {
			found.mark(&f, row, findings)
			joint += f.mixedLogLikelihood(findings) + c.logJacobian(row)
			if outlooks == nil {
				mark(i, c.gaussianLaws(&f, findings[0]))
			}
		}
		return nil
	}
	from := func(row int) []outlook {
		if o, ok := outlooks[row]; ok && row+1 >= current.scored && row+1 < current.end {
			return []outlook{o}
		}
		return nil
	}
	if err := c.look(ctx, b.windows, cmp.Or(b.paths, usualPaths), from, visit); err != nil {
		return nil, err
	}
	s := sheet.Scores(c.Targets.Names())
	if b.oneStep {
		s.NLL = -joint / float64(max(1, len(b.scored)))
		for name, state := range s.Targets {
			state.NLL = nil
			s.Targets[name] = state
		}
	}
	if reviews {
		s.Review = found.review()
	}
	return s, nil
}

// turnTowards moves the law of each angle by whole turns, to the side of its observed value.
func (m *Model) turnTowards(laws []law.Law, observed data.Codes, row int) {
	for _, a := range m.Measuring.Angles {
		centres := laws[a.Coordinate].Centres
		if turns := math.Round((observed[a.Coordinate][row] - stat.Mean(centres, nil)) / a.Period); !math.IsNaN(turns) {
			floats.AddConst(turns*a.Period, centres)
		}
	}
}

// logJacobian converts the filter's log-density of a row to that of its cells, in the data's units.
func (c *course) logJacobian(row int) (total float64) {
	for k, f := range c.Targets {
		v := c.states[k][row]
		if math.IsNaN(v) {
			continue
		}
		total -= math.Log(f.Scale)
		if f.Log {
			total -= math.Log(v)
		}
	}
	if out := c.Measuring.Readout; out != nil && !math.IsNaN(float64(c.seenAt(row)[0])) {
		last := c.lastSeen(row - 1)
		total += out.logLikelihood(c.seenAt(last), c.seenAt(row), cmp.Or(c.times[row]-c.times[last], c.Timing.Gap))
	}
	return total
}
