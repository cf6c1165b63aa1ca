package experiment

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
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/train"
)

func isSeparator(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }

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
		for _, field := range strings.FieldsFunc(line, isSeparator) {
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

func (c Contest) split(t *data.Table, s train.Settings) ([]family.Split, error) {
	if c.First < 0 {
		return nil, setting.Refusef("{first} must be above 0")
	}
	for i, test := range c.Splits {
		for _, row := range test {
			if row < 0 || row >= t.Rows {
				return nil, fmt.Errorf("split %d names row %d, and %s has rows 0 to %d", i+1, row, t.Source, t.Rows-1)
			}
		}
	}
	chosen, err := predict.Families.For(forKind(s, c.kinds()[0]), model.Custom{})
	if err != nil {
		return nil, err
	}
	rng := rand.New(rand.NewPCG(uint64(*cmp.Or(s.Seed, new(0))), uint64(family.SplitStream)))
	splits, err := chosen.Splits(t, s, c.Splits, rng)
	if err != nil {
		return nil, err
	}
	if len(splits) == 0 || slices.ContainsFunc(splits, func(p family.Split) bool { return len(p.Test) == 0 }) {
		return nil, fmt.Errorf("%s has too few rows to split, or a split has no test rows", t.Source)
	}
	return splits[:min(len(splits), cmp.Or(c.First, len(splits)))], nil
}
