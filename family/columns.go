package family

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/setting"
)

const (
	maxClasses = 1000
	// MaxInputs bounds the encoded inputs, each of which is a coordinate of a table model's state.
	MaxInputs = 10_000
)

// findColumns finds those that the settings name.
func (d *Draft) findColumns() error {
	s := d.Settings
	for _, role := range []struct {
		names []string
		found *[]*data.Column
	}{
		{slices.Concat(s.Target, s.State), &d.targets}, {s.Covariates, &d.covariates},
		{s.Ignore, &d.ignore}, {s.Category, &d.category}, {s.Log, &d.log},
	} {
		for _, name := range role.names {
			column, err := d.Table.Column(name)
			if err != nil {
				return err
			}
			alsoTarget := role.found == &d.covariates && slices.Contains(d.targets, column)
			if slices.Contains(*role.found, column) || alsoTarget {
				return setting.Refusef("the column %q is named twice", name)
			}
			*role.found = append(*role.found, column)
		}
	}
	return nil
}

// keepLabels takes some columns as labels, even if they read as times.
func (d *Draft) keepLabels(names []string) {
	for _, name := range names {
		if column, err := d.Table.Column(name); err == nil {
			d.category = append(d.category, column)
		}
	}
}

// takesLabels reports whether a column is encoded by its labels, rather than as numbers.
func (d *Draft) takesLabels(column *data.Column) bool {
	return (column.Kind == data.Category || slices.Contains(d.category, column)) && !slices.Contains(d.log, column)
}

func (d *Draft) number(column *data.Column) (data.Feature, error) {
	return data.NumberFeature(d.Table, column, slices.Contains(d.log, column))
}

// EncodeTargets sets the Targets of the draft's Info. They may be classes, if that is allowed.
func (d *Draft) EncodeTargets(allowClasses bool) error { return d.encodeTargets(allowClasses, false) }

// EncodeStates is [Draft.EncodeTargets] for numbers, some of which may be constant if that is allowed.
func (d *Draft) EncodeStates(allowConstants bool) error {
	return d.encodeTargets(false, allowConstants)
}

func (d *Draft) encodeTargets(allowClasses, allowConstants bool) (err error) {
	for _, column := range d.targets {
		var f data.Feature
		if d.takesLabels(column) && allowClasses {
			f = data.CategoryFeature(d.Table, column, maxClasses+1)
		} else if f, err = d.number(column); err != nil {
			return err
		}
		f.Flagged = false
		if problem := d.targetProblem(column, f, allowConstants); problem != "" {
			return fmt.Errorf("%s: the column %q %s", d.Table.Source, column.Name, problem)
		}
		d.Info.Targets = append(d.Info.Targets, f)
	}
	return nil
}

func (d *Draft) targetProblem(column *data.Column, f data.Feature, allowConstants bool) string {
	switch {
	case column.Kind == data.Empty:
		return "has no values"
	case f.Kind == data.Time:
		return "holds dates, which cannot be predicted"
	case f.Constant() && !allowConstants:
		return "is constant, so there is nothing to learn"
	case f.Kind == data.Category && len(d.targets) > 1:
		return "holds classes, and a classifier has only one target"
	case len(f.Levels) > maxClasses:
		return fmt.Sprintf("has more than the limit of %d classes", maxClasses)
	}
	return ""
}

// EncodeCovariates sets the Inputs of the draft's Info to the columns that are named as covariates.
func (d *Draft) EncodeCovariates() error { return d.encodeInputs(d.covariates) }

// EncodeOtherColumns sets the Inputs of the draft's Info to all columns but the targets.
func (d *Draft) EncodeOtherColumns() error { return d.encodeInputs(d.Table.Columns) }

// encodeInputs takes those of the candidates that can teach a model something, and says which it left out.
func (d *Draft) encodeInputs(candidates []*data.Column) error {
	var unused, pooled []string
	for _, column := range candidates {
		if slices.Contains(d.targets, column) || slices.Contains(d.ignore, column) {
			continue
		}
		f, rare, useless, err := d.input(column)
		switch {
		case err != nil:
			return err
		case useless != "":
			unused = append(unused, fmt.Sprintf("%s (%s)", column.Name, useless))
			continue
		case rare > 0:
			pooled = append(pooled, fmt.Sprintf("%s (%d)", column.Name, rare))
		}
		d.Info.Inputs = append(d.Info.Inputs, f)
	}
	if len(unused) > 0 {
		d.Options.Notifyf("not used as inputs: %s", strings.Join(unused, ", "))
	}
	if len(pooled) > 0 {
		const format = "labels that occur only once or twice are not stored, and count as missing: %s"
		d.Options.Notifyf(format, strings.Join(pooled, ", "))
	}
	if width := d.Info.Inputs.Width(); width > MaxInputs {
		return fmt.Errorf("%s: its inputs take %d coordinates, above the limit of %d", d.Table.Source, width, MaxInputs)
	}
	return nil
}

// input encodes a column and counts its rare labels, or says why it is of no use.
func (d *Draft) input(column *data.Column) (f data.Feature, rare int, useless string, err error) {
	asked := slices.Contains(d.category, column) || slices.Contains(d.covariates, column)
	if !asked && slices.Contains([]data.Kind{data.Identifier, data.Text, data.Empty}, column.Kind) {
		return f, 0, string(column.Kind), nil
	}
	if d.takesLabels(column) {
		f, rare = data.InputFeature(d.Table, column)
	} else {
		f, err = d.number(column)
	}
	switch {
	case rare > 0 && len(f.Levels) == 0:
		useless = "no label occurs three times"
	case f.Constant() && (!f.Flagged || column.Kind == data.Empty):
		useless = "constant"
	}
	return f, rare, useless, err
}
