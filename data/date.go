package data

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

const secondsPerDay = 86400

func days(t time.Time) float64 {
	return (float64(t.Unix()) + float64(t.Nanosecond())/1e9) / secondsPerDay
}

func formatTime(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format("2006-01-02 15:04:05.999999999"), " 00:00:00")
}

// formatDays writes a time, given in days since 1970, to the millisecond.
func formatDays(days float64) string {
	return formatTime(time.UnixMilli(int64(math.Round(days * secondsPerDay * 1000))))
}

// layout is one spelling of a time. Where day and month could swap, it has both orders.
type layout struct{ dayFirst, monthFirst string }

var layouts = func() (all []layout) {
	dates := []layout{
		{"2/1/2006", "1/2/2006"}, {"2-1-2006", "1-2-2006"}, {"2/1/06", "1/2/06"}, {"2-1-06", "1-2-06"},
	}
	for _, date := range []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006",
		"2 Jan 2006", "2 January 2006", "2. January 2006", "2-Jan-2006", "2-Jan-06", "2Jan2006", "2006-Jan-2", "2006年1月2日",
	} {
		dates = append(dates, layout{date, date})
	}
	for _, clock := range []string{"", " 15:04:05", "T15:04:05Z07:00", "T15:04:05", " 15:04", "T15:04", "T15:04Z07:00", " 15:04:05Z07:00",
		"T15:04:05Z0700", " 15:04:05Z07", " 15:04:05 Z0700", " 15:04:05 UTC", " 15:04:05 GMT", " 3:04 PM", " 3:04:05 PM"} {
		for _, date := range dates {
			if !strings.HasPrefix(clock, "T") || date.dayFirst == "2006-1-2" {
				all = append(all, layout{date.dayFirst + clock, date.monthFirst + clock})
			}
		}
	}
	for _, other := range []string{"2006-01", "2006/01", "2006M01", "1/2006", "Jan 2006", "January 2006", "Jan-2006", "15:04:05", "15:04"} {
		all = append(all, layout{other, other})
	}
	return all
}()

var (
	weekday = regexp.MustCompile(`^(?i)(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? `)
	ordinal = regexp.MustCompile(`(\d)(ST|ND|RD|TH)\b`)
	quarter = regexp.MustCompile(`^(\d{4})[- ]?Q([1-4])$`)
)

// dateParser tries the layout that worked last first.
type dateParser struct{ last int }

func (l layout) parse(cell string) (dayFirst, monthFirst float64, ok bool) {
	read := func(layout string) float64 {
		t, err := time.Parse(layout, cell)
		if err != nil {
			return math.NaN()
		}
		if t.Year() >= 2040 && !strings.Contains(layout, "2006") { // two digits: data lie in the past
			t = t.AddDate(-100, 0, 0)
		}
		if t.Year() == 0 { // a clock time alone
			t = t.AddDate(1970, 0, 0)
		}
		return days(t)
	}
	dayFirst = read(l.dayFirst)
	if monthFirst = dayFirst; l.monthFirst != l.dayFirst {
		monthFirst = read(l.monthFirst)
	}
	return dayFirst, monthFirst, !math.IsNaN(dayFirst) || !math.IsNaN(monthFirst)
}

// parse reads a time in both orders. An order that does not fit gives NaN.
func (p *dateParser) parse(cell string) (dayFirst, monthFirst float64, ok bool) {
	if dayFirst, monthFirst, ok = layouts[p.last].parse(cell); ok {
		return dayFirst, monthFirst, true
	}
	digits := 0
	for i := range len(cell) {
		if isDigit(cell[i]) {
			digits++
		}
	}
	if digits < 3 || len(cell) > 48 || len(cell) < 4 {
		return dayFirst, monthFirst, false
	}
	cell = ordinal.ReplaceAllString(strings.ToUpper(weekday.ReplaceAllString(cell, "")), "$1")
	if parts := quarter.FindStringSubmatch(cell); parts != nil {
		cell = parts[1] + "-" + []string{"01", "04", "07", "10"}[parts[2][0]-'1']
	}
	for i := range layouts {
		at := (p.last + i) % len(layouts)
		if dayFirst, monthFirst, ok = layouts[at].parse(cell); ok {
			p.last = at
			break
		}
	}
	return dayFirst, monthFirst, ok
}

// evenlySpaced reports whether distinct times have about equal gaps, as months do.
func evenlySpaced(times []float64) bool {
	times = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(times), math.IsNaN))))
	least, most := math.Inf(1), 0.0
	for i := 1; i < len(times); i++ {
		least, most = min(least, times[i]-times[i-1]), max(most, times[i]-times[i-1])
	}
	return len(times) > 2 && most < 1.2*least
}
