package prose

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
)

// Analysis gives each figure with a sentence of meaning.
func Analysis(m *predict.Model, r *analysis.Result) []Section {
	var sections []Section
	if r.Unfinished {
		sections = append(sections, Section{Text: []string{"Note: " + m.Caveat() + "."}})
	}
	sections = append(sections, constants(m, r))
	if r.Stable != nil {
		sections = append(sections, stableStates(m, r))
	}
	sections = append(sections, actions(m, r))
	if len(r.Pairs) == 1 && r.Pairs[0].Path != nil {
		sections = append(sections, likeliestPath(r))
	}
	if len(r.Surprising) > 0 {
		sections = append(sections, pairTable("The held-out rows that surprise the model most", r.Surprising))
	}
	if r.Density != nil {
		sections = append(sections, density(m, r))
	}
	if r.Maurey != nil {
		sections = append(sections, maurey(m, r.Maurey))
	}
	if r.Check != nil {
		sections = append(sections, Check(r.Check))
	}
	return sections
}

func constants(m *predict.Model, r *analysis.Result) Section {
	c := r.Constants
	s := Section{
		Title:  fmt.Sprintf("Constants of member %d of %d, in standardised coordinates", r.Member, len(m.Members)),
		Headed: true,
	}
	s.row("", "certified", "observed", "")
	s.row("λ0", Number(c.Lambda0), Number(c.Lambda0Observed), "least noise variance in any direction")
	s.row("λ1", Number(c.Lambda1), Number(c.Lambda1Observed), "most noise variance in any direction")
	s.row("M", Number(c.Growth), Number(c.GrowthObserved), "fastest rate at which the drift moves two states apart")
	s.row("K", Number(c.Lipschitz), Number(c.LipschitzObserved), "Lipschitz constant of the drift")
	s.say("Certified values are proved for every state. Observed ones are extremes over sampled states, not bounds.")
	return s
}

// LogDrift explains why a stable state need not be a zero of the drift that field prints.
const LogDrift = "Under --log, a stable state is a zero of the logarithm's drift; " +
	"the drift of the state itself is higher by diffusion²/(2·state)."

func stableStates(m *predict.Model, r *analysis.Result) Section {
	s := Section{Title: "Stable states of the drift (time is in " + r.TimeUnit + ")", Headed: true}
	if len(m.Inputs) > 0 {
		s.say("Covariates are at their means, unless --covariates sets them. Held-out transitions keep their own.")
	}
	if len(r.Stable) == 0 {
		s.say("The drift has no stable state within the range of the data.")
		return s
	}
	if m.Targets.Logarithmic() {
		s.say(LogDrift)
	}
	s.row(append(slices.Clone(r.Coordinates), "relaxation time")...)
	for _, stable := range r.Stable {
		s.row(numbers(append(slices.Clone(stable.State), stable.Relaxation))...)
	}
	return s
}

func numbers(values []float64) (cells []string) {
	for _, v := range values {
		cells = append(cells, Number(v))
	}
	return cells
}

func pairTable(title string, pairs []analysis.Pair) Section {
	s := Section{Title: title, Headed: true}
	for i, p := range pairs {
		names := []string{"from", "to", "horizon"}
		cells := []string{state(p.From), state(p.To), Number(p.Horizon)}
		if p.Observed != nil {
			names = []string{"observed", "expected"}
			cells = []string{Number(*p.Observed), Number(*p.Expected)}
		} else if p.Line > 0 && len(p.From) > 4 {
			names, cells = nil, nil
		}
		if p.Line > 0 {
			names = slices.Insert(names, 0, "line")
			cells = slices.Insert(cells, 0, strconv.Itoa(p.Line))
		}
		if i == 0 {
			s.row(append(names, "lower", "action", "upper", "Gramian", "")...)
		}
		remark := ""
		if !p.Converged {
			remark = "not converged"
		}
		s.row(append(cells, Number(p.Lower), Number(p.Action.Action), Number(p.Upper), Number(p.Gramian), remark)...)
	}
	return s
}

// uselessBound is the ratio of action to lower bound beyond which the bound says nothing.
const uselessBound = 1000

func actions(m *predict.Model, r *analysis.Result) Section {
	s := pairTable("Minimum action: the least noise effort that makes each move", r.Pairs[:min(len(r.Pairs), 12)])
	s.say("A move with action I is roughly exp(−I) times as likely as following the drift. " +
		"The true minimum lies between lower and action; " +
		"upper is the straight line's, and Gramian a linearised estimate.")
	if m.Classes() != nil && r.Pairs[0].Line > 0 {
		s.say("Each move takes a row to a tie between its class and the nearest rival.")
	}
	switch {
	case r.Tightness < uselessBound:
		s.say("The action is typically %s times its lower bound.", Number(r.Tightness))
	case m.Spec.MaxGrowth == nil && r.Stable == nil:
		s.say("The lower bound is near 0 and says nothing, as certified M and λ1 are large. " +
			"For a useful one, fit with --max-growth 0.5.")
	default:
		s.say("The lower bound is near 0 and says nothing: it shrinks as exp(−2MT). " +
			"A shorter --horizon, or a fit with a lower --max-growth, helps; " +
			"between stable states M is above 0 by nature.")
	}
	return s
}

func likeliestPath(r *analysis.Result) Section {
	s := Section{Title: "The likeliest path (--json has all of it)", Headed: true}
	p := r.Pairs[0]
	shown := min(len(r.Coordinates), 8)
	s.row(append([]string{"time"}, r.Coordinates[:shown]...)...)
	for k := 0; k < len(p.Path); k += (len(p.Path) - 1) / 8 {
		s.row(numbers(append([]float64{p.Times[k]}, p.Path[k][:shown]...))...)
	}
	return s
}

// Modelled names a column on the scale that the model has it.
func Modelled(f data.Feature) string {
	if f.Log {
		return "ln " + f.Name
	}
	return f.Name
}

func density(m *predict.Model, r *analysis.Result) Section {
	const title = "The density and F, the mean of %s, from the row on line %d"
	d := r.Density
	s := Section{Title: fmt.Sprintf(title, Modelled(m.Targets[0]), r.Pairs[0].Line)}
	s.row("slope", Number(d.Slope), "of log density against action; −1 if the noise is small")
	s.row("R²", Number(d.R2), "how much of the log density the action explains")
	s.row("integral", plusMinus(d.Integral.Value, d.Integral.Error),
		"F as the mean of the output, weighted by exp(slope × action)")
	s.row("Monte Carlo", plusMinus(d.MonteCarlo.Value, d.MonteCarlo.Error), "F as the mean over sampled paths")
	s.row("Gaussian", plusMinus(d.Gaussian.Value, d.Gaussian.Error),
		"the noise-free output ± the linearised spread of one path")
	s.say("Effective sample sizes: %.0f of %d for a density, %.0f of %d for the integral.",
		d.DensityESS, d.DensitySamples, d.IntegralESS, d.IntegralSamples)
	if !d.Slope.Known() || !d.Integral.Value.Known() {
		s.say("Where that is too small there is no figure; an unknown slope is taken as −1. " +
			"Noise that varies less with the state (--noise additive) samples better.")
	}
	return s
}

func maurey(model *predict.Model, m *analysis.Maurey) Section {
	s := Section{Title: "Maurey: squared error of the mean over N shared noise paths", Headed: true}
	s.row("N", "predicted V/N", "random paths", "chosen paths")
	for _, p := range m.Curve {
		s.row(strconv.Itoa(p.N), Number(p.Predicted), plusMinus(p.Measured, p.MeasuredSE), Number(p.Selected))
	}
	s.say("One path has variance V = %s; its certified bound is %s. "+
		"The errors are on %d held-out rows that did not choose the paths. "+
		"They are against an estimate of F whose own squared error is about %s, so smaller ones are chance.",
		Number(m.Variance), Number(m.VarianceBound), m.Rows, Number(m.Floor))
	if model.Targets.Logarithmic() {
		s.say("For a target under --log, they are errors of its logarithm.")
	} else if model.Classes() == nil {
		s.say("predict --paths N uses the chosen ones.")
	}
	if t := m.Tolerance; t != nil && t.Chosen.Known() {
		s.say("An error of %s takes %s random paths, or %s chosen ones.",
			Number(t.Error), Number(t.Random), Number(t.Chosen))
	} else if t != nil {
		s.say("An error of %s takes %s random paths. No chosen set above was measured to reach it.",
			Number(t.Error), Number(t.Random))
	}
	return s
}
