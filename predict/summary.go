package predict

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/data"
)

// Summary is what the paths of all members say of one target in one row, in
// standardised units and before calibration.
type Summary struct {
	Mean float64
	// The variance of the paths' means within a member, that of their last step, and
	// that of the members' means.
	Paths, LastStep, Members float64
	// Shape is evenly spaced quantiles of the paths' means, with mean 0 and variance 1.
	Shape []float64
}

// summarise takes the last-step Gaussians of each member's paths. It uses means as scratch.
func summarise(means, variances []float64, members, bins int) (s Summary) {
	paths, n := len(means)/members, float64(len(means))
	for _, mean := range means {
		s.Mean += mean / n
	}
	centres := make([]float64, 0, 16)
	for own := range slices.Chunk(means, paths) {
		var centre float64
		for _, mean := range own {
			centre += mean / float64(paths)
		}
		for i := range own {
			s.Paths += square(own[i]-centre) / n
		}
		centres = append(centres, centre)
		s.Members += square(centre-s.Mean) / float64(max(1, members-1))
	}
	for _, variance := range variances {
		s.LastStep += variance / n
	}
	if paths == 1 || !(s.Paths > 0) {
		s.Shape = []float64{0}
		return s
	}

	// The shape leaves out how the members differ. Much of that can be the luck of their
	// few paths, and removing that part too would blur the modes of the law.
	genuine := max(0, 1-s.Paths/float64(paths-1)/max(s.Members, 1e-300))
	for member, centre := range centres {
		floats.AddConst(-s.Mean-genuine*(centre-s.Mean), means[member*paths:][:paths])
	}
	s.Shape = binSums(means, bins)
	floats.Scale(math.Sqrt(float64(bins))/floats.Norm(s.Shape, 2), s.Shape)
	return s
}

// binSums cuts the sorted values into equal bins, and adds up each. Sorting them all would
// take longer than their paths did, so it deals them into buckets of equal width and sorts
// only those that a cut falls in.
func binSums(values []float64, bins int) []float64 {
	n, low := len(values), floats.Min(values)
	perUnit := float64(n-1) / max(floats.Max(values)-low, 1e-300)
	bucket := func(v float64) int { return int((v - low) * perUnit) }
	starts, dealt := make([]int32, n+1), make([]float64, n)
	for _, v := range values {
		starts[bucket(v)]++
	}
	for i := range n {
		starts[i+1] += starts[i]
	}
	for _, v := range values {
		starts[bucket(v)]--
		dealt[starts[bucket(v)]] = v
	}
	sums := make([]float64, bins)
	for bin := range sums {
		end := (bin + 1) * n / bins
		last := bucket(dealt[end-1])
		slices.Sort(dealt[starts[last]:starts[last+1]])
		sums[bin] = floats.Sum(dealt[bin*n/bins : end])
	}
	return sums
}

// Calibration turns a [Summary] into a [Law]. It is fitted on held-out rows.
type Calibration struct {
	// Spread scales the paths' means about their centre.
	Spread float64 `json:"spread"`
	// A bump's squared width is Noise²·(Paths + LastStep) + Members²·Members + Floor².
	Noise   float64 `json:"noise"`
	Members float64 `json:"members"`
	Floor   float64 `json:"floor"`
	Tail    int     `json:"tail"`
}

// Uncalibrated keeps about the variance that the model itself gives.
var Uncalibrated = Calibration{Spread: 0.8, Noise: 0.6, Members: 1, Floor: 1e-4}

// Law is the law in the target's units. It stores the centres in the given slice.
func (c Calibration) Law(s Summary, target data.Feature, centres []float64) Law {
	width := math.Sqrt(square(c.Noise)*(s.Paths+s.LastStep) + square(c.Members)*s.Members + square(c.Floor))
	return s.law(c.Spread*math.Sqrt(s.Paths), width, c.Tail, target, centres)
}

func (s Summary) law(spread, width float64, tail int, target data.Feature, centres []float64) Law {
	shape := s.Shape
	if spread == 0 {
		shape = shape[:1]
	}
	centres = centres[:0]
	for _, q := range shape {
		centres = append(centres, target.Mean+target.Scale*(s.Mean+spread*q))
	}
	return Law{centres, target.Scale * width, tail, target.Log}
}

// forecastLaw keeps the variance as it is. The last step alone is too narrow to give the
// law tails, so the bumps take more of the variance: the more, the more Gaussian the shape.
func (s Summary) forecastLaw(state data.Feature) Law {
	var distance float64 // squared, from the Gaussian's shape
	for i := 0; i < forecastBins && len(s.Shape) == forecastBins; i++ {
		distance += square(s.Shape[i]-gaussianShape[i]) / forecastBins
	}
	total := s.Paths + s.LastStep
	bumps := max(s.LastStep, total*min(max(0.03/math.Sqrt(distance), 0.08), 0.7))
	return s.law(math.Sqrt(total-bumps), math.Sqrt(bumps), 0, state, s.Shape)
}

var gaussianShape = func() []float64 {
	quantiles := make([]float64, forecastPaths)
	for i := range quantiles {
		quantiles[i] = distuv.UnitNormal.Quantile((float64(i) + 0.5) / forecastPaths)
	}
	return summarise(quantiles, nil, 1, forecastBins).Shape
}()
