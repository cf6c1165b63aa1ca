package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

// designer works out all that does not depend on the model's parts.
type designer struct {
	*family.Draft
	stored
}

func (timeSeries) Design(draft *family.Draft) (family.Model, *family.Rows, error) {
	d := &designer{Draft: draft}
	s := &d.Settings
	d.Timing.Clock = data.Clock{Time: s.Time, Step: s.Dt, ID: s.ID, Ignore: s.Ignore}
	rows, err := d.findRows()
	if err != nil {
		return nil, nil, err
	}
	r, err := d.clean(recordOf(TransitionsOf(rows)))
	if err != nil {
		return nil, nil, err
	}
	if err := d.measure(r); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", d.Table.Source, err)
	}
	if err := d.resolve(rows.Len()); err != nil {
		return nil, nil, err
	}
	const format = "%d transitions in %d series; time is in %s; the median gap is %.4g"
	d.Options.Notifyf(format, rows.Len(), len(r.wholeSeries()), d.Timing.Unit(), d.Timing.Gap)
	if rows.Skipped > 0 {
		d.Options.Notifyf("%d row(s) without a time, an id or a value are passed over", rows.Skipped)
	}
	m, err := build(d.NewCore(), d.stored)
	if err != nil {
		return nil, nil, err
	}
	return m, rows, d.DrawWeights(m.Core)
}

// findRows encodes the columns, and finds the transitions to train on.
func (d *designer) findRows() (*family.Rows, error) {
	if err := checkOrder(d.Timing.Clock, d.Table, d.Settings); err != nil {
		return nil, err
	}
	if err := d.EncodeStates(len(d.Settings.State) > manyColumns); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.EncodeCovariates(), d.encodeImpulses()); err != nil {
		return nil, err
	}
	all, line, err := timedRows(d.NewCore(), &d.stored, d.Table)
	if err != nil {
		return nil, err
	}
	d.Timing.Dated = line.Dated
	if d.Settings.Weekdays == family.On && !line.Dated {
		return nil, setting.Refusef("{weekdays on} needs a {time} of dates")
	}
	return transitionsIn(all, telling(all, line.Rows))
}

// encodeImpulses takes them out of the covariates.
func (d *designer) encodeImpulses() error {
	for _, name := range d.Settings.Impulse {
		column, err := d.Table.Column(name)
		if err != nil {
			return err
		}
		same := func(f data.Feature) bool { return f.Name == column.Name }
		if slices.ContainsFunc(slices.Concat(d.Info.Targets, d.Measuring.Impulses), same) {
			return setting.Refusef("the column %q is named twice", name)
		}
		amounts, err := d.Table.Numbers(column)
		if err != nil {
			return err
		}
		low, high := extremes(amounts)
		if low == 0 && high == 0 {
			return setting.Errorf("%s: the column %q of {impulse} has no amount but 0", d.Table.Source, column.Name)
		}
		d.Measuring.Impulses = append(d.Measuring.Impulses, data.Feature{
			Name:  column.Name,
			Kind:  data.Number,
			Scale: max(-low, high),
		})
		d.Info.Inputs = slices.DeleteFunc(d.Info.Inputs, same)
	}
	return nil
}

// clean finds the usual gaps and the angles, screens the record, and standardises the states by what is left.
func (d *designer) clean(r *record) (*record, error) {
	if err := cmp.Or(d.findGaps(r), d.findAngles(r)); err != nil {
		return nil, err
	}
	var tests []func(readings) error
	if d.Settings.MeasurementNoise != family.On {
		tests = append(tests, readings.refuseMixture)
	}
	tests = append(tests, readings.judgeRepeats, readings.dropSpikes, readings.dropStale)
	screened, err := screen(r, d.Info.Targets, &d.stored, tests...)
	if err != nil {
		return nil, err
	}
	d.Measuring.Replicated = screened.replicated
	if screened.replicated && d.Settings.MeasurementNoise == family.Off {
		return nil, setting.Refusef("many rows of %s share a time, which {measurement-noise off} rules out",
			r.rows.Source())
	}
	d.nameRepeats(screened)
	r = screened.record
	moves := 0
	for _, w := range r.wholeSeries() {
		moves += max(0, r.countSeen(w.first, w.end)-1)
	}
	if moves < family.MinRows {
		const format = "%s: the series that starts here is too short: the file has %d transition(s), " +
			"and a fit needs at least %d"
		return nil, fmt.Errorf(format, r.Place(0), moves, family.MinRows)
	}
	for k := range d.Info.Targets {
		d.standardise(k, r)
	}
	return r, nil
}

// nameRepeats tells the user their times, which the run does not store.
func (d *designer) nameRepeats(s *screening) {
	const named = 3
	rows := slices.Compact(slices.Sorted(slices.Values(s.repeated)))
	var places []string
	for _, row := range rows[:min(len(rows), named)] {
		time := fmt.Sprint(s.times[row])
		if d.Timing.Dated {
			time = data.FormatDays(s.times[row])
		}
		places = append(places, fmt.Sprintf("line %d (%s)", s.line(row), time))
	}
	if places != nil {
		const format = "%s: %d row(s) repeat the time of an earlier one, and are passed over: %s"
		d.Options.Notifyf(format, d.Table.Source, len(rows), strings.Join(places, ", "))
	}
}

func (r *record) countSeen(first, end int) (count int) {
	for row := first; row < end; row++ {
		if r.isSeen(row) {
			count++
		}
	}
	return count
}

func (d *designer) findGaps(r *record) error {
	var gaps []float64
	last := math.NaN()
	for row, time := range r.times {
		if r.begins(row) {
			last = math.NaN()
		}
		if r.isSeen(row) {
			if time > last {
				gaps = append(gaps, time-last)
			}
			last = time
		}
	}
	if len(gaps) == 0 {
		return fmt.Errorf("%s: no series has observations at two different times", r.rows.Source())
	}
	slices.Sort(gaps)
	t := &d.Timing
	t.LongGap = gaps[len(gaps)*9/10]
	gaps = slices.DeleteFunc(gaps, func(gap float64) bool { return gap < instant*instant*t.LongGap })
	t.Gap = gaps[len(gaps)/2]
	t.Span = floats.Sum(gaps)
	t.First, t.Last = extremes(r.times)
	even := t.LongGap < slack*t.Gap
	if hasPeriods(d.Settings) && even && slices.Min(d.Settings.Period) < 2*t.Gap/slack {
		const format = "a {period} of %g is too short to be seen in rows that are %.4g %s apart; " +
			"it counts in the same unit"
		return setting.Refusef(format, slices.Min(d.Settings.Period), t.Gap, t.Unit())
	}
	return nil
}

func (d *designer) findAngles(r *record) error {
	s := d.Settings
	var named []string
	for i := 0; i < len(s.Angle) && hasAngles(s); i++ {
		column, err := d.Table.Column(s.Angle[i])
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(d.Info.Targets, func(f data.Feature) bool { return f.Name == column.Name && !f.Log }) {
			return setting.Refusef("{angle} names %q, which must be in {state} and not in {log}", column.Name)
		}
		named = append(named, column.Name)
	}
	looks := len(s.Angle) == 0 && !positive(s.Components) && len(s.State) <= maxStates &&
		!hasFixedForm(s, d.Options.Custom)
	for k, f := range d.Info.Targets {
		a := angleOf(k, f, r.states[k])
		if slices.Contains(named, f.Name) || looks && !f.Log && a.wraps(r, r.states[k]) {
			d.Measuring.Angles = append(d.Measuring.Angles, a)
		}
	}
	return nil
}

// standardise gives a state the mean and the scale of its values in a record.
func (d *designer) standardise(k int, r *record) {
	f := &d.Info.Targets[k]
	values := slices.DeleteFunc(slices.Clone(r.states[k]), math.IsNaN)
	for i := 0; i < len(values) && f.Log; i++ {
		values[i] = math.Log(values[i])
	}
	f.Mean, f.Scale = stat.PopMeanStdDev(values, nil)
	if low, high := extremes(values); low == high { // only a read-out can take such a column
		const sliver = 1e-9
		f.Mean = low
		f.Scale = sliver * max(1, math.Abs(low))
	}
	if a := d.Measuring.angleAt(k); a != nil {
		*a = angleOf(k, *f, values)
	}
}

// resolve settles the settings that are left open, and the architecture with them.
func (d *designer) resolve(transitions int) error {
	s := &d.Settings
	a := &d.Architecture
	if len(a.Scales.Middle) > 1 {
		s.Noise = cmp.Or(s.Noise, model.Full)
	}
	s.Noise = cmp.Or(s.Noise, model.Diagonal)
	s.Activation = model.Tanh
	s.Members = cmp.Or(s.Members, 1)
	s.Rate = cmp.Or(s.Rate, 0.02)
	s.Decay = cmp.Or(s.Decay, new(min(max(2000/float64(transitions), 0.1), 3)))
	a.Diffusion = model.MLP{Width: 16, Depth: 1, Activation: model.Tanh, Decay: 0.1}
	a.Parts = &Parts{Network: hasNetwork(*s, d.Options.Custom, len(a.Scales.NoiseScale))}
	d.Choice = new(choice)

	count := func(spec model.Spec) (int, error) {
		other := d.stored
		other.Architecture.Spec = spec
		core := &family.Core{Info: d.Info}
		if _, err := build(core, other); err != nil {
			return 0, err
		}
		return core.Parameters(), nil
	}
	defaults := family.Defaults{Width: 32, Steps: 1, Paths: 1, Stochastic: isStochastic(s.Kind()), Count: count}
	if s.Kind() == model.ODE {
		defaults.Steps = 4
	}
	if err := d.Resolve(&a.Spec, defaults); err != nil {
		return err
	}
	a.Drift.Sharpness = 2
	s.Paths = 1 // the filter draws none
	d.Timing.MaxStep = slack * d.Timing.LongGap / float64(s.Steps)
	return nil
}

// slack lets gaps that are a little longer than most take as many steps.
const slack = 1.15
