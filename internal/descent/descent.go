// Package descent minimises a function whose values are only as exact as float32, by limited-memory BFGS.
// A line search that insists on the Wolfe conditions, as gonum's does, gives up on such a function early.
package descent

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Problem is a function to minimise, whose curvature should be of order 1 in each direction.
type Problem struct {
	// Evaluate gives the value at x, which may be NaN, and writes the gradient.
	Evaluate func(x, gradient []float64) (float64, error)
	// The search ends after Iterations, or once the last few have gained less than Tolerance together.
	Iterations int
	Tolerance  float64
	// Needed, if set, is the value below which the minimum matters. The search ends once that is out of reach.
	Needed *float64
}

const (
	// memory is how many steps inform the curvature, and recent how many show the pace.
	memory = 60
	recent = 8
	// hope is how many times the recent gain may still come.
	hope = 25
	// longestStep bounds the change of any coordinate, unless the step before was nearly as long.
	longestStep = 1
	// sufficient is the share of the promised gain that a step must bring.
	sufficient = 1e-4
)

type point struct {
	x, gradient []float64
	value       float64
}

// lesson is a step and the change of the gradient along it.
type lesson struct {
	step, change []float64
	curvature    float64
}

func (p Problem) at(x []float64) (at point, err error) {
	at = point{x: x, gradient: make([]float64, len(x))}
	at.value, err = p.Evaluate(x, at.gradient)
	if sum := at.value + floats.Sum(at.gradient); math.IsNaN(sum) || math.IsInf(sum, 0) {
		at.value = math.Inf(1)
	}
	return at, err
}

// Minimise returns the best point that it finds from a start, and its value, which is +Inf if none was finite.
func (p Problem) Minimise(start []float64) ([]float64, float64, error) {
	here, err := p.at(start)
	values := []float64{here.value}
	var lessons []lesson
	limit := float64(longestStep)
	for i := 0; i < p.Iterations && err == nil && !math.IsInf(here.value, 0) && !p.hasEnded(values); i++ {
		var next point
		if next, err = p.search(here, direction(here.gradient, lessons), limit); err != nil {
			break
		}
		if !(next.value < here.value) {
			if lessons == nil {
				break
			}
			lessons = nil
			continue
		}
		l := lesson{step: difference(next.x, here.x), change: difference(next.gradient, here.gradient)}
		l.curvature = floats.Dot(l.step, l.change)
		if l.curvature > 1e-6*floats.Norm(l.step, 2)*floats.Norm(l.change, 2) {
			lessons = append(lessons[max(0, len(lessons)+1-memory):], l)
		}
		limit = max(longestStep, 3*floats.Norm(l.step, math.Inf(1)))
		here = next
		values = append(values, here.value)
	}
	return here.x, here.value, err
}

func difference(a, b []float64) []float64 { return floats.SubTo(make([]float64, len(a)), a, b) }

func (p Problem) hasEnded(values []float64) bool {
	last := len(values) - 1
	if last < recent {
		return false
	}
	gain := values[last-recent] - values[last]
	return gain < p.Tolerance || p.Needed != nil && last >= 3*recent && values[last]-hope*gain > *p.Needed
}

// direction is minus the gradient times the inverse of the curvature that the lessons imply.
func direction(gradient []float64, lessons []lesson) []float64 {
	d := floats.ScaleTo(make([]float64, len(gradient)), -1, gradient)
	shares := make([]float64, len(lessons))
	for i, l := range slices.Backward(lessons) {
		shares[i] = floats.Dot(l.step, d) / l.curvature
		floats.AddScaled(d, -shares[i], l.change)
	}
	if len(lessons) > 0 {
		last := lessons[len(lessons)-1]
		floats.Scale(last.curvature/floats.Dot(last.change, last.change), d)
	}
	for i, l := range lessons {
		floats.AddScaled(d, shares[i]-floats.Dot(l.change, d)/l.curvature, l.step)
	}
	return d
}

// search shortens a step until it gains enough, or lengthens it while the slope stays steep.
func (p Problem) search(from point, direction []float64, limit float64) (point, error) {
	const tries, steep, longer = 10, 0.9, 4
	slope := floats.Dot(from.gradient, direction)
	length := min(1, limit/floats.Norm(direction, math.Inf(1)))
	best := from
	shortened := false
	for try := 0; try < tries && slope < 0; try++ {
		to, err := p.at(floats.AddScaledTo(make([]float64, len(direction)), from.x, length, direction))
		switch {
		case err != nil:
			return best, err
		case to.value < min(best.value, from.value+sufficient*length*slope):
			best = to
			if shortened || floats.Dot(to.gradient, direction) > steep*slope {
				return best, nil
			}
			length *= longer
		case best.value < from.value || -length*slope < p.Tolerance/100:
			return best, nil
		default:
			parabola := -slope * length / (2 * (to.value - from.value - slope*length))
			length *= min(max(parabola, 0.1), 0.5)
			shortened = true
		}
	}
	return best, nil
}
