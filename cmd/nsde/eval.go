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
	Steps   int     `placeholder:"L" help:"Solver steps. Default: as in training."`
	After   string  `placeholder:"T" help:"Score only a series' rows after this date or number."`
	Horizon float64 `placeholder:"H" help:"Forecast each row of a series from this long before."`
	Given   int     `placeholder:"N" help:"Forecast all rows of each series from its first N, and from its covariates."`
}

func (evalCommand) Help() string {
	return "Examples:\n\n  nsde eval runs/houses test.csv\n" +
		"  nsde eval runs/sales sales.csv --after 2024-01-01 --horizon 30"
}

func (c evalCommand) Run(ctx context.Context, out *console) error {
	m, err := c.load(out)
	if err != nil {
		return err
	}
	var scores *predict.Scores
	err = c.stream(ctx, m, math.MaxInt, func(t *data.Table) (err error) {
		scores, err = m.EvaluateContext(ctx, t, predict.Request{
			Steps:   c.Steps,
			After:   c.After,
			Horizon: c.Horizon,
			Given:   c.Given,
		})
		return err
	})
	if err != nil {
		return err
	}
	sections := []prose.Section{prose.Scores("Scores on "+c.Data, m, scores)}
	if scores.Residuals != nil {
		sections = append(sections, prose.Check(analysis.CheckResiduals(scores.Review)))
	}
	return out.result(scores, sections...)
}
