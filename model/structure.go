package model

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/graph"
)

// Weights are one member's parameters.
type Weights struct {
	Layout *graph.Layout
	Values []float32
}

// Matrix copies a parameter, which must exist.
func (w Weights) Matrix(name string) *mat.Dense {
	p, _ := w.Layout.Find(name)
	return mat.NewDense(p.Rows, p.Columns, graph.Convert[float64](p.In(w.Values)))
}

// Structure writes a drift as Linear·x + Layers[n]·σ(… σ(Layers[0]·x + b) …) + c,
// with every slope of σ in [Low, High]. Bounds on the drift follow from it.
type Structure struct {
	Linear    *mat.Dense
	Layers    []*mat.Dense
	Low, High float64
	// Steepness is the Lipschitz constant of a term that has no layers.
	Steepness float64
}

// Identity is a times the d×d identity.
func Identity(d int, a float64) *mat.Dense {
	m := mat.NewDense(d, d, nil)
	for j := range d {
		m.Set(j, j, a)
	}
	return m
}

// Structures returns terms whose sum is the drift, or nothing for a custom one.
func (s *Spec) Structures(w Weights) []Structure {
	if s.Custom.Drift != nil {
		return nil
	}
	d := s.Dim()
	// acting is a layer as it acts on a column vector, without the covariates' part.
	acting := func(name string, inputs int) *mat.Dense {
		m := w.Matrix(name)
		return mat.DenseCopyOf(m.Slice(0, inputs, 0, m.RawMatrix().Cols).T())
	}
	scaled := func(m *mat.Dense) *mat.Dense {
		for j := 0; j < d && s.Series != nil; j++ {
			floats.Scale(s.Series.DriftScale[j], m.RawRowView(j))
		}
		return m
	}

	var terms []Structure
	switch {
	case s.MaxGrowth != nil:
		first, r, turn := w.Matrix("drift.0.weight"), w.Matrix("drift.mix.weight"), w.Matrix("drift.turn.weight")
		var linear, last mat.Dense
		linear.Mul(r, r.T())
		linear.Scale(-0.25, &linear)
		linear.Add(&linear, Identity(d, *s.MaxGrowth))
		linear.Add(&linear, turn.T())
		linear.Sub(&linear, turn)
		last.Sub(r, first)
		terms = append(terms, Structure{&linear, []*mat.Dense{mat.DenseCopyOf(first.T()), &last}, 0, 1, 0})
	case s.Kind != Linear:
		act := activations[s.Drift.Activation]
		net, inputs := Structure{Linear: Identity(d, 0), Low: act.low, High: act.high}, d
		for layer := range s.Drift.Depth {
			net.Layers, inputs = append(net.Layers, acting(hiddenName("drift", layer)+".weight", inputs)), s.Drift.Width
		}
		net.Layers = append(net.Layers, scaled(acting("drift.out.weight", inputs)))
		if terms = append(terms, net); s.Series != nil {
			terms = append(terms, Structure{Linear: Identity(d, 0), Steepness: s.cubicSteepness(w)})
		}
	}
	if s.Series != nil { // clamping to the reach is a layer with slopes in [0, 1]
		last := Identity(d, wallStrength)
		if s.MaxGrowth == nil {
			last.Add(last, acting(LinearWeight, d))
		}
		terms = append(terms, Structure{scaled(Identity(d, -wallStrength)), []*mat.Dense{Identity(d, 1), scaled(last)}, 0, 1, 0})
	}
	return terms
}

// NoiseBounds returns λ0 and λ1 with λ0·I ≤ a(x) ≤ λ1·I at every state, from the
// range that each output of g can take. A custom diffusion gets 0 and +Inf.
func (s *Spec) NoiseBounds(w Weights) (lambda0, lambda1 float64) {
	if s.Custom.Diffusion != nil {
		return 0, math.Inf(1)
	}
	d, bias := s.Dim(), w.Matrix("diffusion.out.bias").RawRowView(0)
	var last *mat.Dense
	if !s.constantNoise() {
		last = w.Matrix("diffusion.out.weight")
	}
	lambda0 = math.Inf(1)
	var frobenius float64
	for i, centre := range bias {
		var radius float64
		if last != nil {
			radius = math.Inf(1)
			if s.Diffusion.Activation == Tanh {
				radius = mat.Norm(last.ColView(i), 1)
			}
		}
		low, high, scale := centre-radius, centre+radius, 1.0
		if s.Series != nil {
			scale = s.Series.NoiseScale[i*d/len(bias)]
		}
		if s.Noise == Full {
			frobenius += math.Pow(scale*s.SigmaMax*math.Tanh(max(-low, high)/s.SigmaMax), 2)
			low, high = math.Inf(-1), math.Inf(-1) // the diagonal part is SigmaMin
		} else if s.bandedNoise() {
			level := w.Matrix("diffusion.level.bias").At(0, 0)
			low, high = level+cappedBand*math.Tanh(low/cappedBand), level+cappedBand*math.Tanh(high/cappedBand)
		}
		variance := func(raw float64) float64 {
			return math.Pow(scale*(s.SigmaMin+(s.SigmaMax-s.SigmaMin)/(1+math.Exp(-raw))), 2)
		}
		lambda0, lambda1 = min(lambda0, variance(low)), max(lambda1, variance(high))
	}
	return lambda0, lambda1 + frobenius
}
