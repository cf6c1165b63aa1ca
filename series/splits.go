package series

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/setting"
)

// manySeries is the number from which a comparison tests on whole series.
const manySeries = 20

// Splits defaults to whole series if there are many. Otherwise each split tests on
// one of the last tenths of time, and trains on all that came before it.
func (timeSeries) Splits(t *data.Table, s family.Settings, tests [][]int, rng *rand.Rand) ([]family.Split, error) {
	splits := family.Complements(t.Rows, tests)
	if tests != nil && s.Dt == 0 {
		return splits, nil
	}
	line, err := data.Clock{Time: s.Time, Step: s.Dt, ID: s.ID}.Timeline(t, nil)
	if err != nil {
		return nil, err
	}
	for i, split := range splits {
		if err := keepsSpacing(t, line, split); err != nil {
			return nil, fmt.Errorf("split %d: %w", i+1, err)
		}
	}
	if tests != nil {
		return splits, nil
	}
	tenth, bySeries := tenths(t.Rows, line, rng)
	for i := range family.DefaultSplits {
		tested := 9 - i
		splits = append(splits, family.NewSplit(t.Rows, func(row int) (training, test bool) {
			own := tenth[row]
			return own >= 0 && (own < tested || bySeries && own > tested), own == tested
		}))
	}
	return splits, nil
}

// tenths gives each row its tenth of the series or of its series' time, or −1 if it is in no transition.
func tenths(rows int, line *data.Timeline, rng *rand.Rand) (tenth []int, bySeries bool) {
	lengths := map[int]int{}
	for _, step := range line.Transitions {
		lengths[step.Series]++
	}
	bySeries = len(lengths) >= manySeries
	order := rng.Perm(len(lengths))
	tenth = slices.Repeat([]int{-1}, rows)
	series, position := -1, 0
	for i, step := range line.Transitions {
		position++
		if i == 0 || step.Series != line.Transitions[i-1].Series {
			series, position = series+1, 0
		}
		tenth[step.From] = position * 10 / lengths[step.Series]
		if bySeries {
			tenth[step.From] = order[series] % 10
		}
		tenth[step.To] = tenth[step.From]
	}
	return tenth, bySeries
}

// keepsSpacing refuses test rows whose removal would make distant rows neighbours, as even steps go by their order.
func keepsSpacing(t *data.Table, line *data.Timeline, split family.Split) error {
	inTest := func(row int) bool {
		_, found := slices.BinarySearch(split.Test, row)
		return found
	}
	cuts := map[int]int{}
	for _, step := range line.Transitions {
		if inTest(step.From) != inTest(step.To) {
			cuts[step.Series]++
		}
		if cuts[step.Series] > 1 {
			const format = "%s: under {dt}, test rows must be the start, the end or the whole of a series; " +
				"with {time} they can be any"
			return setting.Errorf(format, t.Place(step.To))
		}
	}
	return nil
}
