package data

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxSpellings is more than a model takes of levels or classes.
const maxSpellings = 4096

// spellings has how numbers such as 1B or 5% were written, should they turn out to be labels.
type spellings struct {
	texts []string
	index map[string]int16
	codes []int16 // by row; −1 for none
}

func (s *spellings) keep(row int, cell string) {
	if len(s.texts) == maxSpellings {
		return
	}
	code, known := s.index[cell]
	if !known {
		if s.index == nil {
			s.index = map[string]int16{}
		}
		code = int16(len(s.texts))
		cell = strings.Clone(cell)
		s.index[cell], s.texts = code, append(s.texts, cell)
	}
	s.codes = append(padded(s.codes, row, -1), code)
}

func (s *spellings) label(row int, value float64) string {
	if row < len(s.codes) && s.codes[row] >= 0 {
		return s.texts[s.codes[row]]
	}
	return numberLabel(value)
}

func (c *cells) readCategories(col *Column, present int) {
	col.Kind = Category
	col.Numbers = nil
	col.Codes = c.codes
	renumbered := make([]int32, len(c.texts))
	spaced := 0
	for code, text := range c.texts {
		renumbered[code] = -1
		if !missingLabel(text) {
			renumbered[code] = int32(len(col.Levels))
			col.Levels = append(col.Levels, text)
		}
		if strings.Contains(text, " ") {
			spaced++
		}
	}
	numberCodes := map[string]int32{}
	for row, code := range c.codes {
		if v := c.numbers[row]; code >= 0 {
			col.Codes[row] = renumbered[code]
		} else if !math.IsNaN(v) {
			label := c.spellings.label(row, v)
			if _, ok := numberCodes[label]; !ok {
				numberCodes[label] = int32(len(col.Levels))
				col.Levels = append(col.Levels, label)
			}
			col.Codes[row] = numberCodes[label]
		}
	}
	// A level that hardly recurs teaches a model nothing.
	if levels := len(col.Levels); levels > 20 && 2*levels > present || levels >= 10 && levels == present {
		col.Kind = Identifier
		if 2*spaced > levels {
			col.Kind = Text
		}
		return
	}
	mergeSpellings(col)
}

// mergeSpellings gives a word that is typed in several ways its commonest spelling.
// Short codes stay apart, since their case can matter, as in the genotypes Aa and aa.
func mergeSpellings(col *Column) {
	counts := make([]int, len(col.Levels))
	commonest := map[string]int{}
	keys := slices.Clone(col.Levels)
	for _, code := range col.Codes {
		if code >= 0 {
			counts[code]++
		}
	}
	for code, level := range col.Levels {
		key := loose(level)
		if utf8.RuneCountInString(key) > 4 || slices.Contains([]string{"yes", "no", "true", "male"}, key) {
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
			merged[key] = int32(len(levels))
			levels = append(levels, col.Levels[code])
		}
	}
	for row := 0; row < len(col.Codes) && len(levels) < len(keys); row++ {
		if code := col.Codes[row]; code >= 0 {
			col.Codes[row] = merged[keys[code]]
		}
	}
	col.Levels = levels
}
