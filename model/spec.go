// Package model defines the networks as Gorgonia graphs: the drift f, the
// diffusion g, the read-out α, and the baselines.
package model

import (
	"github.com/nsde/nsde/graph"
)

// The kinds of model.
const (
	SDE     = "sde"
	ODE     = "ode"
	ResNet  = "resnet"
	Shallow = "shallow"
	Linear  = "linear"
)

// Kinds lists the kinds of model.
var Kinds = []string{SDE, ODE, ResNet, Shallow, Linear}

// The kinds of noise.
const (
	Additive = "additive"
	Diagonal = "diagonal"
	Full     = "full"
)

// The solvers of an ODE.
const (
	Euler = "euler"
	RK4   = "rk4"
)

// Field is a drift or a diffusion as a graph. Its argument has a row per path, and
// the state in its columns, followed by any covariates.
type Field func(g *graph.Graph, x *graph.Node) *graph.Node

// Custom replaces the built-in networks. For a table, the fields see the model's
// standardised state. For a series, states, drift and noise are in the data's units.
type Custom struct {
	Drift Field
	// Diffusion returns the d entries of a diagonal g, or all d² by rows.
	Diffusion Field
}

// Spec is a complete architecture.
type Spec struct {
	Kind   string `json:"kind"`
	Noise  string `json:"noise"`
	Solver string `json:"solver"`
	// Inputs counts the encoded columns that start the state, which Augment extends.
	Inputs  int `json:"inputs"`
	Augment int `json:"augment"`
	// Outputs counts the targets, or the classes of the one target.
	Outputs int  `json:"outputs"`
	Classes bool `json:"classes"`
	// Steps is the number of steps of the solver, or of a ResNet's blocks.
	Steps int `json:"steps"`

	Drift     MLP `json:"drift"`
	Diffusion MLP `json:"diffusion"`
	// SigmaMin and SigmaMax bound the noise, which starts near SigmaStart.
	SigmaMin   float64 `json:"sigma_min"`
	SigmaMax   float64 `json:"sigma_max"`
	SigmaStart float64 `json:"sigma_start"`
	// MaxGrowth, if set, caps the drift's growth M by construction.
	MaxGrowth *float64 `json:"max_growth,omitempty"`

	// Ramps is the learned encoding that starts the augmented coordinates.
	Ramps []Ramp `json:"ramps,omitempty"`
	// Series is set for a model of a time series.
	Series *Series `json:"series,omitempty"`

	Custom Custom `json:"-"`
}

// Series holds the scales of a time-series model, one per coordinate of its
// standardised state.
type Series struct {
	Covariates int `json:"covariates"`
	// A state is Centre + Spread·x in the data's units, and the model's unit of time
	// is TimeUnit of the data's.
	Centre   []float64 `json:"centre"`
	Spread   []float64 `json:"spread"`
	TimeUnit float64   `json:"time_unit"`
	// The networks' outputs are multiplied by these, so that they stay of order 1.
	DriftScale []float64 `json:"drift_scale"`
	NoiseScale []float64 `json:"noise_scale"`
	// Beyond Middle ± Reach, the drift pulls the state back.
	Middle []float64 `json:"middle"`
	Reach  []float64 `json:"reach"`
	// Basis, by rows, turns the [Monomials] into features that are uncorrelated over the
	// data, with each other and with the linear part, so that training converges.
	Basis []float64 `json:"basis"`
}

// Dim is the dimension of the state.
func (s *Spec) Dim() int { return s.Inputs + s.Augment }

// Covariates is the number of inputs of f and g that are not part of the state.
func (s *Spec) Covariates() int {
	if s.Series == nil {
		return 0
	}
	return s.Series.Covariates
}

// Stochastic reports whether noise drives the model's paths.
func (s *Spec) Stochastic() bool { return s.Kind == SDE || s.Kind == Linear && s.Series != nil }

// Continuous reports whether the model is an equation, which any number of steps can solve.
func (s *Spec) Continuous() bool { return s.Stochastic() || s.Kind == ODE }
