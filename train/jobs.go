package train

import (
	"fmt"
	"sync"

	"gonum.org/v1/gonum/floats"
)

// Progress says how far a job has come.
type Progress struct {
	Done, Total int
	Note        string
}

// Meter adds up the progress of jobs that run side by side.
type Meter struct {
	mutex    sync.Mutex
	shares   []float64
	finished int
	report   func(Progress)
}

// NewMeter makes a meter that calls report, if that is not nil.
func NewMeter(jobs int, report func(Progress)) *Meter {
	return &Meter{shares: make([]float64, jobs), report: report}
}

// Job is the progress function of one job.
func (m *Meter) Job(job int) func(Progress) {
	return func(p Progress) { m.set(job, float64(p.Done)/float64(p.Total), 0) }
}

// Finish marks a job as ended.
func (m *Meter) Finish(job int) { m.set(job, 1, 1) }

func (m *Meter) set(job int, share float64, finished int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.shares[job], m.finished = share, m.finished+finished; m.report != nil {
		const perJob = 1000
		m.report(Progress{int(perJob * floats.Sum(m.shares)), perJob * len(m.shares), fmt.Sprintf("%d of %d fits", m.finished, len(m.shares))})
	}
}
