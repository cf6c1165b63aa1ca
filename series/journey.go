package series

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
)

// journey takes paths through legs, a few at a time, so that its memory does not grow with its length.
type journey struct {
	*course
	ctx context.Context
	key uint64
	// paths has those of each member, as the rollout takes them, and ids the number of each one's noise.
	paths [][]float32
	ids   [][]uint32
	// arrive gets the measured coordinates of a member's paths at each stop.
	arrive func(stop int, of func(member, path int) []float32) error

	track []float32
	// stops has the step of the track after which each coming stop is.
	stops         []int
	passed, parts int
	outputs       [][]float32
}

// partSteps is how many legs the paths take at a time.
const partSteps = 128

// stop makes the end of the legs so far a stop.
func (j *journey) stop() error {
	j.stops = append(j.stops, len(j.track)/j.leg.Width-1)
	return j.travel(partSteps)
}

// travel goes on while at least so many legs are waiting.
func (j *journey) travel(least int) error {
	width := j.pathFrame().Width
	if j.outputs == nil {
		j.outputs = make([][]float32, len(j.paths))
	}
	for len(j.track) >= least*j.leg.Width {
		steps := min(len(j.track)/j.leg.Width, partSteps)
		for member, paths := range j.paths {
			count := len(paths) / width
			if count == 0 {
				continue
			}
			j.outputs[member] = slices.Grow(j.outputs[member][:0], count*steps*j.measured)[:count*steps*j.measured]
			batch := engine.Batch[float32]{
				Inputs: paths, Paths: 1, Steps: steps, Key: kernel.Key(j.key, member, j.parts), Shared: j.ids[member],
				Tracks: engine.Tracks[float32]{Inputs: j.track, Outputs: j.outputs[member], Sharing: count},
			}
			var err error
			j.paths[member], err = j.Model.paths.Forward(j.Members[member], batch)
			if err = cmp.Or(err, context.Cause(j.ctx)); err != nil {
				return err
			}
		}
		for ; len(j.stops) > 0 && j.stops[0] < steps; j.stops = j.stops[1:] {
			of := func(member, path int) []float32 {
				return j.outputs[member][(path*steps+j.stops[0])*j.measured:][:j.measured]
			}
			if err := j.arrive(j.passed, of); err != nil {
				return err
			}
			j.passed++
		}
		for i := range j.stops {
			j.stops[i] -= steps
		}
		j.track = j.track[steps*j.leg.Width:]
		j.parts++
	}
	return nil
}

// visit goes from a row through some rising times, past the covariates and the impulses of its series' later rows.
func (j *journey) visit(row int, times []float64) error {
	driven := len(j.Inputs) > 0 || len(j.impulses) > 0
	now := j.times[row]
	due := true
	goTo := func(time float64) error {
		if err := j.checkTime(row, time-now); err != nil {
			return err
		}
		j.track = j.appendLegs(j.track, row, now, time, due)
		now = time
		due = false
		return j.travel(2 * partSteps)
	}
	for _, time := range times {
		arrived := false
		for driven && !j.ends(row) && j.times[row+1] <= time+instant*instant*j.Timing.Gap {
			if err := goTo(max(now, j.times[row+1])); err != nil {
				return err
			}
			row++
			due = true
			arrived = now >= time-instant*instant*j.Timing.Gap
		}
		if !arrived {
			impulsesWait := due && time <= now
			due = due && !impulsesWait
			if err := goTo(max(now, time)); err != nil {
				return err
			}
			due = impulsesWait
		}
		if err := j.stop(); err != nil {
			return err
		}
	}
	return j.travel(1)
}

// alone is a record of one row, at no particular time, with some covariates or else their means.
func (m *Model) alone(covariates data.Codes) *course {
	none := func(columns int) data.Codes { return slices.Repeat(data.Codes{{math.NaN()}}, columns) }
	if covariates == nil {
		for _, f := range m.Inputs {
			covariates = append(covariates, []float64{math.NaN()})
			if f.Kind != data.Category {
				covariates[len(covariates)-1][0] = f.Restore(0)
			}
		}
	}
	rows := &family.Rows{Inputs: covariates, Line: []float64{1}, Own: map[string]data.Codes{
		fromColumns: none(len(m.Targets)), timeColumn: {{0}}, seriesColumn: {{0}},
	}}
	return m.courseOf(newRecord(rows, false))
}

// setOut starts a journey of some paths from the first on, which take the members in turn. Each starts
// at a draw from its own law, with the volatility at a draw from its long run.
func (c *course) setOut(ctx context.Context, key uint64, first, count int, start func(path int) gaussian) *journey {
	f := c.pathFrame()
	j := &journey{
		course: c,
		ctx:    ctx,
		key:    key,
		paths:  make([][]float32, len(c.Members)),
		ids:    make([][]uint32, len(c.Members)),
	}
	var root []float32
	var of *float32
	for path := first; path < first+count; path++ {
		member := path % len(c.Members)
		var own []float32
		j.paths[member], own = f.Grow(j.paths[member])
		j.ids[member] = append(j.ids[member], uint32(path))
		law := start(path)
		copy(f.state.In(own), law.Mean)
		f.sign.In(own)[0] = 1
		if c.all > c.measured || c.parts.Volatility {
			rng := rand.New(rand.NewPCG(key, uint64(path)))
			if of != &law.Covariance[0] {
				of = &law.Covariance[0]
				root = triangleOf(rootOf(symmetricOf(law.Covariance, c.all)))
			}
			normals := make([]float32, c.all)
			for i := range normals {
				normals[i] = float32(rng.NormFloat64())
			}
			addLowerTimes(f.state.In(own), root, normals, 1)
			for i := range f.level.In(own) {
				deviation := mostVolatility *
					math.Tanh(float64(c.block(c.Members[member], volatilityShape).values[1])/mostVolatility)
				f.level.In(own)[i] = float32(deviation * rng.NormFloat64())
			}
		}
		copy(f.anchor.In(own), f.state.In(own))
	}
	return j
}

// addLowerTimes adds a multiple of a lower triangle times some normals.
func addLowerTimes(sum, triangle, normals []float32, factor float32) {
	for i := 0; graph.Triangle(i) < len(triangle); i++ {
		var entry float32
		for j, v := range triangle[graph.Triangle(i):][:i+1] {
			entry += v * normals[j]
		}
		sum[i] += factor * entry
	}
}

// endsOf are the measured coordinates that one path from each start has after a time, with the
// covariates at their means.
func (m *Model) endsOf(ctx context.Context, starts []gaussian, time float64) ([][]float32, error) {
	const block = 256
	ends := make([][]float32, len(starts))
	c := m.alone(nil)
	return ends, m.Options.InBlocks(ctx, "", len(starts), block, func(from, to int) error {
		j := c.setOut(ctx, kernel.Key(m.Key, -2), from, to-from, func(path int) gaussian { return starts[path] })
		j.arrive = func(_ int, of func(member, path int) []float32) error {
			for member, ids := range j.ids {
				for i, path := range ids {
					ends[path] = slices.Clone(of(member, i))
				}
			}
			return nil
		}
		return j.visit(0, []float64{time})
	})
}
