package main

import (
	"math"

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
	var scores *predict.Scores
	err = c.stream(m, math.MaxInt, func(t *data.Table) (err error) {
		scores, err = m.Evaluate(t, predict.Request{Steps: c.Steps})
		return err
	})
	if err != nil {
		return err
	}
	sections := []prose.Section{prose.Scores("Scores on "+c.Data, m, scores)}
	if m.Series != nil {
		sections = append(sections, prose.Check(analysis.CheckResiduals(scores)))
	}
	return out.result(scores, sections...)
}
