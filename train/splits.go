package train

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
)

// ReadSplits reads a file with a line per split: its test rows, counted from 0.
func ReadSplits(path string) ([][]int, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(xunicode.BOMOverride(transform.Nop), string(content))
	splits := [][]int{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		var rows []int
		for _, field := range strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }) {
			row, err := strconv.Atoi(field)
			if err != nil {
				return nil, fmt.Errorf("%s, line %d: %.40q is not the number of a row", path, i+1, field)
			}
			rows = append(rows, row)
		}
		if rows != nil {
			splits = append(splits, rows)
		}
	}
	return splits, err
}

func (c Contest) split(t *data.Table, s Settings) (splits []split, err error) {
	rng := rand.New(rand.NewPCG(uint64(valueOr(s.Seed, 0)), splitStream))
	switch {
	case c.First < 0:
		return nil, predict.Refusef("--first must be above 0")
	case c.Splits != nil:
	case len(s.State) > 0:
		splits, err = splitSeries(t, s, rng)
	default:
		order := rng.Perm(t.Rows)
		for i := range defaultSplits {
			c.Splits = append(c.Splits, order[i*t.Rows/10:(i+1)*t.Rows/10])
		}
	}
	for i, test := range c.Splits {
		inTest := make([]bool, t.Rows)
		for _, row := range test {
			if row < 0 || row >= t.Rows {
				return nil, fmt.Errorf("split %d names row %d, and %s has rows 0 to %d", i+1, row, t.Source, t.Rows-1)
			}
			inTest[row] = true
		}
		if err := keepsSpacing(t, s, inTest); err != nil {
			return nil, fmt.Errorf("split %d: %w", i+1, err)
		}
		splits = append(splits, partition(t.Rows, func(row int) (bool, bool) { return !inTest[row], inTest[row] }))
	}
	if err == nil && (len(splits) == 0 || slices.ContainsFunc(splits, func(p split) bool { return len(p.test) == 0 })) {
		err = fmt.Errorf("%s has too few rows to split, or a split has no test rows", t.Source)
	}
	return splits[:min(len(splits), cmp.Or(c.First, len(splits)))], err
}

// keepsSpacing refuses test rows whose removal would make distant rows neighbours, as --dt goes by their order.
func keepsSpacing(t *data.Table, s Settings, inTest []bool) error {
	if s.Dt == 0 {
		return nil
	}
	line, err := data.Clock{Step: s.Dt, ID: s.ID}.Timeline(t, nil)
	if err != nil {
		return err
	}
	cuts := map[int]int{}
	for _, step := range line.Transitions {
		if inTest[step.From] != inTest[step.To] {
			if cuts[step.Series]++; cuts[step.Series] > 1 {
				return fmt.Errorf("%s: under --dt, test rows must be the start, the end or the whole of a series; with --time they can be any", t.Place(step.To))
			}
		}
	}
	return nil
}

func partition(rows int, side func(row int) (training, test bool)) (p split) {
	for row := range rows {
		training, test := side(row)
		if training {
			p.training = append(p.training, row)
		}
		if test {
			p.test = append(p.test, row)
		}
	}
	return p
}

// splitSeries tests on whole series if there are many. Otherwise each split tests on
// one of the last tenths of time, and trains on all that came before it.
func splitSeries(t *data.Table, s Settings, rng *rand.Rand) (splits []split, err error) {
	line, err := data.Clock{Time: s.Time, Step: s.Dt, ID: s.ID}.Timeline(t, nil)
	if err != nil {
		return nil, err
	}
	lengths := map[int]int{}
	for _, step := range line.Transitions {
		lengths[step.Series]++
	}
	order := rng.Perm(len(lengths))
	tenth, series, position := slices.Repeat([]int{-1}, t.Rows), -1, 0
	for i, step := range line.Transitions {
		if position++; i == 0 || step.Series != line.Transitions[i-1].Series {
			series, position = series+1, 0
		}
		if tenth[step.From] = position * 10 / lengths[step.Series]; len(lengths) >= 20 {
			tenth[step.From] = order[series] % 10
		}
		tenth[step.To] = tenth[step.From]
	}
	for i := range defaultSplits {
		splits = append(splits, partition(t.Rows, func(row int) (bool, bool) {
			return tenth[row] >= 0 && (tenth[row] < 9-i || len(lengths) >= 20 && tenth[row] > 9-i), tenth[row] == 9-i
		}))
	}
	return splits, nil
}
