package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/kernel"
)

// Pool runs a rollout for any number of goroutines at once, each on its own
// thread. It compiles the rollout on first use.
type Pool[T kernel.Float] struct {
	Compiled func() (*Compiled, error)

	options Options
	mutex   sync.Mutex
	idle    []Engine[T]
}

// NewPool makes a pool. Other goroutines may read the layout only if the rollout adds no parameter to it.
func NewPool[T kernel.Float](rollout graph.Rollout, layout *graph.Layout, backend string) *Pool[T] {
	compile := func() (*Compiled, error) { return Compile(rollout, layout) }
	return &Pool[T]{options: Options{Backend: backend, Threads: 1}, Compiled: sync.OnceValues(compile)}
}

// PoolOf is [NewPool] for a rollout that is compiled, and for engines with their own options.
func PoolOf[T kernel.Float](c *Compiled, o Options) *Pool[T] {
	return &Pool[T]{options: o, Compiled: func() (*Compiled, error) { return c, nil }}
}

// With lends an engine to use.
func (p *Pool[T]) With(use func(Engine[T]) error) error {
	c, err := p.Compiled()
	if err != nil {
		return err
	}
	var e Engine[T]
	p.mutex.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		e, p.idle = p.idle[last], p.idle[:last]
	}
	p.mutex.Unlock()
	if e == nil {
		if e, err = New[T](c, p.options); err != nil {
			return err
		}
	}
	err = use(e)
	p.mutex.Lock()
	p.idle = append(p.idle, e)
	p.mutex.Unlock()
	return err
}

// Forward returns the output of every lane.
func (p *Pool[T]) Forward(weights []T, b Batch[T]) ([]T, error) {
	c, err := p.Compiled()
	if err != nil {
		return nil, err
	}
	out := make([]T, len(b.Inputs)/c.Rollout.Inputs*b.Paths*c.Outputs)
	return out, p.With(func(e Engine[T]) error { return e.Forward(weights, b, out) })
}

// On is [Pool.Forward] for one batch, with any weights and any key.
func (p *Pool[T]) On(b Batch[T]) func(weights []T, key uint64) ([]T, error) {
	return func(weights []T, key uint64) ([]T, error) {
		b.Key = key
		return p.Forward(weights, b)
	}
}

// Blocks calls work, on all threads, for consecutive ranges of at most size that cover count.
func (o Options) Blocks(count, size int, work func(from, to int) error) error {
	var group errgroup.Group
	group.SetLimit(o.Workers())
	var done atomic.Int64
	if o.Progress != nil {
		o.Progress(0, count)
	}
	for from := 0; from < count; from += size {
		to := min(count, from+size)
		group.Go(func() error {
			if o.Context != nil && o.Context.Err() != nil {
				return context.Cause(o.Context)
			}
			err := work(from, to)
			if o.Progress != nil {
				o.Progress(int(done.Add(int64(to-from))), count)
			}
			return err
		})
	}
	return group.Wait()
}

// IDs lists count noise ids from first on, for [Batch.Shared].
func IDs(first, count int) []uint32 {
	ids := make([]uint32, count)
	for i := range ids {
		ids[i] = uint32(first + i)
	}
	return ids
}
