package main

import (
	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/predict"
)

type describeCommand struct{ fileFlags }

func (describeCommand) Help() string { return "Example:\n\n  nsde describe measurements.csv" }

func (c describeCommand) Run(out *console) error {
	table, err := predict.Options{Working: out.set}.Read(c.Data, c.Options)
	if err != nil {
		return err
	}
	description := table.Describe()
	return out.result(description, prose.Description(table.Source, description))
}
