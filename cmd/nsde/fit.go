package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/train"
)

// fittingFlags are the data and the settings of a command that fits.
type fittingFlags struct {
	dataArgument
	train.Settings
	trainingFlags
}

func (f fittingFlags) read(ctx context.Context, out *console) (*data.Table, error) {
	table, err := f.computeFlags.options(out).Read(ctx, f.Data, f.ReadOptions())
	if err == nil {
		out.notify(prose.Briefly(table))
	}
	return table, err
}

type fitCommand struct {
	Out    string `required:"" placeholder:"RUN" help:"${fit_out}"`
	Resume bool   `help:"Start RUN if it is new, and otherwise go on with it."`
	fittingFlags
}

func (fitCommand) Help() string {
	return "Examples:\n\n  nsde fit houses.csv --target price --out runs/houses\n" +
		"  nsde fit visits.csv --state weight --time day --id patient --out runs/visits"
}

func (c fitCommand) Run(ctx context.Context, out *console) error {
	start := time.Now()
	if err := train.Check(c.Settings); err != nil {
		return err
	}
	table, err := c.read(ctx, out)
	if err != nil {
		return err
	}
	options := c.options(out, c.Out)
	options.Resume = c.Resume
	result, err := train.Fit(ctx, table, c.Settings, options)
	if err != nil {
		return err
	}
	return printFit(ctx, out, c.Out, start, result)
}

func (c fitCommand) stopped(*console, interruption) string { return resumeAdvice(c.Out) }

func printFit(ctx context.Context, out *console, dir string, start time.Time, r *train.Result) (err error) {
	summary := struct {
		Run        string             `json:"run"`
		Status     train.Status       `json:"status"`
		Parameters int                `json:"parameters"`
		Seconds    float64            `json:"seconds"`
		HeldOut    *predict.Scores    `json:"held_out"`
		Structure  *predict.Structure `json:"structure,omitempty"`
		Check      *analysis.Check    `json:"check,omitempty"`
		Settings   train.Settings     `json:"settings"`
	}{dir, r.Status, r.Parameters(), time.Since(start).Seconds(), r.HeldOut, r.Structure(), nil, r.Settings}

	sections := append(prose.Fit(r), prose.Scores("Held-out scores", r.Model, r.HeldOut))
	if summary.Check, err = analysis.CheckModel(ctx, r.Model); err != nil {
		return err
	}
	if summary.Check != nil {
		sections = append(sections, prose.Check(summary.Check))
	}
	saved := fmt.Sprintf("Saved in %s after %.1f s.", dir, summary.Seconds)
	return out.result(summary, append(sections, prose.Section{Text: []string{saved}})...)
}
