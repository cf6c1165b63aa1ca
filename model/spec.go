// Package model has the forms that a drift f and a diffusion g can take, as Gorgonia graphs.
// A form of drift also gives its own bound. That of the noise follows from its graph.
package model

import "github.com/nsde/nsde/graph"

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

// Spec is the part of an architecture that every family of models has.
type Spec struct {
	Kind   string `json:"kind"`
	Noise  string `json:"noise"`
	Solver string `json:"solver"`
	// Steps is the number of steps of the solver, or of a ResNet's blocks.
	Steps int `json:"steps"`

	Drift     MLP `json:"drift"`
	Diffusion MLP `json:"diffusion"`
	Sigma
	// MaxGrowth, if set, caps the drift's growth M by construction.
	MaxGrowth *float64 `json:"max_growth,omitempty"`
}

// Equation is dX = f(X, u) dt + g(X, u) dW, for a state X and covariates u.
type Equation struct {
	Dim, Covariates int
	Drift           Drift
	// Noise is nil for an ODE.
	Noise Noise
}
