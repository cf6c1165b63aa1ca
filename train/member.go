package train

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/solver"
)

// ErrDiverged reports that the loss or its gradient stayed infinite or NaN.
var ErrDiverged = errors.New("training diverged: the gradient is no longer finite; try a lower --rate")

// maxFailures is how many updates in a row may be skipped before training stops.
const maxFailures = 25

// The streams of randomness, each keyed by the seed.
const (
	weightStream = iota
	splitStream
	orderStream
	noiseStream
	heldOutStream
	predictionStream
)

// position is how far a member has come. It is stored in the checkpoint.
type position struct {
	Update int `json:"update"`
	// Skipped counts updates with a gradient that was not finite, and Failing the latest run of them.
	Skipped int `json:"skipped"`
	Failing int `json:"failing"`
	// The training loss since the last check.
	LossSum   float64 `json:"loss_sum"`
	LossCount int     `json:"loss_count"`
}

// member trains one network. All that is random is a function of the seed and the
// update, so its position and its optimiser are its whole state.
type member struct {
	position
	*optimiser
	task   *task
	index  int
	engine engine.Engine[float32]

	training, order []int32
	epoch           int
	batch           []float32
}

func newMember(t *task, index int, o engine.Options) (*member, error) {
	m := &member{
		task: t, index: index, epoch: -1, optimiser: newOptimiser(t.model.Layout, t.model.Members[index], *t.settings.Decay),
		training: t.trainingRows(index),
	}
	var err error
	m.engine, err = engine.New[float32](t.objective, o)
	return m, err
}

// gather builds a batch from rows, for a number of steps.
func (m *member) gather(rows []int32, first, count, steps int, key uint64) engine.Batch[float32] {
	t, width := m.task, m.task.objective.Rollout.Inputs
	m.batch = m.batch[:0]
	for i := range count {
		m.batch = append(m.batch, t.encoded[int(rows[(first+i)%len(rows)])*width:][:width]...)
		if t.model.Series == nil {
			m.batch[i*width+t.model.Spec.Inputs] = 1 / float32(steps)
		}
	}
	return engine.Batch[float32]{Inputs: m.batch, Paths: t.settings.Paths, Steps: solver.Turns(&t.model.Spec, steps), Key: key}
}

// update takes one step of the optimiser, unless the gradient is not finite.
func (m *member) update() error {
	t := m.task
	if epoch := m.Update / t.perEpoch; epoch != m.epoch {
		m.epoch, m.order = epoch, append(m.order[:0], m.training...)
		rand.New(rand.NewPCG(t.key(orderStream, m.index, epoch), 0)).Shuffle(len(m.order), func(i, j int) { m.order[i], m.order[j] = m.order[j], m.order[i] })
	}
	key := t.key(noiseStream, m.index, m.Update)
	steps := t.stepChoices[kernel.Key(key, 0)%uint64(len(t.stepChoices))]
	loss, err := m.engine.Loss(m.weights, m.gather(m.order, m.Update%t.perEpoch*t.settings.Batch, t.settings.Batch, steps, key), m.grad)
	if err != nil {
		return err
	}
	if t.tamper != nil {
		t.tamper(m)
	}
	if finite(loss) && m.step(t.rate(m.Update), m.Update-m.Skipped+1) {
		m.LossSum, m.LossCount, m.Failing = m.LossSum+loss, m.LossCount+1, 0
	} else {
		m.Skipped, m.Failing = m.Skipped+1, m.Failing+1
	}
	if m.Update++; m.Failing >= maxFailures {
		return ErrDiverged
	}
	return nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// heldOutLoss scores the averaged weights, with the same noise every time.
func (m *member) heldOutLoss() (float64, error) {
	t := m.task
	rows := t.heldOut[m.index%len(t.heldOut)]
	return m.engine.Loss(m.average, m.gather(rows, 0, len(rows), t.model.Spec.Steps, t.key(heldOutStream, m.index)), nil)
}
