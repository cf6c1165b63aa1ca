package main

import (
	"context"

	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report/prose"
)

type describeCommand struct{ fileFlags }

func (describeCommand) Help() string { return "Example:\n\n  nsde describe measurements.csv" }

func (c describeCommand) Run(ctx context.Context, out *console) error {
	table, err := predict.Options{Working: out.set, Spelling: spelling}.Read(ctx, c.Data, c.Options)
	if err != nil {
		return err
	}
	description := table.Describe()
	return out.result(description, prose.Description(table.Source, description))
}
