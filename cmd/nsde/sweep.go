package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/report/prose"
)

type sweepCommand struct {
	Spec     string `arg:"" help:"TOML file that describes the sweep."`
	Out      string `required:"" placeholder:"DIR" help:"${sweep_out}"`
	Slurm    bool   `help:"${sweep_slurm}"`
	Encoding string `placeholder:"NAME" help:"Text encoding of the data."`
	Task     *int   `hidden:"" help:"Run one task of a job array."`
	trainingFlags
}

func (sweepCommand) Help() string {
	return `Example:

  nsde sweep sweep.toml --out runs/sweep

where sweep.toml is:

  data = "houses.csv"
  target = "price"
  seeds = [0, 1]
  [grid]
  width = [32, 64]
  rate = [0.003, 0.01]`
}

func (c sweepCommand) Run(ctx context.Context, out *console) error {
	options := c.options(out, c.Out)
	options.Encoding = c.Encoding
	s, err := experiment.OpenSweep(c.Spec, options)
	if err != nil {
		return err
	}
	switch {
	case c.Task != nil:
		return s.RunTask(ctx, *c.Task)
	case c.Slurm:
		jobs, err := s.Submit(ctx)
		if err != nil {
			return err
		}
		if job := strings.Join(jobs, ","); job != "" {
			return out.result(map[string]string{"job": job}, prose.Section{
				Title: fmt.Sprintf("Slurm job %s has the runs. When it has ended, the same command prints the table.",
					job),
			})
		}
	}
	ranking, err := s.Run(ctx)
	if err != nil {
		return err
	}
	if err := out.result(ranking, prose.Sweep(ranking)); err != nil {
		return err
	}
	if _, err := report.Write(ctx, c.Out, "", c.computeFlags.options(out)); err != nil {
		return err
	}
	return ranking.Failure()
}

func (c sweepCommand) stopped(out *console, by interruption) string {
	if c.Task != nil && by.warnsOfTimeLimit() {
		if err := experiment.Requeue(c.Spec, c.computeFlags.options(out)); err != nil {
			out.notify(spelling.Message(err))
		}
	}
	return "the same command goes on where it stopped"
}
