package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/nsde/nsde/internal/sweep"
)

// interruption is the signal that ended a job.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return fmt.Sprintf("stopped by a signal (%v)", i.signal) }

// interruptible returns a context that the first stopping signal ends. Ordinary code
// then winds the job down; a second Ctrl-C ends the process at once.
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

// goOnWith adds to an interruption how to continue.
func goOnWith(err error, advice string) error {
	if errors.As(err, new(interruption)) {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

// Is makes SIGUSR1 a request to requeue. SIGTERM is not one: it also means scancel.
func (i interruption) Is(target error) bool {
	return target == sweep.ErrRequeue && i.signal != syscall.SIGINT && i.signal != syscall.SIGTERM
}
