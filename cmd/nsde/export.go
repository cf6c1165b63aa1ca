package main

import (
	"github.com/nsde/nsde/internal/export"
	"github.com/nsde/nsde/internal/prose"
)

type exportCommand struct {
	modelFlags
	sampleFlag
	Format string `enum:"onnx,safetensors" default:"onnx" help:"onnx or safetensors."`
	Out    string `required:"" placeholder:"FILE" help:"File to write. Only an earlier export is replaced."`
	Paths  int    `placeholder:"N" help:"Export the small network of N chosen paths, for the mean alone."`
}

func (exportCommand) Help() string {
	return "Example:\n\n  nsde export runs/houses --format onnx --out houses.onnx"
}

func (c exportCommand) Run(out *console) error {
	m, err := c.load(out)
	if err == nil {
		err = c.find(m)
	}
	if err == nil {
		err = export.Write(c.Out, m, c.Format, c.Paths)
	}
	if err != nil {
		return err
	}
	result := map[string]any{"export": c.Out, "format": c.Format}
	if !m.Finished() {
		result["unfinished"] = true
	}
	return out.result(result, prose.Section{Title: c.Out})
}
