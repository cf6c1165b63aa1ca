package engine

import (
	"runtime"
	"sync/atomic"
	"time"
)

// linger is how long a thread looks for more work before it sleeps. Waking one
// costs about as much as a whole small update, so it stays for the next.
const linger = 100 * time.Microsecond

// crew runs numbered tasks on several threads without allocating. Its helpers
// end when idle, so it needs no closing.
type crew struct {
	task       func(worker, index int)
	count      int64
	unclaimed  atomic.Int64
	unfinished atomic.Int64
	done       chan struct{}
	helpers    []func()
	awake      []atomic.Bool
}

func newCrew(workers int) *crew {
	c := &crew{done: make(chan struct{}, 1), awake: make([]atomic.Bool, workers-1)}
	for h := range c.awake {
		c.helpers = append(c.helpers, func() {
			for poll(func() bool { return c.unclaimed.Load() > 0 }) {
				c.work(h + 1)
			}
			c.awake[h].Store(false)
		})
	}
	return c
}

func poll(ready func() bool) bool {
	for start := time.Now(); time.Since(start) < linger; runtime.Gosched() {
		for range 2000 {
			if ready() {
				return true
			}
		}
	}
	return false
}

// run calls task for every index below count. The caller is worker 0.
func (c *crew) run(count int, task func(worker, index int)) {
	if count == 0 {
		return
	}
	c.task = task
	c.count = int64(count)
	c.unfinished.Store(c.count)
	c.unclaimed.Store(c.count)
	for h := range min(count-1, len(c.helpers)) {
		if c.awake[h].CompareAndSwap(false, true) {
			go c.helpers[h]()
		}
	}
	c.work(0)
	poll(func() bool { return len(c.done) > 0 })
	<-c.done
}

func (c *crew) work(worker int) {
	for left := c.unclaimed.Load(); left > 0; left = c.unclaimed.Load() {
		if c.unclaimed.CompareAndSwap(left, left-1) {
			c.task(worker, int(c.count-left))
			if c.unfinished.Add(-1) == 0 {
				c.done <- struct{}{}
			}
		}
	}
}
