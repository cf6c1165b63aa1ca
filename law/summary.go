package law

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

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
	// Binned is the variance that those quantiles had, which is less than that of the paths if they have heavy tails.
	Binned float64
}

// Summarise takes the last-step Gaussians of each member's paths. It uses means as scratch.
func Summarise(means, variances []float64, members, bins int) (s Summary) {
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
	s.Binned = floats.Dot(s.Shape, s.Shape) * float64(bins) / (n * n)
	floats.Scale(math.Sqrt(float64(bins))/floats.Norm(s.Shape, 2), s.Shape)
	return s
}

// binSums cuts the sorted values into equal bins, and adds up each. Sorting them all would
// take longer than their paths did, so it deals them into buckets of equal width and sorts
// only those that a cut falls in.
func binSums(values []float64, bins int) []float64 {
	n := len(values)
	low := floats.Min(values)
	perUnit := float64(n-1) / max(floats.Max(values)-low, 1e-300)
	bucket := func(v float64) int { return int((v - low) * perUnit) }
	starts := make([]int32, n+1)
	dealt := make([]float64, n)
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

// Law is the law in a target's units, with its centres some spread apart, and bumps of a width and
// a tail. It stores the centres in the given slice.
func (s Summary) Law(spread, width float64, tail int, target data.Feature, centres []float64) Law {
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
