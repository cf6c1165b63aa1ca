package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
)

// path is piecewise linear, through states at evenly spaced times, plus its guide if it has one.
//
// With the flow as the guide, only the deviation from it is piecewise linear. With small
// noise, following the flow's own bends would take hundreds of segments.
type path struct {
	dim    int
	states []float64
	guide  *curve
}

// curve is a cubic Hermite spline over a time from 0 to 1.
type curve struct{ states, velocities []float64 }

// addAt adds the curve's state at a time to point, and its velocity, times scale, to velocity.
func (c *curve) addAt(time float64, point, velocity []float64, scale float64) {
	if c == nil {
		return
	}
	d := len(point)
	n := float64(len(c.states)/d - 1)
	k := min(int(time*n), int(n)-1)
	s := time*n - float64(k)
	for j := range point {
		at := k*d + j
		rise := c.states[at+d] - c.states[at]
		first := c.velocities[at] / n
		last := c.velocities[at+d] / n
		square, cube := 3*rise-2*first-last, first+last-2*rise
		point[j] += c.states[at] + s*(first+s*(square+s*cube))
		velocity[j] += scale * n * (first + s*(2*square+3*s*cube))
	}
}

// guidedBy returns the path through the same states with another guide, or none.
func (p path) guidedBy(guide *curve) path {
	q := path{p.dim, slices.Clone(p.states), guide}
	unused := make([]float64, p.dim)
	for k := range p.segments() + 1 {
		time := float64(k) / float64(p.segments())
		offset := make([]float64, p.dim)
		p.guide.addAt(time, q.state(k), unused, 0)
		guide.addAt(time, offset, unused, 0)
		floats.Sub(q.state(k), offset)
	}
	return q
}

func straight(x, y []float64) path { return path{len(x), slices.Concat(x, y), nil} }

func (p path) clone() path           { return path{p.dim, slices.Clone(p.states), p.guide} }
func (p path) segments() int         { return len(p.states)/p.dim - 1 }
func (p path) state(k int) []float64 { return p.states[k*p.dim:][:p.dim] }

// appendAt appends the point a share of the way along a segment.
func (p path) appendAt(to []float64, segment int, share float64) []float64 {
	next := p.state(segment + 1)
	for j, v := range p.state(segment) {
		to = append(to, (1-share)*v+share*next[j])
	}
	return to
}

func (p path) resampled(segments int) path {
	states := make([]float64, 0, (segments+1)*p.dim)
	for k := range segments + 1 {
		position := float64(k*p.segments()) / float64(segments)
		segment := min(int(position), p.segments()-1)
		states = p.appendAt(states, segment, position-float64(segment))
	}
	return path{p.dim, states, p.guide}
}

// bent adds half a sine wave in the given direction.
func (p path) bent(by []float64) path {
	q := p.clone()
	for k := 1; k < p.segments(); k++ {
		floats.AddScaled(q.state(k), math.Sin(math.Pi*float64(k)/float64(p.segments())), by)
	}
	return q
}

// rule is a quadrature rule on a segment.
type rule struct{ nodes, weights []float64 }

func gauss(points int) rule {
	r := rule{make([]float64, points), make([]float64, points)}
	quad.Legendre{}.FixedLocations(r.nodes, r.weights, 0, 1)
	return r
}

var (
	searchRule = gauss(2)
	// reportRule is accurate enough to call the result the action of the path.
	reportRule = gauss(4)
	// eulerRule gives the exponent of the Euler scheme's density.
	eulerRule  = rule{[]float64{0}, []float64{1}}
	middleRule = gauss(1)
)

// steering is the control u = L⁻¹(γ̇ − f) along a path, at the nodes of a rule.
type steering struct {
	points, controls []float64
	roots            roots
	action           float64
}

func (s *System) steer(p path, horizon float64, r rule) (steering, error) {
	d := s.dim
	h := horizon / float64(p.segments())
	e := steering{points: make([]float64, 0, len(p.states)*len(r.nodes))}
	velocities := make([]float64, p.segments()*len(r.nodes)*d)
	for k := range p.segments() {
		for _, share := range r.nodes {
			at := len(e.points)
			e.points = p.appendAt(e.points, k, share)
			velocity := floats.SubTo(velocities[at:][:d], p.state(k+1), p.state(k))
			floats.Scale(1/h, velocity)
			p.guide.addAt((float64(k)+share)/float64(p.segments()), e.points[at:], velocity, 1/horizon)
		}
	}
	var err error
	if e.controls, e.roots, err = s.at(e.points); err != nil {
		return e, err
	}
	for i := range len(e.points) / d {
		u := floats.SubTo(e.controls[i*d:][:d], velocities[i*d:][:d], e.controls[i*d:][:d])
		e.roots.solve(i, u)
		e.action += h * r.weights[i%len(r.nodes)] * floats.Dot(u, u) / 2
	}
	if math.IsNaN(e.action) {
		e.action = math.Inf(1)
	}
	return e, nil
}
