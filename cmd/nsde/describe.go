package main

import (
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/prose"
)

type describeCommand struct{ fileFlags }

func (describeCommand) Help() string { return "Example:\n\n  nsde describe measurements.csv" }

func (c describeCommand) Run(out *console) error {
	table, err := data.Read(c.Data, c.Options)
	if err != nil {
		return err
	}
	description := table.Describe()
	return out.result(description, prose.Description(table.Source, description))
}
