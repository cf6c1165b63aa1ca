package main

import (
	"context"
	"time"

	"github.com/nsde/nsde/train"
)

type resumeCommand struct {
	Folder   string `arg:"" name:"run" help:"Run folder."`
	Epochs   int    `placeholder:"N" help:"Train on to N epochs in all. A smaller N takes back a larger one."`
	Data     string `placeholder:"FILE" help:"The data, if they have moved; - is standard input."`
	Encoding string `placeholder:"NAME" help:"Text encoding of the data, if it has changed."`
	trainingFlags
}

func (resumeCommand) Help() string { return "Example:\n\n  nsde resume runs/houses --epochs 500" }

func (c resumeCommand) Run(ctx context.Context, out *console) error {
	start := time.Now()
	options := c.options(out, c.Folder)
	options.DataPath, options.Encoding = c.Data, c.Encoding
	result, err := train.Resume(ctx, nil, c.Epochs, options)
	if err != nil {
		return err
	}
	return printFit(ctx, out, c.Folder, start, result)
}

func (c resumeCommand) stopped(*console, interruption) string { return resumeAdvice(c.Folder) }
