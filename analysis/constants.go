package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

// Constants are those of one member, in the model's standardised coordinates. The
// certified ones are proved from the weights and hold at every state; a custom drift
// has none. The observed ones are extremes over sampled states, and are not bounds.
type Constants struct {
	// Lambda0·I ≤ g·gᵀ ≤ Lambda1·I.
	Lambda0 Figure `json:"lambda0"`
	Lambda1 Figure `json:"lambda1"`
	// Growth is M, with ⟨f(x) − f(x′), x − x′⟩ ≤ M·|x − x′|².
	Growth    Figure `json:"growth"`
	Lipschitz Figure `json:"lipschitz"`

	Lambda0Observed   Figure `json:"lambda0_observed"`
	Lambda1Observed   Figure `json:"lambda1_observed"`
	GrowthObserved    Figure `json:"growth_observed"`
	LipschitzObserved Figure `json:"lipschitz_observed"`
}

// rounding widens a certified constant by more than float32 arithmetic can stray.
const rounding = 1e-5

// certify proves the constants of one member, counted from 0, of a model with noise.
func certify(m *family.Core, member int) Constants {
	weights := m.Weights(member)
	lambda0, lambda1 := m.Equation.NoiseBounds(weights)
	c := Constants{
		Lambda0:   Figure(lambda0 * (1 - rounding)),
		Lambda1:   Figure(lambda1 * (1 + rounding)),
		Growth:    unknown,
		Lipschitz: unknown,
	}
	bound := m.Equation.Drift.Bound(weights)
	if bound.Terms == nil {
		return c
	}
	var lipschitz, deep float64
	shallow := units{linear: mat.NewDense(m.Equation.Dim, m.Equation.Dim, nil)}
	for _, term := range bound.Terms {
		product := floats.Norm(term.Slopes, 2)
		if term.Layers != nil {
			product = math.Pow(max(-term.Low, term.High), float64(len(term.Layers)-1))
		}
		for _, layer := range term.Layers {
			product *= spectralNorm(layer)
		}
		lipschitz += spectralNorm(term.Linear) + product
		shallow.linear.Add(shallow.linear, term.Linear)
		if len(term.Layers) == 2 {
			shallow.add(term)
		} else {
			deep += product
		}
	}
	growth := min(lipschitz, shallow.growth()+deep)
	c.Lipschitz = Figure(lipschitz * (1 + rounding))
	c.Growth = Figure(growth + rounding*max(1, math.Abs(growth)))
	if bound.Growth != nil {
		c.Growth = min(c.Growth, Figure(*bound.Growth))
	}
	return c
}

func spectralNorm(m mat.Matrix) float64 {
	var svd mat.SVD
	if !svd.Factorize(m, mat.SVDNone) {
		return math.Inf(1)
	}
	return svd.Values(nil)[0]
}

// eigenvalues are those of the symmetric part of m, rising, or NaN.
func eigenvalues(m *mat.Dense, vectors *mat.Dense) []float64 {
	var sum mat.Dense
	var eigen mat.EigenSym
	sum.Add(m, m.T())
	sum.Scale(0.5, &sum)
	symmetric := mat.NewSymDense(sum.RawMatrix().Rows, sum.RawMatrix().Data)
	if !Figure(mat.Sum(&sum)).Known() || !eigen.Factorize(symmetric, vectors != nil) {
		return []float64{math.NaN()}
	}
	if vectors != nil {
		eigen.VectorsTo(vectors)
	}
	return eigen.Values(nil)
}

// units is a drift linear·x + Σ out_i·σ(in_i·x + b_i), with every slope of σ in [0, 1].
type units struct {
	linear  *mat.Dense
	in, out []float64 // a row per unit
}

// add takes in a hidden layer. The least slope of its activation goes to the linear part.
func (u *units) add(term model.Term) {
	var through, out mat.Dense
	through.Mul(term.Layers[1], term.Layers[0])
	through.Scale(term.Low, &through)
	u.linear.Add(u.linear, &through)
	out.Scale(term.High-term.Low, term.Layers[1].T())
	u.in = append(u.in, term.Layers[0].RawMatrix().Data...)
	u.out = append(u.out, out.RawMatrix().Data...)
}

// growth minimises λmax(sym(linear) + Σ v_i·v_iᵀ/(4λ_i)), v_i = out_i + λ_i·in_i, over the λ_i.
// Every choice of them gives a bound, so it keeps the least that it met.
func (u *units) growth() float64 {
	d := u.linear.RawMatrix().Rows
	count := len(u.in) / d
	if count == 0 {
		return slices.Max(eigenvalues(u.linear, nil))
	}
	least := math.Inf(1)
	softness := 1.0
	plus := mat.NewDense(count, d, nil)
	minus := mat.NewDense(count, d, nil)
	// smooth is a soft maximum of the eigenvalues, as a function of the ln λ_i.
	smooth := func(gradient, logs []float64) float64 {
		for i, v := range logs {
			root := math.Exp(min(max(v, -30), 30) / 2)
			for j := range d {
				in, out := u.in[i*d+j]*root/2, u.out[i*d+j]/root/2
				plus.Set(i, j, in+out)
				minus.Set(i, j, in-out)
			}
		}
		var total, vectors, alongPlus, alongMinus mat.Dense
		total.Mul(plus.T(), plus)
		total.Add(&total, u.linear)
		values := eigenvalues(&total, &vectors)
		if math.IsNaN(values[0]) {
			return math.Inf(1)
		}
		least = min(least, values[d-1])
		floats.Scale(1/softness, values)
		soft := floats.LogSumExp(values)
		if gradient != nil {
			alongPlus.Mul(plus, &vectors)
			alongMinus.Mul(minus, &vectors)
			alongPlus.MulElem(&alongPlus, &alongMinus)
			for j := range values {
				values[j] = math.Exp(values[j] - soft)
			}
			mat.NewVecDense(count, gradient).MulVec(&alongPlus, mat.NewVecDense(d, values))
		}
		return softness * soft
	}

	logs := make([]float64, count)
	for i := range logs {
		logs[i] = math.Log((1e-9 + floats.Norm(u.out[i*d:][:d], 2)) / (1e-9 + floats.Norm(u.in[i*d:][:d], 2)))
	}
	smooth(nil, make([]float64, count))
	smooth(nil, logs)
	problem := optimize.Problem{
		Func: func(x []float64) float64 { return smooth(nil, x) },
		Grad: func(gradient, x []float64) { smooth(gradient, x) },
	}
	for _, share := range []float64{0.03, 0.003} {
		softness = share * max(1, math.Abs(least))
		settings := &optimize.Settings{FuncEvaluations: min(40, 2+4e6/(d*d*(d+count)))}
		if result, _ := optimize.Minimize(problem, logs, settings, &optimize.LBFGS{}); result != nil {
			logs = result.X
		}
	}
	return least
}

// observe fills in the observed constants from states, given by rows.
func (c *Constants) observe(s *System, states []float64) error {
	d := s.dim
	jacobians, err := s.driftJacobians(states)
	if err != nil {
		return err
	}
	_, roots, err := s.at(states)
	c.Lambda0Observed = Figure(math.Inf(1))
	c.Lambda1Observed = 0
	c.GrowthObserved = Figure(math.Inf(-1))
	c.LipschitzObserved = 0
	for i := 0; i < len(states)/d && err == nil; i++ {
		j := mat.NewDense(d, d, jacobians[i*d*d:][:d*d])
		noise := eigenvalues(roots.covariance(i), nil)
		c.Lambda0Observed = min(c.Lambda0Observed, Figure(noise[0]))
		c.Lambda1Observed = max(c.Lambda1Observed, Figure(slices.Max(noise)))
		c.GrowthObserved = max(c.GrowthObserved, Figure(slices.Max(eigenvalues(j, nil))))
		c.LipschitzObserved = max(c.LipschitzObserved, Figure(spectralNorm(j)))
	}
	return err
}
