package analysis

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/nsde/nsde/internal/engine"
)

// Estimate is a sampled figure with its standard error.
type Estimate struct {
	Value Figure `json:"value"`
	Error Figure `json:"error"`
}

// Representation tests, from one start, whether the transition density behaves as
// exp(−c·I_T), and whether F is the mean of ⟨α, y⟩ under that weight. A figure is
// unknown where its effective sample size is too small to trust it.
type Representation struct {
	// Slope, which is −c, and R2 are those of the regression of ln p_T on I_T over Points.
	Slope  Figure         `json:"slope"`
	R2     Figure         `json:"r2"`
	Points []DensityPoint `json:"points"`
	// DensityESS is the median over the end points, of DensitySamples each.
	DensityESS     float64 `json:"density_ess"`
	DensitySamples int     `json:"density_samples"`

	// Integral takes c = 1 if the slope is unknown.
	Integral        Estimate `json:"integral"`
	IntegralESS     float64  `json:"integral_ess"`
	IntegralSamples int      `json:"integral_samples"`
	MonteCarlo      Estimate `json:"monte_carlo"`
	// Gaussian is ⟨α, φ_T⟩, with √(αᵀQα): the spread of one path, not an error of the mean.
	Gaussian Estimate `json:"gaussian"`
}

// DensityPoint is one sampled end point.
type DensityPoint struct {
	Action     float64 `json:"action"`
	LogDensity float64 `json:"log_density"`
	ESS        float64 `json:"ess"`
}

// Sampling sizes [System.Represent].
type Sampling struct {
	// Steps is the Euler grid on which the density and Monte Carlo F are defined.
	Steps int
	// Effort scales the numbers of samples; 0 means 1.
	Effort  float64
	Threads int
}

// leastESS is the smallest effective sample size that gives a figure.
const leastESS = 20

// normalise turns log-weights into weights that sum to 1, and returns ln of their mean
// and their effective sample size.
func normalise(weights []float64) (logMean, ess float64) {
	total := floats.LogSumExp(weights)
	for i, w := range weights {
		weights[i] = math.Exp(w - total)
	}
	ess = 1 / floats.Dot(weights, weights)
	if math.IsNaN(ess) {
		return 0, 0
	}
	return total - math.Log(float64(len(weights))), ess
}

func normals(rng *rand.Rand, n int) []float64 {
	z := make([]float64, n)
	for i := range z {
		z[i] = rng.NormFloat64()
	}
	return z
}

// sample takes Euler paths from states, given by rows, and returns the states after every step.
func (s *System) sample(states []float64, horizon float64, steps int, rng *rand.Rand) (visited [][]float64, err error) {
	d, h := s.dim, horizon/float64(steps)
	for range steps {
		drift, roots, err := s.at(states)
		if err != nil {
			return nil, err
		}
		states = floats.AddScaledTo(drift, states, h, drift)
		for i := 0; i < len(states); i += d {
			roots.addTimes(i/d, states[i:], math.Sqrt(h), normals(rng, d))
		}
		visited = append(visited, states)
	}
	return visited, nil
}

// logDensity estimates ln p_T of the Euler scheme by importance sampling around its
// likeliest path, with the Gauss–Newton matrix as the precision.
func (s *System) logDensity(
	start path, horizon float64, steps, samples int, rng *rand.Rand,
) (logDensity, ess float64, err error) {
	g := descent{System: s, horizon: horizon, rule: eulerRule}
	d := s.dim
	centre, _, _, err := g.minimise(start.resampled(steps).guidedBy(nil), 1e-3, 20)
	if err != nil {
		return 0, 0, err
	}
	e, err := s.steer(centre, horizon, eulerRule)
	if err != nil {
		return 0, 0, err
	}
	normal, _, err := g.normalEquations(centre, e)
	if err != nil {
		return 0, 0, err
	}
	factor, ok := lapack64.Pbtrf(normal)
	if !ok {
		return 0, 0, nil
	}
	constant := -float64(d) / 2 * (math.Log(2*math.Pi) + float64(steps)*math.Log(horizon/float64(steps)))
	for i := range factor.N {
		constant -= math.Log(factor.Data[i*factor.Stride])
	}
	weights := make([]float64, samples)
	for i := range weights {
		z := normals(rng, factor.N)
		p := centre.clone()
		weights[i] = constant + floats.Dot(z, z)/2
		blas64.Tbsv(blas.NoTrans, factor, vector(z))
		floats.Add(p.states[d:][:len(z)], z)
		if e, err = s.steer(p, horizon, eulerRule); err != nil {
			return 0, 0, err
		}
		weights[i] -= e.action
		for step := range steps {
			weights[i] -= e.roots.logDet(step)
		}
	}
	logDensity, ess = normalise(weights)
	return logDensity, ess, nil
}

// quickAction minimises from the linearised system's path alone, which is enough near the flow's end.
func (s *System) quickAction(l *linearised, y []float64, horizon float64) (path, float64, error) {
	start := l.optimalPath(l.costate(y), y).resampled(max(8, len(l.transitions)/4))
	p, action, _, err := descent{System: s, horizon: horizon, rule: searchRule}.minimise(start, 1e-3, 15)
	return p, action, err
}

// Represent checks the density and the representation of F(x) = E⟨alpha, X_T⟩.
func (s *System) Represent(x, alpha []float64, horizon float64, o Sampling) (*Representation, error) {
	if err := s.check(horizon, x, alpha); err != nil {
		return nil, err
	}
	if o.Steps < 2 {
		return nil, errors.New("the density needs at least 2 steps")
	}
	l, err := s.linearise(x, horizon)
	if err != nil {
		return nil, err
	}
	scaled := func(count int) int { return int(float64(count) * cmp.Or(o.Effort, 1)) }
	r := &Representation{
		Slope:           unknown,
		R2:              unknown,
		Points:          []DensityPoint{},
		DensitySamples:  512,
		IntegralSamples: max(4*leastESS, scaled(256)),
	}
	paths := max(256, scaled(4096))
	visited, err := s.sample(slices.Repeat(x, paths), horizon, o.Steps, rand.New(rand.NewPCG(1, 0)))
	if err != nil {
		return nil, err
	}
	ends := mat.NewDense(paths, s.dim, visited[o.Steps-1])
	var outputs mat.VecDense
	direction := mat.NewVecDense(s.dim, alpha)
	outputs.MulVec(ends, direction)
	mean, deviation := stat.MeanStdDev(outputs.RawVector().Data, nil)
	r.MonteCarlo = Estimate{Figure(mean), Figure(deviation / math.Sqrt(float64(paths)))}
	r.Gaussian = Estimate{
		Figure(floats.Dot(alpha, l.end())), Figure(math.Sqrt(mat.Inner(direction, l.gramian(), direction))),
	}

	compute := engine.Options{Threads: o.Threads}
	points := make([]DensityPoint, max(12, scaled(32)))
	err = compute.Blocks(len(points), 1, func(i, _ int) error {
		p, action, err := s.quickAction(l, ends.RawRowView(i), horizon)
		points[i].Action = action
		if err == nil {
			points[i].LogDensity, points[i].ESS, err = s.logDensity(p, horizon, o.Steps, r.DensitySamples,
				rand.New(rand.NewPCG(2, uint64(i))))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r.regress(points)
	return r, r.integrate(s, l, alpha, horizon, compute)
}

func (r *Representation) regress(points []DensityPoint) {
	var actions, densities, sizes []float64
	for _, p := range points {
		sizes = append(sizes, p.ESS)
		if p.ESS >= leastESS && Figure(p.Action).Known() {
			r.Points = append(r.Points, p)
			actions = append(actions, p.Action)
			densities = append(densities, p.LogDensity)
		}
	}
	slices.Sort(sizes)
	r.DensityESS = sizes[len(sizes)/2]
	if 2*len(r.Points) >= len(points) {
		intercept, slope := stat.LinearRegression(actions, densities, nil, false)
		r.Slope = Figure(slope)
		r.R2 = Figure(stat.RSquared(actions, densities, nil, intercept, slope))
	}
}

// integrate evaluates ∫⟨α, y⟩·exp(−c·I_T) dy, normalised, by sampling from N(φ_T, Q_T/c).
func (r *Representation) integrate(
	s *System, l *linearised, alpha []float64, horizon float64, compute engine.Options,
) error {
	r.Integral = Estimate{unknown, unknown}
	c := 1.0
	if r.Slope < 0 {
		c = -float64(r.Slope)
	}
	var covariance mat.SymDense
	covariance.ScaleSym(1/c, l.gramian())
	proposal, ok := distmv.NewNormal(l.end(), &covariance, rand.NewPCG(3, 0))
	if !ok {
		return nil
	}
	ends := make([][]float64, r.IntegralSamples)
	values := make([]float64, r.IntegralSamples)
	weights := make([]float64, r.IntegralSamples)
	for i := range ends {
		ends[i] = proposal.Rand(nil)
	}
	err := compute.Blocks(len(ends), 1, func(i, _ int) error {
		_, action, err := s.quickAction(l, ends[i], horizon)
		values[i] = floats.Dot(alpha, ends[i])
		weights[i] = -c*action - proposal.LogProb(ends[i])
		return err
	})
	_, r.IntegralESS = normalise(weights)
	if r.IntegralESS >= leastESS {
		mean := floats.Dot(weights, values)
		floats.AddConst(-mean, values)
		r.Integral = Estimate{Figure(mean), Figure(floats.Norm(floats.MulTo(values, values, weights), 2))}
	}
	return err
}
