package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/internal/disk"
)

// interruption is the signal that ended a job.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return fmt.Sprintf("stopped by a signal (%v)", i.signal) }

// warnsOfTimeLimit is true of SIGUSR1. SIGTERM is no such warning: it also means scancel.
func (i interruption) warnsOfTimeLimit() bool {
	return i.signal != syscall.SIGINT && i.signal != syscall.SIGTERM
}

// interruptible returns a context that the first stopping signal ends. A second Ctrl-C ends the process at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stoppingSignals...)
	go func() {
		received := <-signals
		signal.Reset(os.Interrupt)
		cancel(interruption{received.(syscall.Signal)})
	}()
	return ctx
}

// saver is a command that has work to save when it is stopped.
type saver interface {
	// stopped does what is left once the work has ended, and says how to go on.
	stopped(out *console, by interruption) (advice string)
}

// grace is how long a saver has to begin its save. Training takes far less, and in any other phase all
// is saved already.
const grace = time.Second

// supervise runs a command until it ends or ctx does. It then waits for a saver to wind
// down, and for any file that is being written, but for no other work.
func supervise(ctx context.Context, command any, out *console, run func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- run() }()
	var err error
	saving, isSaver := command.(saver)
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = context.Cause(ctx)
		if isSaver {
			select {
			case err = <-ended:
			case <-time.After(grace):
			}
		}
	}
	disk.Settle()
	if by, ok := errors.AsType[interruption](err); ok && isSaver {
		return fmt.Errorf("%w; %s", by, saving.stopped(out, by))
	}
	return err
}

// resumeAdvice says how to go on with a fit that was stopped.
func resumeAdvice(dir string) string {
	if checkpoints.CheckRun(dir) != nil {
		return "training had not begun, so there is nothing to resume"
	}
	return "the run is saved, and goes on with: nsde resume " + dir
}
