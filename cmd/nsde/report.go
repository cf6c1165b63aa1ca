package main

import (
	"context"

	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/report/prose"
)

type reportCommand struct {
	modelFlags
	sampleFlag
}

func (reportCommand) Help() string { return "Example:\n\n  nsde report runs/houses" }

func (c reportCommand) Run(ctx context.Context, out *console) error {
	path, err := report.Write(ctx, c.Folder, c.TrainingData, c.options(out))
	if err != nil {
		return err
	}
	return out.result(map[string]string{"report": path}, prose.Section{Title: path})
}
