package data

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// largestNumber keeps sums of squares finite.
const largestNumber = 1e150

// mark is what a number's spelling tells of the file's decimal mark.
type mark uint8

const (
	noMark mark = iota
	surePoint
	sureComma
	// maybePoint and maybeComma are spellings such as 1.234 and 1,234. They are read
	// as decimals, and multiplied by 1000 if the mark turns out to be the other one.
	maybePoint
	maybeComma
	marks
)

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isNumber(cell string) bool {
	_, _, ok := parseNumber(cell)
	return ok
}

// parseNumber reads a number as programs, spreadsheets and people write it.
func parseNumber(cell string) (value float64, m mark, ok bool) {
	if value, m, ok = parsePlain(cell); ok {
		return value, m, ok
	}
	return parseDecorated(cell)
}

// parseDecorated reads a number with a currency, groups of digits, a multiplier or the like.
func parseDecorated(cell string) (value float64, m mark, ok bool) {
	if len(cell) > 40 || !strings.ContainsFunc(cell, unicode.IsDigit) {
		return 0, noMark, false
	}
	parts := decorated.FindStringSubmatch(width.Narrow.String(cell))
	if parts == nil {
		return 0, noMark, false
	}
	digits, m := ungroup(parts[3])
	value, plainMark, ok := parsePlain(digits)
	if m == noMark {
		m = plainMark
	}
	if parts[4] != "" {
		value *= map[string]float64{"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}[parts[4]]
	}
	if strings.ContainsAny(parts[1]+parts[2]+parts[5], "-−–(") {
		value = -value
	}
	return value, m, ok && (parts[1] == "(") == (parts[5] == ")")
}

var (
	// Its groups are a sign before and after the currency, the digits, a multiplier, and a closing sign.
	decorated = regexp.MustCompile(`^([-+−–(]?)\pZ?(?:\p{Sc}|[A-Z]{1,2}\$)?\pZ?([-−]?)` +
		`([\d.,](?:[\d.,'’\pZ]*\d)?\.?(?:[eE][-+]?\d+)?)([kKMB]?)\pZ?[%\p{Sc}]?([-)]?)[*#]?$`)
	// Groups of three, or of two in the Indian style, then perhaps decimals.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}(?:([.,'’\pZ])\d{2})*(?:([.,'’\pZ])\d{3})+?(?:([.,])\d*)?$`)
)

// ungroup removes thousands separators.
func ungroup(digits string) (string, mark) {
	parts := grouped.FindStringSubmatch(digits)
	if parts == nil || parts[1] != "" && (parts[1] != "," || parts[2] != ",") {
		return digits, noMark
	}
	separator, decimal := parts[2], parts[3]
	last := digits[strings.LastIndex(digits, separator)+len(separator):]
	mayBeDecimal := decimal == "" && strings.Count(digits, separator) == 1 && strings.Contains(".,", separator)
	switch {
	case separator == decimal && len(last) != 3, mayBeDecimal:
		return digits, noMark
	case separator == "." || decimal == "," && separator != ",":
		return strings.ReplaceAll(digits, separator, ""), sureComma
	case separator == "," || decimal == ".":
		return strings.ReplaceAll(digits, separator, ""), surePoint
	}
	return strings.ReplaceAll(digits, separator, ""), noMark
}

// parsePlain reads digits with at most one decimal mark, a sign and an exponent.
func parsePlain(cell string) (value float64, m mark, ok bool) {
	start := 0
	if cell != "" && (cell[0] == '-' || cell[0] == '+') {
		start = 1
	}
	at := start
	for at < len(cell) && isDigit(cell[at]) {
		at++
	}
	switch {
	case at < len(cell) && cell[at] == '.':
		m = surePoint
	case at < len(cell) && cell[at] == ',':
		m, cell = sureComma, cell[:at]+"."+cell[at+1:]
	case at == start:
		return 0, noMark, false
	}
	value, err := strconv.ParseFloat(cell, 64)
	if err != nil || math.IsInf(value, 0) || strings.ContainsAny(cell[at:min(at+1, len(cell))], "xX_") {
		return 0, noMark, false
	}
	groupSized := len(cell) == at+4 && at > start && at-start <= 3
	if m != noMark && groupSized && cell[start] != '0' && isDigit(cell[at+1]) && isDigit(cell[at+2]) {
		m += maybePoint - surePoint
	}
	return value, m, true
}
