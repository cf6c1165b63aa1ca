// Package report draws a run, a comparison or a sweep as one self-contained HTML page.
package report

import (
	"bytes"
	"cmp"
	"context"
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
	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/series"
	"github.com/nsde/nsde/table"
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

	ctx    context.Context
	access disk.Save
}

func (p *page) conclude(format string, args ...any) {
	p.Verdict = append(p.Verdict, fmt.Sprintf(format, args...))
}

// pageFile is the page. Its style sheet tells it from a user's.
var pageFile = disk.NewOwn(checkpoints.Report,
	`^(?s)<!doctype html>.*\.verdict \{ background: #eef4fb; border-left: 4px solid #1f66b0;`)

// Write puts report.html in a folder that fit, compare or sweep wrote, and returns its path.
// A run's data are read from dataPath, or with "" from where the run recorded them.
func Write(ctx context.Context, dir, dataPath string, o predict.Options) (string, error) {
	if err := pageFile.Check(dir); err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return "", err
	}
	p := &page{ctx: ctx}
	if err := p.fill(dir, dataPath, o); err != nil {
		return "", err
	}
	o.Begin("drawing the report")
	var html bytes.Buffer
	if err := template.Must(template.New("page").Parse(layout)).Execute(&html, p); err != nil {
		return "", err
	}
	file := pageFile
	file.Save = p.access
	return file.Path(dir), file.Write(dir, html.Bytes())
}

func (p *page) fill(dir, dataPath string, o predict.Options) error {
	if comparison, ok := experiment.LoadComparison(dir); ok {
		p.comparison(comparison)
		return nil
	}
	ranking, ok := experiment.LoadRanking(dir)
	if !ok {
		return p.run(dir, dataPath, o)
	}
	if len(ranking.Choices) == 0 {
		return fmt.Errorf("the sweep in %s has no table yet; run its sweep command again", dir)
	}
	p.sweep(ranking)
	return nil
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
	p.Title = fmt.Sprintf("%s for %s", prose.ModelTitle(r.Model), strings.Join(r.Targets.Names(), ", "))
	if !r.Finished() {
		p.conclude("Training has not finished, so there are only learning curves so far. nsde resume goes on with it.")
		p.Before = prose.Fit(r)
		p.learningCurves(r.History)
		return nil
	}
	if err := r.ReadData(p.ctx, dataPath); err != nil {
		return err
	}
	p.access = accessFor(r.Model, dataPath)
	p.Before = append([]prose.Section{prose.Scores("Held-out scores", r.Model, r.HeldOut)}, prose.Fit(r)...)
	if r.Caveat() != "" {
		p.conclude("Note: %s.", r.Caveat())
	}
	analysed, err := analysis.AnalyzeContext(p.ctx, r.Model, analysis.Request{})
	if err != nil { // as for a baseline, which has no noise; the rest of the page still holds
		p.After = []prose.Section{{Title: "No analysis", Text: []string{o.Spelling.Message(err)}}}
	} else {
		p.After = prose.Analysis(r.Model, analysed)
	}
	err = p.figures(r.Model, analysed)
	p.learningCurves(r.History)
	return cmp.Or(context.Cause(p.ctx), err)
}

// figures adds the verdict and the figures that are particular to the model's family. The analysis may be nil.
func (p *page) figures(m *predict.Model, analysed *analysis.Result) error {
	switch own := m.Own.(type) {
	case *table.Model:
		return p.table(m, analysed)
	case *series.Model:
		return p.series(own, analysed)
	}
	return nil
}

func (p *page) learningCurves(history []checkpoints.Record) {
	if len(history) < 4 {
		return
	}
	history = history[1:] // the start would flatten all the rest, and the next training loss still includes it
	epochs := column(history, func(r checkpoints.Record) float64 { return r.Epoch })
	c := p.chart("Learning curves", "epoch", "loss (standardised)",
		"The model keeps the weights with the lowest held-out loss.")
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
