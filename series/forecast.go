package series

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/setting"
)

// Horizon says for which times to forecast, in the data's unit. The zero value asks for those of the
// rows after a series' last observation, or if it has none, for ten usual gaps.
type Horizon struct {
	// Length is how far to look, and Every the time between forecasts: by default the usual gap, or calendar months.
	Length, Every float64
	// Hold keeps each covariate at its last value, where its future is not given.
	Hold bool
}

// Estimate is the law of each state at one time.
type Estimate struct {
	// Row is one of the table's: the row itself in smoothing, and in a forecast the last observation of its series.
	Row int
	// Time is in days since 1970 if the data have dates. It is NaN, and there are no Laws, for a row without one.
	Time float64
	Laws []law.Law
}

// maxEstimates bounds those of one call, counted for each state.
const maxEstimates = 2_000_000

// cleanRecord is that of a table, without the cells that a fit would leave out. It also returns the
// table's row for each of its own.
func (m *Model) cleanRecord(t *data.Table) (*course, []int, error) {
	rows, line, err := m.timedRows(t)
	if err != nil {
		return nil, nil, err
	}
	if len(line.Rows) == 0 {
		return nil, nil, fmt.Errorf("%s has no row with a time", t.Source)
	}
	screened, err := m.cleaned(newRecord(rows.Select(line.Rows), true))
	if err != nil {
		return nil, nil, err
	}
	for _, note := range screened.named() {
		m.Options.Notifyf("%s: %s", t.Source, note)
	}
	return m.courseOf(screened.record), line.Rows, nil
}

// Forecast gives the law of future measurements, from the last observation of each series in a table.
func (m *Model) Forecast(ctx context.Context, t *data.Table, h Horizon) ([]Estimate, error) {
	if !(h.Length >= 0 && h.Every >= 0) || math.IsInf(h.Length+h.Every, 0) {
		return nil, setting.Refusef("{horizon} and {every} must be above 0")
	}
	c, tableRows, err := m.cleanRecord(t)
	if err != nil {
		return nil, err
	}
	m.noteShort(h.Length)
	var all []Estimate
	outlooks := map[int][]outlook{}
	known := c.future(h.Hold)
	for _, w := range c.wholeSeries() {
		origin := c.lastSeen(w.end - 1)
		if !c.isSeen(origin) {
			m.TellOnce("unseen series", "%s: the series that starts here has no observation, and gets no forecast",
				c.Place(w.first))
			continue
		}
		times, err := c.timesAfter(origin, w.end, h, maxEstimates/len(m.Targets)-len(all))
		if err = cmp.Or(err, known.check(origin, slices.Max(append(times, math.Inf(-1))))); err != nil {
			return nil, err
		}
		first := len(all)
		for _, time := range times {
			all = append(all, Estimate{Row: tableRows[origin], Time: time})
		}
		done := func(stop int, laws []law.Law) { all[first+stop].Laws = laws }
		outlooks[origin] = []outlook{{origin: origin, times: times, done: done}}
	}
	if all == nil {
		return nil, fmt.Errorf("%s has no observation to forecast from", t.Source)
	}
	paths := manyPaths
	if few := 5000; len(all)*m.measured > few {
		paths = usualPaths
	}
	return all, c.look(ctx, c.wholeSeries(), paths, func(row int) []outlook { return outlooks[row] }, nil)
}

// noteShort tells a user who may have counted a horizon in rows.
func (m *Model) noteShort(horizon float64) {
	if m.Timing.Dated && horizon > 0 && horizon < m.Timing.Gap/2 {
		m.TellOnce("short", "{horizon} counts in days, and the rows are about %.4g days apart", m.Timing.Gap)
	}
}

// timesAfter lists at most so many to forecast, after a row of a series that goes on until end.
func (c *course) timesAfter(origin, end int, h Horizon, most int) (times []float64, err error) {
	const usualGaps = 10
	now := c.times[origin]
	if end > origin+1 && h.Length == 0 {
		if h.Every == 0 {
			return c.times[origin+1 : end : end], nil
		}
		h.Length = c.times[end-1] - now
	}
	every := cmp.Or(h.Every, c.Timing.Gap)
	if h.Length/every > float64(most) {
		return nil, setting.Refusef("the forecast would have more than the limit of %d values; raise {every}",
			maxEstimates)
	}
	byCalendar := h.Every == 0
	at := func(i int) float64 { return now + float64(i)*every }
	tolerance := instant * every
	if months := c.Timing.months(); months > 0 && byCalendar {
		const differentDays = 3
		at = func(i int) float64 { return monthsLater(now, i*months) }
		tolerance = differentDays
	} else if !c.parts.Weekdays || !byCalendar {
		byCalendar = false
	}
	for i := 1; h.Length == 0 && len(times) < usualGaps || h.Length > 0 && at(i) <= now+h.Length+tolerance; i++ {
		if !byCalendar || !c.parts.Weekdays || !onWeekend(at(i)) {
			times = append(times, at(i))
		}
	}
	if times == nil || !byCalendar && times[len(times)-1] < now+h.Length-tolerance {
		times = append(times, now+h.Length)
	}
	return times, nil
}

// Fan forecasts the later rows of the longest stretch of some transitions from its earlier ones. It
// returns the times since the last of those, the states, and the laws of the later rows.
func (m *Model) Fan(
	ctx context.Context, t Transitions,
) (times []float64, states data.Codes, ahead [][]law.Law, err error) {
	const mostPast, mostAhead = 40, 100
	c := m.courseOf(recordOf(t))
	w := slices.MaxFunc(c.wholeSeries(), func(a, b window) int { return a.length() - b.length() })
	origin := w.first + min(w.length()/3, mostPast)
	w.end = min(w.end, origin+1+mostAhead)
	for _, time := range c.times[w.first:w.end] {
		times = append(times, time-c.times[origin])
	}
	for _, column := range c.states {
		states = append(states, column[w.first:w.end])
	}
	ahead = make([][]law.Law, w.end-origin-1)
	outlooks := map[int][]outlook{
		origin: {{origin: origin, times: c.times[origin+1 : w.end], done: func(stop int, laws []law.Law) {
			ahead[stop] = laws
		}}},
	}
	return times, states, ahead, c.look(ctx, []window{w}, usualPaths, func(row int) []outlook {
		return outlooks[row]
	}, nil)
}
