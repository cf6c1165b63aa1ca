package series

import (
	"context"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
)

// with is the same model with other weights.
func (m *Model) with(members [][]float32) *Model {
	other := *m
	other.Core = m.With(members)
	return &other
}

// conclude keeps the networks that earned their place, scores the result on the held-out rows, and then fits it on all.
func (t *training) conclude(ctx context.Context, members [][]float32) (family.Model, error) {
	t.Options.Begin("fitting on all rows")
	kept, err := t.judge(ctx, members)
	if err != nil {
		return nil, err
	}
	var trial, final *Model
	if kept.members != nil {
		trial = t.with(nil)
		for _, weights := range kept.members { // the run keeps those, and the brakes must not change them
			trial.Members = append(trial.Members, slices.Clone(weights))
		}
		if final, err = t.onAllRows(ctx, kept); err != nil {
			return nil, err
		}
	}
	if baseline, ok := t.Baseline.(*Model); ok && kept.Gain > 0 {
		if kept.Strayed, err = t.of(final).strays(ctx, baseline); err != nil {
			return nil, err
		}
	}
	if kept.Strayed {
		kept = judgement{verdict: verdict{Strayed: true}}
	}
	if kept.members == nil {
		if final, err = t.chosenModel(); err != nil {
			return nil, err
		}
		final.Typical = t.Typical
		final.Timing = t.Timing
		trial = final.with([][]float32{slices.Clone(t.Choice.Trial)})
		final.Members = slices.Repeat(final.Members, len(members))
	}
	final.Baseline = t.Baseline
	trial.Baseline = t.Baseline
	if t.Choice != nil {
		own := *t.Choice
		own.Networks = kept.verdict
		final.Choice = &own
		if baseline, ok := t.Baseline.(*Model); ok {
			trial.Baseline = baseline.with([][]float32{slices.Clone(own.LinearTrial)})
		}
	}
	trial.setBrakes()
	if final.HeldOut, err = t.of(trial).scoreRuns(ctx, thinned(t.cut(t.heldRuns()), family.ScoredRows)); err != nil {
		return nil, err
	}

	whole := t.of(final)
	found, err := whole.survey(ctx, whole.cut(whole.runsOf(everyRow, true)))
	if err != nil {
		return nil, err
	}
	if found.isFinite() {
		final.Typical = &found.typical
	}
	final.Review = new(found.review())
	final.Review.Odd = slices.Concat(t.notes, final.Review.Odd)
	core := final.Sibling() // its graphs hold the typical state
	core.Members = final.Members
	core.HeldOut = final.HeldOut
	return build(core, final.stored)
}

// verdict says which networks a model has kept.
type verdict struct {
	Drift bool `json:"drift,omitempty"`
	Noise bool `json:"noise,omitempty"`
	// Declined is set if they were trained, and did not earn their place.
	Declined bool `json:"declined,omitempty"`
	// Strayed is set if they did, but sent paths astray.
	Strayed bool `json:"strayed,omitempty"`
	// Gain is what they add to the log-likelihood of the held-out rows, if they had to earn their place.
	Gain float64 `json:"gain,omitempty"`
}

// judgement has no members if no network is kept.
type judgement struct {
	verdict
	members [][]float32
}

// judge keeps the noise's network, and the drift's, only as far as the held-out rows clearly gain by them.
func (t *training) judge(ctx context.Context, members [][]float32) (kept judgement, err error) {
	all := judgement{verdict{Drift: true, Noise: t.Spec.Noise != model.Additive}, members}
	fixed := t.Choice == nil || !t.Stochastic || hasFixedForm(t.settings, t.Options.Custom)
	if fixed || t.settings.Nonlinear == family.On {
		return all, nil
	}
	if !t.parts.Network {
		return kept, nil
	}
	start, err := trainee(t.Sibling(), t.stored, t.settings)
	if err != nil {
		return kept, err
	}
	noiseOnly := judgement{verdict: verdict{Noise: true}}
	for i, weights := range members {
		own := slices.Clone(weights)
		for _, p := range t.Layout.Parameters {
			if strings.HasPrefix(p.Name, "drift.") {
				copy(p.In(own), p.In(start.Members[i]))
			}
		}
		noiseOnly.members = append(noiseOnly.members, own)
	}
	kept.Declined = true
	losses, err := t.heldOut().byLane(ctx, start.Members)
	before := floats.Sum(losses)
	for _, j := range []judgement{noiseOnly, all} {
		var own []float64
		if err == nil {
			own, err = t.heldOut().byLane(ctx, j.members)
		}
		if err == nil && (j.Drift || all.Noise) && clearlyBelow(own, losses, t.heldOut().rows) {
			kept = j
			kept.Gain = before - floats.Sum(own)
			losses = own
		}
	}
	return kept, err
}

// onAllRows lets each member learn from the held-out rows too.
func (t *training) onAllRows(ctx context.Context, kept judgement) (*Model, error) {
	const least, most = 20, 60
	all := t.newObjective(t.forFitting(t.runsOf(everyRow, true)))
	var members [][]float32
	for _, weights := range kept.members {
		plan := t.descentFrom(weights, t.sizes(), all.affordable(searchLegs, least, most))
		for _, p := range t.Layout.Parameters {
			if !kept.Drift && strings.HasPrefix(p.Name, "drift.") && t.isOfNetwork(p.Name) {
				clear(p.In(plan.units))
			}
		}
		best, _, err := all.minimise(ctx, plan)
		if err != nil {
			return nil, err
		}
		members = append(members, best)
	}
	m := t.with(members)
	m.setBrakes()
	return m, nil
}

// sizes are those that the search found. The weights of format 1 are in their units already.
func (m *Model) sizes() sizes {
	if m.Choice != nil {
		return m.Choice.Sizes
	}
	return sizes{slices.Repeat([]float64{1}, m.all), slices.Repeat([]float64{m.gapInModel()}, m.all)}
}
