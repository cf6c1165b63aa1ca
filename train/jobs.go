package train

import (
	"fmt"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/internal/engine"
)

// SideBySide calls fit for each of count jobs, on all threads. Each gets options that
// share out the threads, add up its progress with the others', and drop its messages.
func SideBySide(count int, o Options, fit func(job int, o Options)) {
	all := &jobs{shares: make([]float64, count), left: count, report: o.Progress}
	compute := engine.Options{Threads: o.Threads}
	all.set(0, 0, 0)
	_ = compute.Blocks(count, 1, func(job, _ int) error { // no job returns an error
		own := o
		own.Notify, own.Working = nil, nil
		own.Threads = max(1, compute.Workers()/count)
		own.beside = min(count, compute.Workers())
		own.Progress = func(p Progress) {
			if p.Phase == trainingPhase {
				all.set(job, float64(p.Done)/float64(p.Total), 0)
			}
		}
		own.threadsNow = func() int { return max(1, compute.Workers()/all.unfinished()) }
		fit(job, own)
		all.set(job, 1, 1)
		return nil
	})
}

type jobs struct {
	mutex  sync.Mutex
	shares []float64
	left   int
	report func(Progress)
}

func (j *jobs) unfinished() int {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.left
}

func (j *jobs) set(job int, share float64, finished int) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.shares[job] = share
	j.left -= finished
	if j.report != nil {
		const perJob = 1000
		j.report(Progress{
			Done: int(perJob * floats.Sum(j.shares)), Total: perJob * len(j.shares),
			Note: fmt.Sprintf("%d of %d fits", len(j.shares)-j.left, len(j.shares)), Phase: trainingPhase,
		})
	}
}
