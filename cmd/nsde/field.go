package main

import (
	"context"
	"strings"

	"github.com/nsde/nsde/data"
)

type fieldCommand struct {
	modelFlags
	fileFlags
}

func (fieldCommand) Help() string {
	return "The file has a column for each state and covariate. Drift and noise are Itô's, per unit of time.\n\n" +
		"Example:\n\n  nsde field runs/climate points.csv"
}

func (c fieldCommand) Run(ctx context.Context, out *console) error {
	m, err := c.load(out)
	if err != nil {
		return err
	}
	var names []string
	for _, f := range m.Targets {
		names = append(names, f.Name, "drift_"+f.Name, "diffusion_"+f.Name)
	}
	rows := out.records(names...)
	c.EmptyRows = true
	err = c.stream(ctx, m, streamRows, func(t *data.Table) error {
		locals, err := m.FieldContext(ctx, t)
		for i := 0; i < len(locals) && err == nil; i++ {
			for k, state := range locals[i].State {
				rows.numbers(state, locals[i].Drift[k], locals[i].Diffusion[k])
			}
			err = rows.endRow()
		}
		return err
	})
	if err != nil {
		return err
	}
	out.notify(strings.Join(m.Own.Remarks(), " "))
	return rows.finish()
}
