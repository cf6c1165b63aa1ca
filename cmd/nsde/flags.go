package main

import (
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

type computeFlags struct {
	Engine  string `enum:"fast,gorgonia" default:"fast" group:"Computing" help:"fast, or gorgonia: unrolled on Gorgonia's own machine."`
	Threads int    `placeholder:"N" group:"Computing" help:"Threads to use. Default: all cores."`
}

func (f computeFlags) options(out *console) predict.Options {
	return predict.Options{Engine: f.Engine, Threads: f.Threads, Notify: out.notify}
}

type trainingFlags struct {
	computeFlags
	SaveEvery time.Duration `default:"30s" group:"Computing" help:"Time between checkpoints."`
}

func (f trainingFlags) options(out *console, dir, dataPath string) train.Options {
	o := train.Options{Options: f.computeFlags.options(out), Dir: dir, SaveEvery: f.SaveEvery, Progress: out.progress}
	if dataPath != "" && dataPath != "-" {
		o.DataPath, _ = filepath.Abs(dataPath) // without it, resume asks for --data
	}
	return o
}

// modelFlags are those of a command that uses a fitted model.
type modelFlags struct {
	Folder string `arg:"" name:"run" help:"Run folder."`
	computeFlags
}

func (f modelFlags) load(out *console) (*predict.Model, error) {
	return predict.Load(f.Folder, f.options(out))
}

type dataArgument struct {
	Data string `arg:"" help:"Delimited text (also gzipped), .xlsx, Parquet or .npy; - is standard input."`
}

// fileFlags are those of a command that reads a table.
type fileFlags struct {
	dataArgument
	data.Options `embed:"" group:"Reading"`
}

// streamRows is how many rows a streaming command holds at a time.
const streamRows = 1 << 15

// stream hands a file to use in parts of some rows, with some columns also as written.
func (f fileFlags) stream(out *console, rows int, verbatim []string, use func(*data.Table) error) error {
	f.Verbatim = verbatim
	reader, err := data.Open(f.Data, f.Options)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		part, err := reader.Next(rows)
		if errors.Is(err, io.EOF) {
			for _, lines := range reader.PassedOver() {
				out.notify(f.Data + ": passed over " + lines)
			}
			return nil
		}
		if err == nil {
			err = use(part)
		}
		if err != nil {
			return err
		}
	}
}
