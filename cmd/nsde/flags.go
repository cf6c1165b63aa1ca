package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

type computeFlags struct {
	Engine  string `enum:"fast,gorgonia" default:"fast" group:"Computing" help:"${engine}"`
	Threads int    `placeholder:"N" group:"Computing" help:"Threads to use. Default: all cores."`
}

func (f computeFlags) options(out *console) predict.Options {
	return predict.Options{
		Engine:   f.Engine,
		Threads:  f.Threads,
		Notify:   out.notify,
		Spelling: spelling,
		Working:  out.set,
	}
}

type trainingFlags struct {
	computeFlags
	SaveEvery time.Duration `default:"30s" group:"Computing" help:"Time between checkpoints."`
	KeepRows  bool          `help:"Keep some rows in the run folder, so that analyses do not need the data."`
}

func (f trainingFlags) options(out *console, dir string) train.Options {
	return train.Options{
		Options:   f.computeFlags.options(out),
		Dir:       dir,
		SaveEvery: f.SaveEvery,
		KeepRows:  f.KeepRows,
		Progress:  out.set,
	}
}

// modelFlags are those of a command that uses a fitted model.
type modelFlags struct {
	Folder string `arg:"" name:"run" help:"Run folder."`
	computeFlags
}

func (f modelFlags) load(out *console) (*predict.Model, error) {
	f.options(out).Begin("opening the run")
	return predict.Load(f.Folder, f.options(out))
}

// sampleFlag is that of a command that needs rows of the training data.
type sampleFlag struct {
	TrainingData string `name:"data" placeholder:"FILE" help:"${training_data}"`
}

// find reads the data if the flag names them. Otherwise the model finds them when it needs them.
func (f sampleFlag) find(ctx context.Context, m *predict.Model) error {
	if f.TrainingData == "" {
		return nil
	}
	return m.ReadData(ctx, f.TrainingData)
}

type dataArgument struct {
	Data string `arg:"" help:"Delimited text (also gzipped), .xlsx, Parquet or .npy; - is standard input."`
}

// fileFlags are those of a command that reads a table.
type fileFlags struct {
	dataArgument
	data.Options `embed:""`
}

// streamRows is how many rows a streaming command holds at a time.
const streamRows = 1 << 15

// stream hands a file to use in parts of some rows, read as a model needs it.
func (f fileFlags) stream(ctx context.Context, m *predict.Model, rows int, use func(*data.Table) error) error {
	reader, err := m.Options.Open(ctx, f.Data, m.ReadOptions(f.Options))
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		part, err := reader.Next(rows)
		if errors.Is(err, io.EOF) {
			for _, lines := range reader.PassedOver() {
				m.Options.Notifyf("%s: passed over %s", f.Data, lines)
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
