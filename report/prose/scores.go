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

// Fit says what was trained, and for how long.
func Fit(r *train.Result) (s Section) {
	if len(r.History) == 0 {
		s.say("Training has not started.")
		return s
	}
	last := r.History[len(r.History)-1]
	s.say("A %s for %s: %s of %d parameters. Training %s at epoch %.0f of %.0f; "+
		"the weights are those of epoch %.0f, the best on held-out rows.",
		ModelName(r.Spec.Kind), strings.Join(r.Targets.Names(), ", "), plural(len(r.Members), "member"), r.Parameters(),
		endings[r.Status],
		last.Epoch, max(last.Epoch, float64(r.Settings.Epochs)),
		last.Epoch*float64(r.BestUpdate)/float64(max(1, last.Update)))
	s.Text = append(s.Text, r.Own.Remarks()...)
	return s
}

// Scores shows an evaluation.
func Scores(title string, m *predict.Model, scores *predict.Scores) Section {
	s := Section{Title: fmt.Sprintf("%s (%s)", title, plural(scores.Rows, m.Own.Noun()))}
	if scores.Skipped > 0 {
		s.say("Left out: %s with a missing target, state or time, or a repeated time.", plural(scores.Skipped, "row"))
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
		line(ModelName(m.Spec.Kind), scores.Regression)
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
	s := Section{Title: "Does the model describe the data?", Headed: true, Text: c.Faults}
	if c.Transitions == 0 {
		s.say("The residuals are checked once training has finished.")
		return s
	}
	if c.Transitions < family.LeastResiduals {
		s.say("There are too few transitions to check the residuals.")
		return s
	}
	s.row("residuals of", "mean (0)", "spread (1)", "excess kurtosis (0)", "lag-1 correlation (0)")
	for _, r := range c.Residuals {
		s.row(r.State, fmt.Sprintf("%.2f", r.Mean), fmt.Sprintf("%.2f", r.Deviation),
			fmt.Sprintf("%.2f", r.ExcessKurtosis), fmt.Sprintf("%.2f", r.Autocorrelation))
	}
	if c.Passed() {
		s.say("No fault found: the residuals look like independent standard normals.")
	}
	if len(c.LongRun) > 0 && !slices.ContainsFunc(c.LongRun, analysis.LongRun.Differs) {
		s.say("Long simulations match the distribution of the data, as far as the data can tell.")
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
