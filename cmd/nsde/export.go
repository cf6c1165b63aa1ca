package main

import (
	"context"

	"github.com/nsde/nsde/export"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/setting"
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

func (c exportCommand) Run(ctx context.Context, out *console) error {
	m, err := c.load(out)
	if err == nil {
		err = c.find(ctx, m)
	}
	if err == nil {
		err = c.write(ctx, m)
	}
	if err != nil {
		return err
	}
	result := map[string]any{"export": c.Out, "format": c.Format}
	if m.Caveat() != "" {
		result["unfinished"] = true
	}
	return out.result(result, prose.Section{Title: c.Out})
}

func (c exportCommand) write(ctx context.Context, m *predict.Model) error {
	switch {
	case c.Format == "onnx":
		return export.ONNX(ctx, c.Out, m, c.Paths)
	case c.Paths > 0:
		return setting.Refusef("{paths} goes with {format onnx}")
	}
	return export.Safetensors(c.Out, m)
}
