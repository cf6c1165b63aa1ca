package predict

import (
	"math/rand/v2"

	"github.com/nsde/nsde/internal/kernel"
)

const (
	// sampleRows bounds the rows of a [Sample].
	sampleRows = 2000
	// SplitStream labels the randomness that holds rows out, among the streams of a run's seed.
	SplitStream = 1
)

// HoldOut lists, for each fold, the rows of the model's training data that it does not train on.
// They depend on the seed alone, so a run need not store them.
func (m *Model) HoldOut(rows *Rows) [][]int32 {
	if m.Series != nil {
		return HoldOutSeries(rows, m.Source.Seed)
	}
	// Each fold gets a tenth of the rows, up to what a check needs.
	order := splitter(m.Source.Seed).Perm(rows.Len())
	size := min(max(2, len(order)/10), 4000)
	folds := make([][]int32, Folds(len(m.Members)))
	for i := range size * len(folds) {
		folds[i/size] = append(folds[i/size], int32(order[i%len(order)]))
	}
	return folds
}

// HoldOutSeries holds out a fifth, or less of long data: whole series if there are many, else the last stretch of each.
func HoldOutSeries(rows *Rows, seed int) [][]int32 {
	var starts []int
	for row, series := range rows.Series {
		if row == 0 || series != rows.Series[row-1] {
			starts = append(starts, row)
		}
	}
	count, n := len(starts), rows.Len()
	starts = append(starts, n)
	wanted, longest := min(n/5, max(2000, n/10), 20_000), 0
	for i := range count {
		longest = max(longest, starts[i+1]-starts[i])
	}
	var held []int32
	for _, i := range splitter(seed).Perm(count) {
		from, to := starts[i], starts[i+1]
		if longest > wanted/2 {
			from = to - ((to-from)*wanted+n-1)/n
		}
		for row := from; row < to && (row > from || len(held) < wanted); row++ {
			held = append(held, int32(row))
		}
	}
	return [][]int32{held}
}

func splitter(seed int) *rand.Rand {
	return rand.New(rand.NewPCG(kernel.Key(kernel.Key(uint64(seed), SplitStream)), 0))
}

// InFolds returns at most limit rows from the start of the folds, marked with their fold.
func (r *Rows) InFolds(folds [][]int32, limit int) *Rows {
	var rows []int
	var marks []float64
	for fold, held := range folds {
		for _, row := range held[:min(len(held), limit/len(folds))] {
			rows = append(rows, int(row))
			marks = append(marks, float64(fold))
		}
	}
	held := r.Select(rows)
	held.Fold = marks
	return held
}
