package train

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/setting"
)

// ErrDiverged reports that the loss or its gradient stayed infinite or NaN, or that training only did harm.
var ErrDiverged = errors.New("training diverged")

// maxFailures is how many updates in a row may be skipped before training stops.
const maxFailures = 25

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
	task  *task
	index int

	training, order []int32
	epoch           int
	batch           family.Batch
}

func newMember(t *task, index int) *member {
	return &member{
		task: t, index: index, epoch: -1, training: t.trainingRows(index),
		optimiser: newOptimiser(t.trainee.Layout, t.trainee.Members[index], t.Rates, *t.settings.Decay),
	}
}

// gather builds a batch from rows, for a number of steps.
func (m *member) gather(rows []int32, first, count, steps int, key uint64) engine.Batch[float32] {
	t := m.task
	m.batch.Inputs = m.batch.Inputs[:0]
	for i := range count {
		m.batch.Inputs = t.Pack(m.batch.Inputs, int(rows[(first+i)%len(rows)]), steps)
	}
	return engine.Batch[float32]{Inputs: m.batch.Inputs, Paths: t.settings.Paths, Steps: t.Turns(steps), Key: key}
}

// shuffle orders the training rows for an epoch.
func (m *member) shuffle(epoch int) {
	m.epoch = epoch
	m.order = append(m.order[:0], m.training...)
	rng := rand.New(rand.NewPCG(m.task.key(family.OrderStream, m.index, epoch), 0))
	rng.Shuffle(len(m.order), func(i, j int) { m.order[i], m.order[j] = m.order[j], m.order[i] })
}

// nextBatch is that of the coming update.
func (m *member) nextBatch() engine.Batch[float32] {
	t := m.task
	key := t.key(family.NoiseStream, m.index, m.Update)
	if t.Sequences != nil {
		t.Sequences.Draw(&m.batch, t.settings.Batch, key)
		return m.batch.ForEngine()
	}
	if epoch := m.Update / t.perEpoch; epoch != m.epoch {
		m.shuffle(epoch)
	}
	steps := t.Steps[kernel.Key(key, 0)%uint64(len(t.Steps))]
	return m.gather(m.order, m.Update%t.perEpoch*t.settings.Batch, t.settings.Batch, steps, key)
}

// update takes one step of the optimiser, unless the gradient is not finite.
func (m *member) update(e engine.Engine[float32]) error {
	t := m.task
	loss, err := e.Loss(m.weights, m.nextBatch(), m.grad)
	if err != nil {
		return err
	}
	if t.tamper != nil {
		t.tamper(m)
	}
	if finite(loss) && m.step(t.rate(m.Update), m.Update-m.Skipped+1) {
		m.LossSum += loss
		m.LossCount++
		m.Failing = 0
	} else {
		m.Skipped++
		m.Failing++
	}
	m.Update++
	if m.Failing >= maxFailures {
		return setting.Errorf("%v: the gradient is no longer finite; try a lower {rate}", ErrDiverged)
	}
	return nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// heldOutNumbers bounds the encoded held-out rows that a member holds at a time.
const heldOutNumbers = 1 << 20

// heldOutLoss scores some weights, with the same noise every time.
func (m *member) heldOutLoss(
	ctx context.Context, e engine.Engine[float32], weights []float32,
) (mean float64, err error) {
	t := m.task
	if t.Sequences != nil {
		return t.Sequences.HeldOutLoss(ctx, weights)
	}
	rows := t.heldOutBy(m.index)
	size := max(1, heldOutNumbers/t.objective.Rollout.Inputs)
	for first := 0; first < len(rows); first += size {
		count := min(size, len(rows)-first)
		batch := m.gather(rows, first, count, t.model.Spec.Steps, t.key(family.HeldOutStream, m.index))
		batch.FirstID = uint32(first * batch.Paths)
		loss, err := e.Loss(weights, batch, nil)
		if err != nil {
			return 0, err
		}
		mean += loss * (float64(count) / float64(len(rows)))
	}
	return mean, nil
}
