package predict

import "github.com/nsde/nsde/internal/engine"

// Progress says how far a job has come.
type Progress struct {
	// Total is 0 if it is not known.
	Done, Total int
	Note        string
	// Phase names the work in hand, such as "training".
	Phase string
}

// Begin tells [Options.Working] of a phase whose length is not known.
func (o Options) Begin(phase string) {
	if o.Working != nil {
		o.Working(Progress{Phase: phase})
	}
}

// Doing is [Options.Compute] for a phase that reports how far it has come.
func (o Options) Doing(phase string) engine.Options {
	compute := o.Compute()
	if o.Working != nil {
		compute.Progress = func(done, total int) { o.Working(Progress{Done: done, Total: total, Phase: phase}) }
	}
	return compute
}
