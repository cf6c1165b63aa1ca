package main

import (
	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/predict"
)

type evalCommand struct {
	modelFlags
	fileFlags
	Steps int `placeholder:"L" help:"Solver steps. Default: as in training."`
}

func (evalCommand) Help() string { return "Example:\n\n  nsde eval runs/houses test.csv" }

func (c evalCommand) Run(out *console) error {
	m, err := c.load(out)
	if err != nil {
		return err
	}
	c.Verbatim = m.Verbatim()
	table, err := data.Read(c.Data, c.Options)
	if err != nil {
		return err
	}
	scores, err := m.Evaluate(table, predict.Request{Steps: c.Steps})
	if err != nil {
		return err
	}
	sections := []prose.Section{prose.Scores("Scores on "+table.Source, m, scores)}
	if m.Series != nil {
		sections = append(sections, prose.Check(&analysis.Check{Residuals: scores.Residuals, Faults: analysis.ResidualFaults(scores.Residuals)}))
	}
	return out.result(scores, sections...)
}
