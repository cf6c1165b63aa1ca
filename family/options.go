package family

import (
	"context"
	"fmt"
	"math"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

// Options say how a model computes, and how it talks to its user.
type Options struct {
	// Engine is "fast" (the default) or "gorgonia".
	Engine string
	// Threads defaults to all cores.
	Threads int
	// Custom gives the graphs of a model that has its own. A checkpoint holds only their weights.
	Custom model.Custom
	// Notify, if set, receives messages for the user, which name settings as Spelling does.
	Notify   func(message string)
	Spelling setting.Spelling
	// Working, if set, hears of each long phase other than training, from several goroutines.
	Working func(Progress)
}

// Progress says how far a job has come.
type Progress struct {
	// Total is 0 if it is not known.
	Done, Total int
	Note        string
	// Phase names the work in hand, such as "training".
	Phase string
}

// Notifyf formats a message for Notify, as [setting.Spelling.Sprintf] does.
func (o Options) Notifyf(format string, args ...any) {
	if o.Notify != nil {
		o.Notify(o.Spelling.Sprintf(format, args...))
	}
}

// Report tells Working of some progress.
func (o Options) Report(p Progress) {
	if o.Working != nil {
		o.Working(p)
	}
}

// Begin tells Working of a phase whose length is not known.
func (o Options) Begin(phase string) { o.Report(Progress{Phase: phase}) }

// Workers is the number of threads to use.
func (o Options) Workers() int { return engine.Options{Threads: o.Threads}.Workers() }

// InBlocks calls work, on all threads, for consecutive ranges of at most size that cover count.
// It reports them as a phase, unless that is "", and stops when ctx ends.
func (o Options) InBlocks(ctx context.Context, phase string, count, size int, work func(from, to int) error) error {
	compute := engine.Options{Threads: o.Threads, Context: ctx}
	if phase != "" {
		compute.Progress = func(done, total int) { o.Report(Progress{Done: done, Total: total, Phase: phase}) }
	}
	return compute.Blocks(count, size, work)
}

// Open is [data.Open], with progress, and stops when ctx ends.
func (o Options) Open(ctx context.Context, path string, reading data.Options) (*data.Reader, error) {
	phase := "reading " + path
	o.Begin(phase)
	reading.Spelling = o.Spelling
	reader, err := data.Open(path, reading)
	if err != nil {
		return nil, err
	}
	reader.Progress = func(rows int) error {
		o.Report(Progress{Phase: phase, Note: fmt.Sprint(rows, " rows")})
		return context.Cause(ctx)
	}
	return reader, nil
}

// Read is [Options.Open] for a whole file.
func (o Options) Read(ctx context.Context, path string, reading data.Options) (*data.Table, error) {
	reader, err := o.Open(ctx, path, reading)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Next(math.MaxInt)
}
