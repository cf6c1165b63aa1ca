package data

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

func (c *cells) readCategories(col *Column, present int) {
	col.Kind, col.Numbers, col.Codes = Category, nil, c.codes
	renumbered, spaced := make([]int32, len(c.texts)), 0
	for code, text := range c.texts {
		if renumbered[code] = -1; !missingLabel(text) {
			renumbered[code], col.Levels = int32(len(col.Levels)), append(col.Levels, text)
		}
		if strings.Contains(text, " ") {
			spaced++
		}
	}
	numberCodes := map[float64]int32{}
	for row, code := range c.codes {
		if v := c.numbers[row]; code >= 0 {
			col.Codes[row] = renumbered[code]
		} else if !math.IsNaN(v) {
			if _, ok := numberCodes[v]; !ok {
				numberCodes[v], col.Levels = int32(len(col.Levels)), append(col.Levels, cmp.Or(c.spellings[v], numberLabel(v)))
			}
			col.Codes[row] = numberCodes[v]
		}
	}
	// A level that hardly recurs teaches a model nothing.
	if levels := len(col.Levels); levels > 20 && 2*levels > present || levels >= 10 && levels == present {
		if col.Kind = Identifier; 2*spaced > levels {
			col.Kind = Text
		}
		return
	}
	mergeSpellings(col)
}

// mergeSpellings gives a word that is typed in several ways its commonest spelling.
// Short codes stay apart, since their case can matter, as in the genotypes Aa and aa.
func mergeSpellings(col *Column) {
	counts, commonest, keys := make([]int, len(col.Levels)), map[string]int{}, slices.Clone(col.Levels)
	for _, code := range col.Codes {
		if code >= 0 {
			counts[code]++
		}
	}
	for code, level := range col.Levels {
		if key := loose(level); utf8.RuneCountInString(key) > 4 || slices.Contains([]string{"yes", "no", "true", "male"}, key) {
			keys[code] = key
		}
		if best, seen := commonest[keys[code]]; !seen || counts[code] > counts[best] {
			commonest[keys[code]] = code
		}
	}
	var levels []string
	merged := map[string]int32{}
	for code, key := range keys {
		if commonest[key] == code {
			merged[key], levels = int32(len(levels)), append(levels, col.Levels[code])
		}
	}
	for row := 0; row < len(col.Codes) && len(levels) < len(keys); row++ {
		if code := col.Codes[row]; code >= 0 {
			col.Codes[row] = merged[keys[code]]
		}
	}
	col.Levels = levels
}
