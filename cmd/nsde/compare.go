package main

import (
	"context"

	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/setting"
)

type compareCommand struct {
	Models []string `placeholder:"KIND" help:"Kinds of model. Default: sde,ode,resnet,shallow,linear."`
	Splits string   `placeholder:"FILE" help:"${compare_splits}"`
	First  int      `placeholder:"K" help:"Keep the first K splits."`
	Out    string   `placeholder:"DIR" help:"${compare_out}"`
	fittingFlags
}

func (compareCommand) Help() string {
	return "Example:\n\n  nsde compare houses.csv --target price --models sde,resnet,linear --out runs/comparison"
}

func (c compareCommand) Run(ctx context.Context, out *console) error {
	contest := experiment.Contest{Models: c.Models, First: c.First}
	if c.Model != "" {
		return setting.Refusef("compare takes {models}, not {model}")
	}
	if err := contest.Check(c.Settings); err != nil {
		return err
	}
	table, err := c.read(ctx, out)
	if err == nil && c.Splits != "" {
		contest.Splits, err = experiment.ReadSplits(c.Splits)
	}
	if err != nil {
		return err
	}
	comparison, err := experiment.Compare(ctx, table, c.Settings, contest, c.options(out, c.Out))
	if err != nil {
		return err
	}
	if err := out.result(comparison, prose.Comparison(comparison)); err != nil || c.Out == "" {
		return err
	}
	_, err = report.Write(ctx, c.Out, "", c.computeFlags.options(out))
	return err
}

func (compareCommand) stopped(*console, interruption) string {
	return "with --out, the same command goes on where it stopped"
}
