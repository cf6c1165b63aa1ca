package main

import (
	"context"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/report/prose"
)

type analyzeCommand struct {
	modelFlags
	sampleFlag
	From       []float64         `placeholder:"X" help:"Starting state, in the data's units."`
	To         []float64         `placeholder:"Y" help:"State to reach."`
	Horizon    float64           `placeholder:"T" help:"${analyze_horizon}"`
	Member     int               `default:"1" help:"Member whose constants, actions and density to show."`
	Covariates map[string]string `mapsep:"," placeholder:"COL=VALUE" help:"${analyze_covariates}"`
	Tolerance  float64           `placeholder:"E" help:"Say how many paths give a root mean square error of E."`
}

func (analyzeCommand) Help() string {
	return "Examples:\n\n  nsde analyze runs/houses --tolerance 500\n" +
		"  nsde analyze runs/climate --from -43 --to -39 --horizon 200"
}

func (c analyzeCommand) Run(ctx context.Context, out *console) error {
	m, err := c.load(out)
	if err == nil {
		err = c.find(ctx, m)
	}
	if err != nil {
		return err
	}
	result, err := analysis.AnalyzeContext(ctx, m, analysis.Request{
		Member: c.Member - 1, From: c.From, To: c.To,
		Horizon: c.Horizon, Covariates: c.Covariates, Tolerance: c.Tolerance,
	})
	if err != nil {
		return err
	}
	return out.result(result, prose.Analysis(m, result)...)
}
