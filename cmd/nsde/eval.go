package main

import (
	"context"
	"math"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report/prose"
)

type evalCommand struct {
	modelFlags
	fileFlags
	Steps int `placeholder:"L" help:"Solver steps. Default: as in training."`
}

func (evalCommand) Help() string { return "Example:\n\n  nsde eval runs/houses test.csv" }

func (c evalCommand) Run(ctx context.Context, out *console) error {
	m, err := c.load(out)
	if err != nil {
		return err
	}
	var scores *predict.Scores
	err = c.stream(ctx, m, math.MaxInt, func(t *data.Table) (err error) {
		scores, err = m.EvaluateContext(ctx, t, predict.Request{Steps: c.Steps})
		return err
	})
	if err != nil {
		return err
	}
	sections := []prose.Section{prose.Scores("Scores on "+c.Data, m, scores)}
	if scores.Residuals != nil {
		sections = append(sections, prose.Check(analysis.CheckResiduals(scores)))
	}
	return out.result(scores, sections...)
}
