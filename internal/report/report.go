// Package report draws a run, a comparison or a sweep as one self-contained HTML page.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"path/filepath"
	"strings"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/internal/sweep"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

//go:embed page.html
var layout string

type page struct {
	Title   string
	Verdict []string
	// The figures stand between two runs of sections.
	Before, After []prose.Section
	Figures       []*chart
}

func (p *page) conclude(format string, args ...any) {
	p.Verdict = append(p.Verdict, fmt.Sprintf(format, args...))
}

// Write puts report.html in a folder that fit, compare or sweep wrote, and returns its path.
func Write(dir string, o predict.Options) (string, error) {
	p, comparison, standings := new(page), new(train.Comparison), new(sweep.Standings)
	var err error
	switch {
	case checkpoints.ReadJSON(filepath.Join(dir, train.ComparisonFile), comparison) == nil && len(comparison.Models) > 0:
		p.comparison(comparison)
	case checkpoints.ReadJSON(filepath.Join(dir, sweep.File), standings) == nil:
		if len(standings.Rows) == 0 {
			return "", fmt.Errorf("the sweep in %s has no table yet; run its sweep command again", dir)
		}
		p.sweep(standings)
	default:
		err = p.run(dir, o)
	}
	var html bytes.Buffer
	if err == nil {
		err = template.Must(template.New("page").Parse(layout)).Execute(&html, p)
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, checkpoints.Report)
	return path, checkpoints.WriteFile(path, html.Bytes())
}

func (p *page) run(dir string, o predict.Options) error {
	r, err := train.Load(dir, o)
	if err != nil {
		return err
	}
	p.Title = fmt.Sprintf("A %s for %s", prose.ModelName(r.Spec.Kind), strings.Join(r.Targets.Names(), ", "))
	if r.HeldOut == nil {
		p.conclude("Training has not finished, so there are only learning curves so far. nsde resume goes on with it.")
		p.Before = []prose.Section{prose.Fit(r)}
		p.learningCurves(r.History)
		return nil
	}
	if r.Sample == nil {
		return predict.ErrNoSample
	}
	p.Before = []prose.Section{prose.Scores("Held-out scores", r.Model, r.HeldOut), prose.Fit(r)}
	analysed, err := analysis.Analyze(r.Model, analysis.Request{})
	if err != nil { // as for a baseline, which has no noise; the rest of the page still holds
		p.After = []prose.Section{{Title: "No analysis", Text: []string{err.Error()}}}
	} else {
		p.After = prose.Analysis(r.Model, analysed)
	}
	if r.Series != nil {
		err = p.series(r.Model, analysed)
	} else {
		err = p.table(r.Model, analysed)
	}
	p.learningCurves(r.History)
	return err
}

func (p *page) learningCurves(history []checkpoints.Record) {
	if len(history) < 4 {
		return
	}
	history = history[1:] // the start would flatten all the rest, and the next training loss still includes it
	epochs := column(history, func(r checkpoints.Record) float64 { return r.Epoch })
	c := p.chart("Learning curves", "epoch", "loss (standardised)", "The model keeps the weights with the lowest held-out loss.")
	c.line("training", grey, epochs[1:], column(history[1:], func(r checkpoints.Record) float64 { return r.TrainLoss }))
	c.line("held out", blue, epochs, column(history, func(r checkpoints.Record) float64 { return r.HeldOutLoss }))
}

func column[T any](items []T, value func(T) float64) []float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}
