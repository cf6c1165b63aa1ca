package data

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
)

const secondsPerDay = 86400

// firstShortYear is the earliest that a year of two digits stands for.
const firstShortYear = 1940

func days(t time.Time) float64 {
	return (float64(t.Unix()) + float64(t.Nanosecond())/1e9) / secondsPerDay
}

func formatTime(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format("2006-01-02 15:04:05.999999999"), " 00:00:00")
}

// FormatDays writes a time, given in days since 1970, to the millisecond.
func FormatDays(days float64) string {
	return formatTime(time.UnixMilli(int64(math.Round(days * secondsPerDay * 1000))))
}

// layout is one spelling of a time. Where day and month could swap, it has both orders.
type layout struct{ dayFirst, monthFirst string }

var layouts = func() (all []layout) {
	dates := []layout{
		{"2/1/2006", "1/2/2006"}, {"2-1-2006", "1-2-2006"}, {"2/1/06", "1/2/06"}, {"2-1-06", "1-2-06"},
		{"2.1.2006", "1.2.2006"}, {"2.1.06", "1.2.06"},
	}
	for _, date := range []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006",
		"2 Jan 2006", "2 January 2006", "2. January 2006", "2-Jan-2006", "2-Jan-06", "2Jan2006",
		"2006-Jan-2", "2006年1月2日",
	} {
		dates = append(dates, layout{date, date})
	}
	for _, clock := range []string{
		"", " 15:04:05", "T15:04:05Z07:00", "T15:04:05", " 15:04", "T15:04", "T15:04Z07:00",
		" 15:04:05Z07:00", "T15:04:05Z0700", " 15:04:05Z07", " 15:04:05 Z0700", " 15:04:05 UTC",
		" 15:04:05 GMT", " 3:04 PM", " 3:04:05 PM",
	} {
		for _, date := range dates {
			if !strings.HasPrefix(clock, "T") || date.dayFirst == "2006-1-2" {
				all = append(all, layout{date.dayFirst + clock, date.monthFirst + clock})
			}
		}
	}
	for _, other := range []string{
		"2006-01", "2006/01", "2006M01", "1/2006", "Jan 2006", "January 2006", "Jan-2006", "Jan-06", "January-06",
		"3:04 PM", "3:04:05 PM", "3:04PM", "3:04:05PM",
		"20060102T150405Z0700", "20060102T150405", "20060102T1504Z0700", "20060102T1504",
	} {
		all = append(all, layout{other, other})
	}
	return all
}()

var (
	weekday = regexp.MustCompile(`^(?i)(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? `)
	ordinal = regexp.MustCompile(`(\d)(ST|ND|RD|TH)\b`)
	quarter = regexp.MustCompile(`^(\d{4})[- ]?Q([1-4])$`)
	week    = regexp.MustCompile(`^(\d{4})-?W(\d\d)(?:-?([1-7]))?$`)
	// elapsed is a duration as spreadsheets, pandas and Python write it: 26:00:00, -1 days +23:00:00 or 1 day, 2:00:00.
	elapsed = regexp.MustCompile(`^(?:(-?\d{1,6}) days?,? \+?|(-))?(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$`)

	dottedDate  = regexp.MustCompile(`^\D*\d\d?\.\d\d?\.\d`)
	slashedDate = regexp.MustCompile(`^\D*\d\d?[/-]\d\d?[/-]\d`)
)

// dateParser tries the layout that worked last first.
type dateParser struct{ last int }

// formatDuration writes a time since midnight, or since a start, with as many hours as it has.
func formatDuration(d time.Duration) string {
	minutes := time.Unix(0, 0).UTC().Add(d.Abs()).Format(":04:05.999999999")
	text := fmt.Sprintf("%02d%s", d.Abs()/time.Hour, minutes)
	if d < 0 {
		return "-" + text
	}
	return text
}

// parseDuration reads a duration as the time that long after the start of 1970, as a clock time alone is.
func parseDuration(cell string) (float64, bool) {
	parts := elapsed.FindStringSubmatch(cell)
	if parts == nil {
		return math.NaN(), false
	}
	clock, err := time.ParseDuration(parts[2] + parts[3] + "h" + parts[4] + "m" + cmp.Or(parts[5], "0") + "s")
	wholeDays, _ := strconv.ParseInt(parts[1], 10, 64)
	return days(time.Unix(wholeDays*secondsPerDay, 0).Add(clock)), err == nil
}

// weekDate rewrites an ISO week as the date of its Monday, or of the day that it names.
func weekDate(cell string) string {
	parts := week.FindStringSubmatch(cell)
	if parts == nil {
		return cell
	}
	year, _ := strconv.Atoi(parts[1])
	number, _ := strconv.Atoi(parts[2])
	day, _ := strconv.Atoi(cmp.Or(parts[3], "1"))
	inFirstWeek := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC)
	sinceMonday := (int(inFirstWeek.Weekday()) + 6) % 7
	date := inFirstWeek.AddDate(0, 0, 7*(number-1)+day-1-sinceMonday)
	if _, found := date.ISOWeek(); found != number {
		return cell
	}
	return formatTime(date)
}

func (l layout) parse(cell string) (dayFirst, monthFirst float64, ok bool) {
	read := func(layout string) float64 {
		t, err := time.Parse(layout, cell)
		if err != nil {
			return math.NaN()
		}
		if t.Year() >= firstShortYear+100 && !strings.Contains(layout, "2006") { // two digits: data lie in the past
			t = t.AddDate(-100, 0, 0)
		}
		if t.Year() == 0 { // a clock time alone
			t = t.AddDate(1970, 0, 0)
		}
		return days(t)
	}
	dayFirst = read(l.dayFirst)
	monthFirst = dayFirst
	if l.monthFirst != l.dayFirst {
		monthFirst = read(l.monthFirst)
	}
	return dayFirst, monthFirst, !math.IsNaN(dayFirst) || !math.IsNaN(monthFirst)
}

// parse reads a time in both orders. An order that does not fit gives NaN.
func (p *dateParser) parse(cell string) (dayFirst, monthFirst float64, ok bool) {
	if dayFirst, monthFirst, ok = layouts[p.last].parse(cell); ok {
		return dayFirst, monthFirst, true
	}
	cell = width.Narrow.String(cell)
	digits := 0
	for i := range len(cell) {
		if isDigit(cell[i]) {
			digits++
		}
	}
	if digits < 2 || len(cell) > 48 || len(cell) < 4 || digits == 2 && !strings.Contains(cell, "-") {
		return dayFirst, monthFirst, false
	}
	if duration, ok := parseDuration(cell); ok {
		return duration, duration, true
	}
	cell = ordinal.ReplaceAllString(strings.ToUpper(weekday.ReplaceAllString(cell, "")), "$1")
	if parts := quarter.FindStringSubmatch(cell); parts != nil {
		cell = parts[1] + "-" + []string{"01", "04", "07", "10"}[parts[2][0]-'1']
	}
	cell = weekDate(cell)
	for i := range layouts {
		at := (p.last + i) % len(layouts)
		if dayFirst, monthFirst, ok = layouts[at].parse(cell); ok {
			p.last = at
			break
		}
	}
	return dayFirst, monthFirst, ok
}

var monthAndNumber = regexp.MustCompile(`^(\pL{3,9})-(\d\d)$`)

// mayBeMonthsAndDays reports whether the numbers in texts such as Jan-24 could well be days, not
// years: they step within a month, or run from the first to the end of one.
func mayBeMonthsAndDays(texts []string) bool {
	var month string
	least := 99
	greatest := 0
	stays := 0
	changes := 0
	for _, text := range texts {
		parts := monthAndNumber.FindStringSubmatch(text)
		if parts == nil && missingNumber(text) {
			continue
		} else if parts == nil {
			return false
		}
		number, _ := strconv.Atoi(parts[2])
		least = min(least, number)
		greatest = max(greatest, number)
		if parts[1] == month {
			stays++
		} else {
			changes++
		}
		month = parts[1]
	}
	return least >= 1 && greatest <= 31 && (stays >= changes || least <= 3 && greatest >= 28)
}

// evenlySpaced reports whether distinct times have about equal gaps, as months do.
func evenlySpaced(times []float64) bool {
	times = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(times), math.IsNaN))))
	least := math.Inf(1)
	most := 0.0
	for i := 1; i < len(times); i++ {
		least = min(least, times[i]-times[i-1])
		most = max(most, times[i]-times[i-1])
	}
	return len(times) > 2 && most < 1.2*least
}
