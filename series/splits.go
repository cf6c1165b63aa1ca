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
	line, err := data.Clock{Time: s.Time, Step: s.Dt, ID: s.ID}.Timeline(t)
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

// tenths gives each row its tenth of the series or of its series' time, or −1 if it has no time.
func tenths(rows int, line *data.Timeline, rng *rand.Rand) (tenth []int, bySeries bool) {
	lengths := map[int]int{}
	for _, row := range line.Rows {
		lengths[line.Series[row]]++
	}
	bySeries = len(lengths) >= manySeries
	order := rng.Perm(len(lengths))
	tenth = slices.Repeat([]int{-1}, rows)
	series, position := -1, 0
	for i, row := range line.Rows {
		position++
		if i == 0 || line.Series[row] != line.Series[line.Rows[i-1]] {
			series, position = series+1, 0
		}
		steps := max(1, lengths[line.Series[row]]-1)
		tenth[row] = min(position, steps-1) * 10 / steps
		if bySeries {
			tenth[row] = order[series] % 10
		}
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
	for i, row := range line.Rows {
		series := line.Series[row]
		if i > 0 && series == line.Series[line.Rows[i-1]] && inTest(line.Rows[i-1]) != inTest(row) {
			cuts[series]++
		}
		if cuts[series] > 1 {
			const format = "%s: under {dt}, test rows must be the start, the end or the whole of a series; " +
				"with {time} they can be any"
			return setting.Errorf(format, t.Place(row))
		}
	}
	return nil
}
