package main

import (
	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/internal/report"
)

type reportCommand struct {
	modelFlags
	sampleFlag
}

func (reportCommand) Help() string { return "Example:\n\n  nsde report runs/houses" }

func (c reportCommand) Run(out *console) error {
	path, err := report.Write(c.Folder, c.TrainingData, c.options(out))
	if err != nil {
		return err
	}
	return out.result(map[string]string{"report": path}, prose.Section{Title: path})
}
