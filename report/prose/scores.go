package prose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// ModelName is a kind of model in words.
func ModelName(kind string) string {
	return map[string]string{
		model.SDE: "neural SDE", model.ODE: "neural ODE", model.ResNet: "ResNet",
		model.Shallow: "shallow net", model.Linear: "linear model",
	}[kind]
}

var endings = map[train.Status]string{
	train.Unfinished: "is paused", train.Completed: "ended", train.StoppedEarly: "stopped early",
}

// Fit says what was trained, and for how long. For a series it also says which parts were chosen.
func Fit(r *train.Result) []Section {
	var s Section
	if len(r.History) == 0 {
		s.say("Training has not started.")
		return []Section{s}
	}
	last := r.History[len(r.History)-1]
	s.say("%s for %s: %s of %d parameters.", ModelTitle(r.Model), strings.Join(r.Targets.Names(), ", "),
		plural(len(r.Members), "member"), r.Parameters())
	structure := r.Structure()
	if structure == nil || len(structure.Reasons) == 0 || !r.Finished() {
		s.Text[0] += fmt.Sprintf(" Training %s at epoch %.0f of %.0f; the weights are those of epoch %.0f, "+
			"the best on held-out rows.",
			endings[r.Status], last.Epoch, max(last.Epoch, float64(r.Settings.Epochs)),
			last.Epoch*float64(r.BestUpdate)/float64(max(1, last.Update)))
	} else {
		s.Text[0] += " It was scored on held-out rows, and then fitted on all."
	}
	s.Text = append(s.Text, r.Own.Remarks()...)
	if structure == nil || len(structure.Reasons) == 0 {
		return []Section{s}
	}
	return []Section{s, {Title: "What the model is made of, and why", Text: structure.Reasons}}
}

// nameOf is a model's kind in words. An SDE of a series is neural only if it has kept a network.
func nameOf(m *predict.Model) string {
	if s := m.Structure(); s != nil && m.Spec.Kind == model.SDE && !s.Neural {
		return "latent SDE"
	}
	return ModelName(m.Spec.Kind)
}

// ModelTitle starts a sentence with a model's kind.
func ModelTitle(m *predict.Model) string { return "A " + nameOf(m) }

// Scores shows an evaluation.
func Scores(title string, m *predict.Model, scores *predict.Scores) Section {
	s := Section{Title: fmt.Sprintf("%s (%s)", title, plural(scores.Rows, m.Own.Noun()))}
	if scores.Skipped > 0 {
		s.say("Left out: %s with a missing target, time or id.", plural(scores.Skipped, "row"))
	}
	if scores.Unfinished {
		s.say("Note: %s.", m.Caveat())
	}
	switch {
	case scores.Classification != nil:
		s.row("accuracy", percent(scores.Accuracy), "share of rows whose likeliest class is right")
		s.row("log loss", Number(scores.LogLoss), "minus the log of the right class's probability; lower is better")
	case scores.Linear == nil && scores.Targets == nil:
		s.row("RMSE", Number(scores.RMSE), "typical error of the mean")
		s.row("NLL", Number(scores.NLL), "minus the log density at the observed value; lower is better")
		s.row("CRPS", Number(scores.CRPS), "error of the whole predicted law, in the target's units")
		s.row("coverage", percent(scores.Coverage90), "share of observed values within the 90% interval")
	default:
		s.Headed = true
		s.row("", "RMSE", "NLL", "CRPS", "90% coverage")
		line := func(name string, r *family.Regression) {
			if r != nil {
				s.row(name, Number(r.RMSE), Number(r.NLL), Number(r.CRPS), percent(r.Coverage90))
			}
		}
		line(nameOf(m), scores.Regression)
		for _, f := range m.Targets {
			if r, ok := scores.Targets[f.Name]; ok {
				s.row("· "+f.Name, Number(r.RMSE), Number(*cmp.Or(r.NLL, new(math.NaN()))), Number(r.CRPS),
					percent(r.Coverage90))
			}
		}
		if m.Baseline != nil {
			line("linear SDE", scores.Linear)
		}
		line("random walk", scores.RandomWalk)
	}
	return s
}

// Check shows whether an SDE describes a series.
func Check(c *analysis.Check) Section {
	s := Section{Title: "Does the model describe the data?", Headed: true, Text: slices.Concat(c.Faults, c.Odd)}
	if c.Transitions == 0 {
		s.say("The residuals are checked once training has finished.")
		return s
	}
	if c.Transitions < family.LeastResiduals {
		s.say("There are too few transitions to check the residuals.")
		return s
	}
	s.row("residuals of", "mean (0)", "spread (1)", "excess kurtosis (0)", "lag-1 correlation (0)")
	const shown = 12
	for _, r := range c.Residuals[:min(len(c.Residuals), shown)] {
		s.row(r.State, fmt.Sprintf("%.2f", r.Mean), fmt.Sprintf("%.2f", r.Deviation),
			fmt.Sprintf("%.2f", r.ExcessKurtosis), fmt.Sprintf("%.2f", r.Autocorrelation))
	}
	switch {
	case c.Passed() && len(c.Odd) > 0:
		s.say("Apart from those rows, the residuals of %s look like independent standard normals.",
			plural(c.Transitions, "transition"))
	case c.Passed():
		s.say("No fault found: the residuals of %s look like independent standard normals.",
			plural(c.Transitions, "transition"))
	case len(c.Faults) == 0:
		s.say("With only %s, a fault that matters could go unseen.", plural(c.Transitions, "transition"))
	}
	switch {
	case len(c.LongRun) == 0 || slices.ContainsFunc(c.LongRun, analysis.LongRun.Differs):
	case !slices.ContainsFunc(c.LongRun, func(l analysis.LongRun) bool { return !l.Matches() }):
		s.say("Long simulations match the distribution of the data.")
	default:
		s.say("Long simulations differ from the distribution of the data, but the record is too short to tell that " +
			"from chance.")
	}
	return s
}

// Comparison shows the models side by side.
func Comparison(c *experiment.Comparison) Section {
	s := Section{
		Title:  fmt.Sprintf("Test scores over %s (mean ± standard error)", plural(c.Splits, "split")),
		Headed: true,
	}
	s.row(slices.Concat([]string{"model", "parameters"}, c.ScoreNames(), []string{"seconds"})...)
	for _, m := range c.Models {
		cells := []string{m.Model, strconv.Itoa(m.Parameters)}
		for _, name := range c.ScoreNames() {
			if mean, standardError := m.Score(name); name == "coverage90" || name == "accuracy" {
				cells = append(cells, plusMinus(math.Round(1000*mean)/10, math.Round(1000*standardError)/10)+"%")
			} else {
				cells = append(cells, plusMinus(mean, standardError))
			}
		}
		s.row(append(cells, fmt.Sprintf("%.1f", m.Seconds))...)
	}
	for _, v := range c.Verdicts {
		s.say("%s", v.Text)
	}
	return s
}

// Sweep ranks a sweep's settings.
func Sweep(all *experiment.Ranking) Section {
	s := Section{
		Title:  fmt.Sprintf("Settings by held-out %s (mean ± standard error over seeds)", all.Score),
		Headed: true,
	}
	s.row(slices.Concat([]string{"rank"}, all.Varied, []string{all.Score, "runs"})...)
	for i, row := range all.Choices {
		cells := []string{strconv.Itoa(i + 1)}
		for _, name := range all.Varied {
			cells = append(cells, fmt.Sprint(row.Settings[name]))
		}
		score := "failed"
		if row.Score != nil {
			score = plusMinus(*row.Score, row.StandardError)
		}
		s.row(append(cells, score, strings.Join(row.Runs, " "))...)
		s.Text = append(s.Text, row.Failures...)
	}
	return s
}
