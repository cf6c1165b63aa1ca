package family

import (
	"sync"

	"github.com/nsde/nsde/graph"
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

	// HeldOut lists the rows of each fold, and Excluded those that no member trains on.
	HeldOut  [][]int32
	Excluded []int32
	// Scored are the held-out rows that the finished model is scored on.
	Scored *Rows

	// Batch and Updates are those of a default fit.
	Batch, Updates int
	// Held-out losses within Indifference of the best count as equal, and the later weights win.
	Indifference float64
	// WorstLoss, if above 0, is how many times the untrained model's held-out loss the best may be.
	WorstLoss float64
	// Baseline, if set, are the settings of the model's [Core.Baseline], which is fitted first.
	Baseline *Settings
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
