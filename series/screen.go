package series

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/setting"
)

// screening takes out of a record the cells that no model should explain, and names them.
type screening struct {
	*record
	// gap is the usual one.
	gap   float64
	notes []string
	// repeated lists the rows that lost a cell for repeating a time.
	repeated []int
	// replicated is set if so many readings share a time that they must be measurements of one state.
	replicated bool
}

// readings are the values of one column, on the scale of its moves.
type readings struct {
	*screening
	name   string
	column int
	rows   []int
	values []float64
	// period is that of an angle, or 0.
	period float64
}

// screen applies some tests to each column of a record.
func screen(
	r *record, states data.Encoder, s *stored, tests ...func(readings) error,
) (*screening, error) {
	own := make(data.Codes, len(r.states))
	for k := range own {
		own[k] = slices.Clone(r.states[k])
	}
	result := &screening{record: r.withStates(own), gap: s.Timing.Gap}
	for k, f := range states {
		for _, test := range tests {
			c := readings{screening: result, name: f.Name, column: k}
			if a := s.Measuring.angleAt(k); a != nil {
				c.period = a.Period
			}
			for row, v := range own[k] {
				if f.Log {
					v = math.Log(v)
				}
				if !math.IsNaN(v) {
					c.rows = append(c.rows, row)
					c.values = append(c.values, v)
				}
			}
			if err := test(c); err != nil {
				return nil, err
			}
		}
	}
	return result, nil
}

// follows reports whether a reading has one before it in its series.
func (c readings) follows(i int) bool {
	return i > 0 && i < len(c.rows) && c.series[c.rows[i]] == c.series[c.rows[i-1]]
}

func (c readings) between(i, j int) float64 {
	if c.period > 0 {
		return math.Remainder(c.values[j]-c.values[i], c.period)
	}
	return c.values[j] - c.values[i]
}

func (c readings) wait(i int) float64 { return c.times[c.rows[i]] - c.times[c.rows[i-1]] }

const takenAsMissing = ", and is taken as missing."

// drop takes some readings out, and says why.
func (c readings) drop(dropped []int, why string) {
	if len(dropped) == 0 {
		return
	}
	var rows []int
	for _, i := range dropped {
		rows = append(rows, c.rows[i])
		c.states[c.column][c.rows[i]] = math.NaN()
	}
	c.notes = append(c.notes, fmt.Sprintf("%s: %s %s"+takenAsMissing, c.lines(rows), c.name, why))
}

// lines names the first of some rows.
func (r *record) lines(rows []int) string {
	const named = 5
	var numbers []string
	for _, row := range rows[:min(len(rows), named)] {
		numbers = append(numbers, fmt.Sprint(r.line(row)))
	}
	text := strings.Join(numbers, ", ")
	switch {
	case len(rows) > named:
		return fmt.Sprintf("Lines %s and %d more", text, len(rows)-named)
	case len(rows) > 1:
		return "Lines " + text
	}
	return "Line " + text
}

const (
	// instant is the share of the usual gap within which two readings are at one time.
	instant = 1e-3
	// mostRepeats is the share of repeated times that a change of the clock or a slip can explain.
	mostRepeats = 0.1
)

// repeats lists the readings that have the time of the one before, and counts those that differ from it.
func (c readings) repeats() (all []int, different int) {
	for i := range c.rows {
		if c.follows(i) && c.wait(i) <= instant*c.gap {
			all = append(all, i)
			if c.between(i-1, i) != 0 {
				different++
			}
		}
	}
	return all, different
}

func (c readings) dropRepeats() error {
	all, _ := c.repeats()
	for _, i := range all {
		c.repeated = append(c.repeated, c.rows[i])
	}
	c.drop(all, "repeats the time of an earlier row")
	return nil
}

// judgeRepeats drops a few repeats, and keeps many as replicates.
func (c readings) judgeRepeats() error {
	if _, different := c.repeats(); float64(different) <= mostRepeats*float64(len(c.rows)) {
		return c.dropRepeats()
	}
	c.replicated = true
	return nil
}

// refuseMixture refuses many repeats if they look like several series: each is then closer to the
// reading in its place at the time before than to its neighbour at its own time.
func (c readings) refuseMixture() error {
	all, _ := c.repeats()
	if float64(len(all)) <= mostRepeats*float64(len(c.rows)) {
		return nil
	}
	var across, along, scattered float64
	for at, i := range all {
		place := 1
		for at-place >= 0 && all[at-place] == i-place {
			place++
		}
		size := place + 1
		for at+size-place < len(all) && all[at+size-place] == i+size-place {
			size++
		}
		if c.line(c.rows[i])-c.line(c.rows[i-1]) > 1 {
			scattered++
		}
		if i >= size {
			across += math.Abs(c.between(i-1, i))
			along += math.Abs(c.between(i-size, i))
		}
		if at > 1000 {
			break
		}
	}
	if across <= 1.3*along && scattered < float64(min(len(all), 1000))/2 {
		return nil
	}
	const format = "%s has the same time as line %d, as have many rows; if they belong to different series, name " +
		"the column that says so in {id}, and if they measure one state, say {measurement-noise on}"
	return setting.Errorf(format, c.Place(c.rows[all[0]]), c.line(c.rows[all[0]-1]))
}

// move is the size of that to a reading, per root of the time that it had.
func (c readings) move(i int) float64 {
	return math.Abs(c.between(i-1, i)) / math.Sqrt(max(c.wait(i)/c.gap, 1))
}

// largeMove is the size that one in ten of the moves between two readings exceeds.
func (c readings) largeMove(from, to int) float64 {
	var moves []float64
	for i := max(from, 1); i < min(to, len(c.rows)); i++ {
		if c.follows(i) {
			moves = append(moves, c.move(i))
		}
	}
	if len(moves) == 0 {
		return 0
	}
	slices.Sort(moves)
	return moves[(len(moves)-1)*9/10]
}

// dropSpikes drops a few readings that lie far from both neighbours, and beyond all the others.
func (c readings) dropSpikes() error {
	const far, nearby = 8, 20
	usual := c.largeMove(0, len(c.rows))
	var spikes []int
	low := math.Inf(1)
	high := math.Inf(-1)
	for i, v := range c.values {
		leap := math.Inf(1)
		for _, j := range []int{i, i + 1} {
			if c.follows(j) {
				leap = min(leap, c.move(j))
			}
		}
		if usual > 0 && leap > far*usual && !math.IsInf(leap, 0) && leap > far*c.largeMove(i-nearby, i+nearby) {
			spikes = append(spikes, i)
		} else {
			low = min(low, v)
			high = max(high, v)
		}
	}
	spikes = slices.DeleteFunc(spikes, func(i int) bool {
		margin := 0.0
		if !c.follows(i) || !c.follows(i+1) { // it may be where the series starts, or a jump that lasts
			margin = far * (high - low)
		}
		return low-margin <= c.values[i] && c.values[i] <= high+margin
	})
	if len(spikes) <= max(2, len(c.rows)/500) {
		c.drop(spikes, "is far from its neighbours and from all other values")
	}
	return nil
}

// dropStale drops the stretches in which a value repeats for far longer than repeats around them explain.
// A column that rests at its least or its greatest value has met a limit, and is not stale.
func (c readings) dropStale() error {
	const least, nearby, chance = 8, 50, 1e-4
	low, high := extremes(c.values)
	repeated := func(i int) bool { return c.follows(i) && c.values[i] == c.values[i-1] }
	for first := 0; first < len(c.rows); first++ {
		end := first + 1
		for repeated(end) {
			end++
		}
		length := end - first - 1
		if length >= least && low < c.values[first] && c.values[first] < high {
			same, all := 1.0, 2.0
			for _, side := range []int{first - nearby, end} {
				for i := max(side, 0); i < min(side+nearby, len(c.rows)); i++ {
					all++
					if repeated(i) {
						same++
					}
				}
			}
			if float64(len(c.rows))*math.Pow(same/all, float64(length)) < chance {
				c.dropStretch(first+1, end)
			}
		}
		first = end - 1
	}
	return nil
}

func (c readings) dropStretch(first, end int) {
	for _, row := range c.rows[first:end] {
		c.states[c.column][row] = math.NaN()
	}
	const format = "Lines %d to %d: %s is stale, as it repeats one value %d times" + takenAsMissing
	c.notes = append(c.notes, fmt.Sprintf(format, c.line(c.rows[first]), c.line(c.rows[end-1]), c.name, end-first))
}

// named lists the first notes.
func (s *screening) named() []string {
	const most = 8
	if len(s.notes) <= most {
		return s.notes
	}
	return append(s.notes[:most:most], fmt.Sprintf("There are %d more such places.", len(s.notes)-most))
}

// repeatTests are those for the repeated times of a file that a fitted model is given.
func (m *Model) repeatTests() []func(readings) error {
	if m.Measuring.Replicated {
		return []func(readings) error{readings.judgeRepeats}
	}
	return []func(readings) error{readings.refuseMixture, readings.dropRepeats}
}

// cleaned is a record without its repeats, spikes and stale stretches.
func (m *Model) cleaned(r *record) (*screening, error) {
	return screen(r, m.Targets, &m.stored, append(m.repeatTests(), readings.dropSpikes, readings.dropStale)...)
}
