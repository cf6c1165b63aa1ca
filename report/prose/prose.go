// Package prose puts results into words and small tables, for the terminal and the report alike.
package prose

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Section is a titled table with sentences below it. Each part is optional.
type Section struct {
	Title string
	Table [][]string
	// Headed is set if the table's first row names its columns.
	Headed bool
	Text   []string
}

func (s *Section) row(cells ...string) { s.Table = append(s.Table, cells) }

func (s *Section) say(format string, args ...any) {
	s.Text = append(s.Text, fmt.Sprintf(format, args...))
}

// Number writes four significant digits, without an exponent for everyday sizes.
func Number[T ~float64](figure T) string {
	switch v := float64(figure); {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return "n/a"
	case math.Abs(v) >= 1e4 && math.Abs(v) < 1e9:
		return strconv.FormatFloat(v, 'f', 0, 64)
	default:
		return strconv.FormatFloat(v, 'g', 4, 64)
	}
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func plusMinus[T ~float64](value, spread T) string {
	if Number(value) == "n/a" || spread == 0 {
		return Number(value)
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", float64(spread)), 64)
	return Number(value) + " ± " + Number(rounded)
}

// state writes the first few coordinates.
func state(x []float64) string {
	var parts []string
	for _, v := range x[:min(len(x), 4)] {
		parts = append(parts, Number(v))
	}
	if len(x) > len(parts) {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(count, " ", noun, "s")
}
