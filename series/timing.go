package series

import (
	"fmt"
	"math"
	"time"

	"github.com/nsde/nsde/data"
)

// Timing is what a model of a time series knows of time, in the data's unit.
type Timing struct {
	Clock data.Clock `json:"clock"`
	Dated bool       `json:"dated"`
	// Gap is the median time between observations, and Span their sum. Nine in ten are at most LongGap.
	Gap     float64 `json:"gap"`
	LongGap float64 `json:"long_gap,omitempty"`
	Span    float64 `json:"span"`
	// First and Last are the earliest and the latest time of training.
	First float64 `json:"first,omitempty"`
	Last  float64 `json:"last,omitempty"`
	// Relaxation is about how long the fastest coordinate takes to forget its start.
	Relaxation float64 `json:"relaxation"`
	// MaxStep is the longest solver step that the model takes.
	MaxStep float64 `json:"max_step"`
	// Walk is the covariance of a random walk's standardised increments, per unit of time.
	Walk []float64 `json:"walk"`
}

// Unit names the unit of the data's time.
func (t *Timing) Unit() string {
	switch {
	case t.Dated:
		return "days"
	case t.Clock.Time == "":
		return "units of dt"
	}
	return fmt.Sprintf("units of %q", t.Clock.Time)
}

// Unit names the unit of the model's rates.
func (m *Model) Unit() string {
	if m.parts.Weekdays {
		return "days from Monday to Friday"
	}
	return m.Timing.Unit()
}

const (
	week        = 7
	workingWeek = 5
	year        = 365.25
)

// sinceMonday is the whole weeks since a Monday, and the days since the last one. Time 0 is a Thursday.
func sinceMonday(days float64) (weeks, rest float64) {
	const mondayToThursday = 3
	weeks = math.Floor((days + mondayToThursday) / week)
	return weeks, days + mondayToThursday - week*weeks
}

func onWeekend(days float64) bool {
	_, rest := sinceMonday(days)
	return rest >= workingWeek
}

// elapsed is the time between two of the data's, by the model's clock.
func (m *Model) elapsed(from, to float64, dated bool) float64 {
	if !m.parts.Weekdays || !dated {
		return to - from
	}
	weeksFrom, restFrom := sinceMonday(from)
	weeksTo, restTo := sinceMonday(to)
	return workingWeek*(weeksTo-weeksFrom) + min(restTo, workingWeek) - min(restFrom, workingWeek)
}

// months is how many calendar months the usual gap is, or 0 if it is no whole number of them.
func (t *Timing) months() int {
	const month, tolerance = year / 12, 0.08
	count := math.Round(t.Gap / month)
	if !t.Dated || math.Abs(t.Gap/month-count) > tolerance {
		return 0
	}
	return int(count)
}

// monthsLater keeps the day of the month, or the end of the month.
func monthsLater(days float64, months int) float64 {
	const secondsPerDay = 24 * 60 * 60
	whole := math.Floor(days)
	date := time.Unix(int64(whole)*secondsPerDay, 0).UTC()
	first := time.Date(date.Year(), date.Month()+time.Month(months), 1, 0, 0, 0, 0, time.UTC)
	day := first.AddDate(0, 1, -1).Day()
	if date.AddDate(0, 0, 1).Day() != 1 {
		day = min(day, date.Day())
	}
	return float64(first.Unix()/secondsPerDay+int64(day-1)) + days - whole
}
