package data

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nsde/nsde/setting"
)

// timeColumns finds the column of times or, failing that, those that the name lists.
func (c Clock) timeColumns(t *Table) ([]*Column, error) {
	whole, err := t.Column(c.Time)
	if err == nil || !strings.Contains(c.Time, ",") {
		return []*Column{whole}, err
	}
	var columns []*Column
	for name := range strings.SplitSeq(c.Time, ",") {
		column, err := t.Column(name)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// timesOf reads one column of times, or joins several.
func (t *Table) timesOf(columns []*Column) (times []float64, dated bool, err error) {
	if times, err = t.Numbers(columns[0]); err != nil {
		return nil, false, err
	}
	dated = columns[0].Kind == Time
	if !dated {
		times, dated = compactDates(times)
	}
	if len(columns) == 1 {
		return times, dated, nil
	}
	times, err = t.joinTimes(columns, times, dated)
	return times, true, err
}

// compactDates reads a column of numbers such as 20240131.
func compactDates(values []float64) ([]float64, bool) {
	times := slices.Clone(values)
	for row, v := range values {
		if math.IsNaN(v) {
			continue
		}
		t, err := time.Parse("20060102", numberLabel(v))
		if err != nil || t.Year() < 1600 || t.Year() > 2300 {
			return values, false
		}
		times[row] = days(t)
	}
	return times, true
}

// timePart is what one of several columns of a time holds.
type timePart struct {
	name            string
	least, greatest float64
	// perDay is 0 for the parts of a date.
	perDay float64
}

const (
	yearPart = iota
	monthPart
	dayPart
	hourPart
)

var timeParts = []timePart{
	{"a year", 0, 9999, 0}, {"a month", 1, 12, 0}, {"a day", 1, 31, 0},
	{"an hour", 0, 24, 24}, {"a minute", 0, 60, 24 * 60}, {"a second", 0, 61, secondsPerDay},
}

const partsOrder = "{time} takes the year, month, day, hour, minute and second in that order, " +
	"or a date and a clock time"

// joinTimes adds further columns to the first, which holds dates or else years.
func (t *Table) joinTimes(columns []*Column, first []float64, dated bool) (times []float64, err error) {
	times = slices.Clone(first)
	columns = slices.Clone(columns)
	if dated {
		columns = columns[1:]
	} else {
		count := min(len(columns), hourPart)
		if times, err = t.calendarDays(columns[:count]); err != nil {
			return nil, err
		}
		columns = columns[count:]
	}
	for i, column := range columns {
		if hourPart+i >= len(timeParts) {
			return nil, setting.Errorf("%s: the column %q is one too many; "+partsOrder, t.Source, column.Name)
		}
		part := timeParts[hourPart+i]
		if column.Kind == Time {
			part = timePart{"a clock time", 0, 1, 1}
		}
		values, err := t.partValues(column, part)
		if err != nil {
			return nil, err
		}
		for row, v := range values {
			times[row] += v / part.perDay
		}
	}
	for row, v := range times { // the same bits as that time has in a single column
		if !math.IsNaN(v) {
			times[row] = days(fineTime(v))
		}
	}
	return times, nil
}

// calendarDays joins years, months and perhaps days.
func (t *Table) calendarDays(columns []*Column) (times []float64, err error) {
	parts := Codes{yearPart: nil, monthPart: nil, dayPart: slices.Repeat([]float64{1}, t.Rows)}
	for i, column := range columns {
		if parts[i], err = t.partValues(column, timeParts[i]); err != nil {
			return nil, err
		}
		if named := partNamed(column.Name); named >= 0 && named != i || otherPart.MatchString(fold(column.Name)) {
			return nil, setting.Errorf("%s: the column %q does not seem to hold %s; "+partsOrder, t.Source,
				column.Name, timeParts[i].name)
		}
	}
	times = slices.Repeat([]float64{math.NaN()}, t.Rows)
	for row := range times {
		if !parts.Complete(row) {
			continue
		}
		year := int(parts[yearPart][row])
		month := time.Month(parts[monthPart][row])
		day := int(parts[dayPart][row])
		if year < 100 {
			year = firstShortYear + (year+2000-firstShortYear)%100
		}
		date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		if date.Day() != day {
			return nil, t.cellError(row, columns[dayPart], "%v %d has no day %d", month, year, day)
		}
		times[row] = days(date)
	}
	return times, nil
}

var otherPart = regexp.MustCompile(`^(q|qtr|quarter|w|wk|week|doy|yday|day ?of ?year|semester|season)$`)

// partNamed is the part of a date that a column's name spells out, or −1.
func partNamed(name string) int {
	return slices.IndexFunc(partNames[:hourPart], func(names []string) bool { return names[0] == fold(name) })
}

func (t *Table) partValues(c *Column, part timePart) ([]float64, error) {
	if part == timeParts[monthPart] && c.Codes != nil {
		return t.monthNumbers(c)
	}
	values, err := t.Numbers(c)
	for row, v := range values {
		isFraction := part.perDay == 0 && v != math.Trunc(v)
		if !math.IsNaN(v) && (v < part.least || v > part.greatest || isFraction) {
			return nil, t.cellError(row, c, "%s is not %s; "+partsOrder, c.Label(row), part.name)
		}
	}
	return values, err
}

func (t *Table) monthNumbers(c *Column) ([]float64, error) {
	months := slices.Repeat([]float64{math.NaN()}, t.Rows)
	for row := range months {
		name := strings.TrimSuffix(fold(c.Label(row)), ".")
		for month := time.January; month <= time.December && len(name) >= 3; month++ {
			if strings.HasPrefix(strings.ToLower(month.String()), name) {
				months[row] = float64(month)
			}
		}
		if name != "" && math.IsNaN(months[row]) {
			return nil, t.cellError(row, c, "%q is not a month; "+partsOrder, shorten(c.Label(row)))
		}
	}
	return months, nil
}

var (
	timeName = regexp.MustCompile(`^(t|time|timestamp|date|datetime|year|yr|month|week|day|hour|frame|step)s?` +
		`( ?[(\[].*)?$`)
	partNames = [][]string{
		{"year", "yr", "yyyy", "YY"}, {"month", "mon", "mo", "MM"}, {"day", "dy", "DD"},
		{"hour", "hr", "hh"}, {"minute", "min", "mn", "mm"},
	}
)

// likelyClocks lists the columns, and the set of columns, that seem to tell the time.
func (t *Table) likelyClocks(except []string) (clocks [][]*Column) {
	columns := slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool {
		return slices.ContainsFunc(except, func(name string) bool { return fold(name) == fold(c.Name) })
	})
	var parts []*Column
	for _, names := range partNames {
		at := slices.IndexFunc(columns, func(c *Column) bool {
			return slices.Contains(names, c.Name) || slices.Contains(names[:len(names)-1], fold(c.Name))
		})
		if at < 0 {
			break
		}
		parts = append(parts, columns[at])
	}
	if len(parts) > 1 {
		clocks = append(clocks, parts)
	}
	for _, c := range columns {
		if c.Kind == Time || timeName.MatchString(fold(c.Name)) && !strings.HasPrefix(c.Name+" ", "T ") {
			clocks = append(clocks, []*Column{c})
		}
	}
	return clocks
}

// Disorder is a column of times that does not rise from row to row.
type Disorder struct {
	// Place names the first row that is too early, and Columns the columns that show it.
	Place, Columns string
}

// FindDisorder looks, for evenly spaced rows, for times that run backwards or are shuffled, and returns
// nil if there are none. It does not look at the named columns, nor at those in [Clock.Ignore].
func (c Clock) FindDisorder(t *Table, except []string) (found *Disorder) {
	if c.Time != "" {
		return nil
	}
	series, err := c.seriesOf(t)
	if err != nil {
		return nil
	}
	for _, columns := range t.likelyClocks(slices.Concat(except, c.Ignore)) {
		times, dated, err := t.timesOf(columns)
		if err != nil {
			continue
		}
		// A clock time or the hour of the day falls now and then, and a column called t may be no time at all.
		isDate := dated && slices.ContainsFunc(times, func(v float64) bool { return math.Abs(v) > 366 })
		tolerated := 0.9
		if isDate {
			tolerated = 1.0 / 3
		}
		row, falls, changes := countFalls(times, series)
		switch {
		case isDate && falls == 0 && changes > 0:
			return nil // a date that only rises settles it
		case float64(falls) > tolerated*float64(max(changes, 3)) && found == nil:
			found = &Disorder{t.Place(row), columns[0].Name}
			for _, column := range columns[1:] {
				found.Columns += "," + column.Name
			}
		}
	}
	return found
}

// countFalls counts the changes of time from row to row within a series, and those that go back. It
// finds the first of these.
func countFalls(times []float64, series []int) (first, falls, changes int) {
	latest := map[int]float64{}
	for row, now := range times {
		if math.IsNaN(now) {
			continue
		}
		before, seen := latest[series[row]]
		latest[series[row]] = now
		if seen && now != before {
			changes++
		}
		if seen && now < before {
			if falls == 0 {
				first = row
			}
			falls++
		}
	}
	return first, falls, changes
}
