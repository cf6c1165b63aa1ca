package data

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// cellKind is what the number in a workbook's cell stands for.
type cellKind uint8

const (
	plainCell cellKind = iota
	percentCell
	truthCell
	dateCell
	clockCell // a time of day or a duration
	unsavedFormula
	zeroFormula
)

// builtInKinds are ranges of the number formats of ECMA-376 part 1, 18.8.30, with the Asian ones.
var builtInKinds = []struct {
	first, last int
	kind        cellKind
}{
	{9, 10, percentCell}, {14, 17, dateCell}, {18, 21, clockCell}, {22, 22, dateCell}, {27, 31, dateCell},
	{32, 35, clockCell}, {36, 36, dateCell}, {45, 47, clockCell}, {50, 58, dateCell}, {67, 68, percentCell},
	{71, 74, dateCell}, {75, 76, clockCell}, {77, 77, dateCell}, {78, 80, clockCell}, {81, 81, dateCell},
}

func formatKind(style *excelize.Style) cellKind {
	if style.CustomNumFmt != nil {
		return codeKind(*style.CustomNumFmt)
	}
	for _, formats := range builtInKinds {
		if formats.first <= style.NumFmt && style.NumFmt <= formats.last {
			return formats.kind
		}
	}
	return plainCell
}

// codeKind reads a format such as yyyy-mm-dd or 0.0%. Its first section is that of positive numbers.
func codeKind(code string) cellKind {
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code)
	if len(sections) == 0 {
		return plainCell
	}
	var parts string
	for _, token := range sections[0].Items {
		switch token.TType {
		case nfp.TokenTypePercent:
			return percentCell
		case nfp.TokenTypeElapsedDateTimes:
			return clockCell
		case nfp.TokenTypeDateTimes:
			parts += strings.ToLower(token.TValue)
		}
	}
	switch {
	case strings.ContainsAny(parts, "hs") && !strings.ContainsAny(parts, "yd"):
		return clockCell
	case strings.ContainsAny(parts, "ymd"):
		return dateCell
	}
	return plainCell
}

const (
	// Serials count days from 1900 or 1904. These are those of 1 January 1970.
	serial1970, serial1970From1904 = 25569, 24107
	// longestDuration is the serial from which a time of day is taken to have its date with it, in 1927.
	longestDuration = 10_000
	lastSerial      = 2958465
)

// text writes a stored number as a person would.
func (k cellKind) text(value float64, from1904 bool) string {
	switch {
	case k == percentCell:
		return strconv.FormatFloat(100*value, 'g', 15, 64) + "%" // a sheet has 15 digits
	case k == truthCell && value != 0:
		return "TRUE"
	case k == truthCell:
		return "FALSE"
	case !(math.Abs(value) <= lastSerial):
		return numberLabel(value)
	case k == clockCell && math.Abs(value) < longestDuration, 0 < value && value < 1:
		return formatDuration(fineTime(value).Sub(time.Unix(0, 0)))
	case from1904:
		return formatTime(fineTime(value - serial1970From1904))
	case value < 60: // Excel counts a 29 February 1900
		value++
	}
	return formatTime(fineTime(value - serial1970))
}

// fineTime rounds days since 1970 to the microsecond, or to the millisecond if 15 digits cannot tell it from one.
func fineTime(days float64) time.Time {
	t := time.UnixMicro(int64(math.Round(days * secondsPerDay * 1e6)))
	if rounded := t.Round(time.Millisecond); rounded.Sub(t).Abs() <= 10*time.Microsecond {
		return rounded
	}
	return t
}
