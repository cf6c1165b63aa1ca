package family

import (
	"context"
	"sync"

	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
)

const (
	// MinRows is the fewest rows that can be fitted.
	MinRows = 10
	// ScoredRows bounds the held-out rows that a run is scored on, and SampleRows those of a [Sample].
	ScoredRows = 8000
	SampleRows = 2000
)

// Plan is all that the training loop knows of a model and its rows.
type Plan struct {
	// Objective has the loss. Pack appends its input for a row and a number of solver steps.
	Objective graph.Rollout
	Pack      func(batch []float32, row, steps int) []float32
	// Each update draws its number of solver steps from Steps, which rise.
	Steps []int
	// Turns is how often the objective's loop runs for a number of solver steps.
	Turns func(steps int) int

	// HeldOut lists the rows of each fold.
	HeldOut [][]int32

	// Batch and Updates are those of a default fit.
	Batch, Updates int
	// WorstLoss, if above 0, is how many times the untrained model's held-out loss the best may be.
	WorstLoss float64
	// Patience, if above 0, is how many checks in a row may bring no improvement.
	Patience int

	// Search, if set, must run before training, and gives the model to plan for instead. It calls
	// keep whenever the model in hand has stored more of its work, from which a later call goes on.
	Search func(ctx context.Context, keep func() error) (Model, error)
	// Sequences, if set, makes the batches, in place of Pack, Steps and Turns.
	Sequences Sequences
	// Rates, if set, multiplies the learning rate of each weight.
	Rates []float32
	// Trainee, if set, is the model whose weights the loop trains, in place of the one that made the plan.
	Trainee Model
	// Conclude makes the finished model, with its held-out scores, from the best weights.
	Conclude func(ctx context.Context, members [][]float32) (Model, error)
}

// Batch has a row of Inputs for each sequence, and in Track a row for each of its Turns.
type Batch struct {
	Inputs, Track []float32
	Turns         int
}

// ForEngine is the batch as an engine takes it.
func (b Batch) ForEngine() engine.Batch[float32] {
	return engine.Batch[float32]{
		Inputs: b.Inputs,
		Paths:  1,
		Steps:  b.Turns,
		Tracks: engine.Tracks[float32]{Inputs: b.Track},
	}
}

// Sequences makes batches of rows that follow each other.
type Sequences interface {
	// Draw fills a batch with about so many training rows, at random. Its loss is the mean of theirs.
	Draw(b *Batch, rows int, key uint64)
	// HeldOutLoss is the mean loss of the held-out rows.
	HeldOutLoss(ctx context.Context, weights []float32) (float64, error)
}

// mostExpansion is how many times wider than the data packed rows may be, if all are to be kept.
const mostExpansion = 4

// Cached packs all rows at the first call and then copies them, unless categories make them much
// larger than the data. A packed row has the given width.
func (c *Core) Cached(rows, width int, pack func([]float32, int) []float32) func([]float32, int) []float32 {
	if width > mostExpansion*(len(c.Inputs)+len(c.Targets)+1) {
		return pack
	}
	packed := sync.OnceValue(func() []float32 {
		all := make([]float32, 0, rows*width)
		for row := range rows {
			all = pack(all, row)
		}
		return all
	})
	return func(batch []float32, row int) []float32 { return append(batch, packed()[row*width:][:width]...) }
}
