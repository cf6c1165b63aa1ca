package main

import (
	"cmp"
	"time"

	"github.com/nsde/nsde/train"
)

type resumeCommand struct {
	Folder   string `arg:"" name:"run" help:"Run folder."`
	Epochs   int    `placeholder:"N" help:"Train on to N epochs in all."`
	Data     string `placeholder:"FILE" help:"The data, if they have moved; - is standard input."`
	Encoding string `placeholder:"NAME" help:"Text encoding of the data, if it has changed."`
	trainingFlags
}

func (resumeCommand) Help() string { return "Example:\n\n  nsde resume runs/houses --epochs 500" }

func (c resumeCommand) Run(out *console) error {
	ctx, start, options := interruptible(), time.Now(), c.options(out, c.Folder, c.Data)
	options.DataPath, options.Encoding = cmp.Or(options.DataPath, c.Data), c.Encoding
	result, err := train.Resume(ctx, nil, c.Epochs, options)
	return printFit(out, c.Folder, start, result, err)
}
