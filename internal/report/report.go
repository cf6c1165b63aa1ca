// Package report draws a run, a comparison or a sweep as one self-contained HTML page.
package report

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/internal/disk"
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

	access disk.Save
}

func (p *page) conclude(format string, args ...any) {
	p.Verdict = append(p.Verdict, fmt.Sprintf(format, args...))
}

// File is the page. Its style sheet tells it from a user's.
var File = disk.NewOwn(checkpoints.Report, `^(?s)<!doctype html>.*\.verdict \{ background: #eef4fb; border-left: 4px solid #1f66b0;`)

// Write puts report.html in a folder that fit, compare or sweep wrote, and returns its path.
// A run's data are read from dataPath, or with "" from where the run recorded them.
func Write(dir, dataPath string, o predict.Options) (string, error) {
	if err := File.Check(dir); err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return "", err
	}
	p, comparison, standings := new(page), new(train.Comparison), new(sweep.Standings)
	var err error
	switch {
	case train.ComparisonFile.ReadJSON(dir, comparison) == nil && len(comparison.Models) > 0:
		p.comparison(comparison)
	case sweep.File.ReadJSON(dir, standings) == nil:
		if len(standings.Rows) == 0 {
			return "", fmt.Errorf("the sweep in %s has no table yet; run its sweep command again", dir)
		}
		p.sweep(standings)
	default:
		err = p.run(dir, dataPath, o)
	}
	if err != nil {
		return "", err
	}
	o.Begin("drawing the report")
	var html bytes.Buffer
	if err := template.Must(template.New("page").Parse(layout)).Execute(&html, p); err != nil {
		return "", err
	}
	file := File
	file.Save = p.access
	return file.Path(dir), file.Write(dir, html.Bytes())
}

// accessFor keeps a page that shows a model's rows from whoever cannot read its data.
func accessFor(m *predict.Model, dataPath string) disk.Save {
	paths := []string{m.Sample.Path}
	if m.Sample.Path == "" && dataPath == "" { // the run keeps rows
		paths = m.Source.Paths
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
	return disk.Save{Private: len(paths) == 0, Sources: paths}
}

func (p *page) run(dir, dataPath string, o predict.Options) error {
	r, err := train.Load(dir, o)
	if err != nil {
		return err
	}
	p.Title = fmt.Sprintf("A %s for %s", prose.ModelName(r.Spec.Kind), strings.Join(r.Targets.Names(), ", "))
	if !r.Finished() {
		p.conclude("Training has not finished, so there are only learning curves so far. nsde resume goes on with it.")
		p.Before = []prose.Section{prose.Fit(r)}
		p.learningCurves(r.History)
		return nil
	}
	if err := r.FindSample(dataPath); err != nil {
		return err
	}
	p.access = accessFor(r.Model, dataPath)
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
