package solver

import (
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
)

func atState(s *model.Spec, extra int, body func(g *graph.Graph, f node, noise model.Diffusion, extra node) node) graph.Rollout {
	return graph.Rollout{Inputs: s.Dim() + s.Covariates() + extra, Body: func(g *graph.Graph, input node) node {
		in := g.Split(input, s.Dim(), s.Covariates(), extra)
		return body(g, s.DriftAt(g, in[0], in[1], 0), s.DiffusionAt(g, in[0], in[1]), in[2])
	}}
}

// Fields maps a state and its covariates to f, then the root of a's diagonal.
func Fields(s *model.Spec) graph.Rollout {
	return atState(s, 0, func(g *graph.Graph, f node, noise model.Diffusion, _ node) node {
		return g.Join(f, g.Sqrt(noise.Variances()))
	})
}

// Factored maps a state and its covariates to f, then [model.Root.Entries].
func Factored(s *model.Spec) graph.Rollout {
	return atState(s, 0, func(g *graph.Graph, f node, noise model.Diffusion, _ node) node {
		return g.Join(f, noise.Root().Entries())
	})
}

// Steered maps a state, its covariates and a control u to the velocity f + L·u.
func Steered(s *model.Spec) graph.Rollout {
	return atState(s, s.Dim(), func(g *graph.Graph, f node, noise model.Diffusion, u node) node {
		return g.Add(f, noise.Root().Times(u))
	})
}

// Covariance maps a state and its covariates to f, then all of a by rows.
func Covariance(s *model.Spec) graph.Rollout {
	return atState(s, 0, func(g *graph.Graph, f node, noise model.Diffusion, _ node) node {
		return g.Join(f, noise.Covariance())
	})
}
