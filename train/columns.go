package train

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
)

const (
	maxClasses = 1000
	// maxInputs bounds the encoded inputs, each of which is a coordinate of the state.
	maxInputs = 10_000
)

// columns are the columns that the settings name.
type columns struct {
	table                                      *data.Table
	targets, covariates, ignore, category, log []*data.Column
}

func findColumns(t *data.Table, s *Settings) (*columns, error) {
	c := &columns{table: t}
	for _, role := range []struct {
		names []string
		found *[]*data.Column
	}{{slices.Concat(s.Target, s.State), &c.targets}, {s.Covariates, &c.covariates}, {s.Ignore, &c.ignore}, {s.Category, &c.category}, {s.Log, &c.log}} {
		for _, name := range role.names {
			column, err := t.Column(name)
			if err != nil {
				return nil, err
			}
			if slices.Contains(*role.found, column) || role.found == &c.covariates && slices.Contains(c.targets, column) {
				return nil, predict.Refusef("the column %q is named twice", name)
			}
			*role.found = append(*role.found, column)
		}
	}
	return c, nil
}

// takesLabels reports whether a column is encoded by its labels, rather than as numbers.
func (c *columns) takesLabels(column *data.Column) bool {
	return (column.Kind == data.Category || slices.Contains(c.category, column)) && !slices.Contains(c.log, column)
}

func (c *columns) number(column *data.Column) (data.Feature, error) {
	return data.NumberFeature(c.table, column, slices.Contains(c.log, column))
}

// outputs encodes the targets, or the states of a series.
func (c *columns) outputs(series bool) (encoder data.Encoder, err error) {
	for _, column := range c.targets {
		var f data.Feature
		if c.takesLabels(column) && !series {
			f = data.CategoryFeature(c.table, column, maxClasses+1)
		} else {
			f, err = c.number(column)
		}
		f.Flagged = false
		problem := ""
		switch {
		case err != nil:
			return nil, err
		case column.Kind == data.Empty:
			problem = "has no values"
		case f.Kind == data.Time:
			problem = "holds dates, which cannot be predicted"
		case f.Constant():
			problem = "is constant, so there is nothing to learn"
		case f.Kind == data.Category && len(c.targets) > 1:
			problem = "holds classes, and a classifier has only one target"
		case len(f.Levels) > maxClasses:
			problem = fmt.Sprintf("has more than the limit of %d classes", maxClasses)
		}
		if problem != "" {
			return nil, fmt.Errorf("%s: the column %q %s", c.table.Source, column.Name, problem)
		}
		encoder = append(encoder, f)
	}
	return encoder, nil
}

// inputs encodes those of the candidates that can teach a model something, and says which it left out.
func (c *columns) inputs(candidates []*data.Column, o Options) (encoder data.Encoder, err error) {
	var unused, pooled []string
	for _, column := range candidates {
		if slices.Contains(c.targets, column) || slices.Contains(c.ignore, column) {
			continue
		}
		asked := slices.Contains(c.category, column) || slices.Contains(c.covariates, column)
		if !asked && slices.Contains([]data.Kind{data.Identifier, data.Text, data.Empty}, column.Kind) {
			unused = append(unused, fmt.Sprintf("%s (%s)", column.Name, column.Kind))
			continue
		}
		var f data.Feature
		var rare int
		if c.takesLabels(column) {
			f, rare = data.InputFeature(c.table, column)
		} else {
			f, err = c.number(column)
		}
		if rare > 0 && len(f.Levels) > 0 {
			pooled = append(pooled, fmt.Sprintf("%s (%d)", column.Name, rare))
		}
		switch {
		case err != nil:
			return nil, err
		case rare > 0 && len(f.Levels) == 0:
			unused = append(unused, column.Name+" (no label occurs three times)")
		case f.Constant() && (!f.Flagged || column.Kind == data.Empty):
			unused = append(unused, column.Name+" (constant)")
		default:
			encoder = append(encoder, f)
		}
	}
	if len(unused) > 0 {
		o.Notifyf("not used as inputs: %s", strings.Join(unused, ", "))
	}
	if len(pooled) > 0 {
		o.Notifyf("labels that occur only once or twice are not stored, and count as missing: %s", strings.Join(pooled, ", "))
	}
	if encoder.Width() > maxInputs {
		return nil, fmt.Errorf("%s: its inputs take %d coordinates, above the limit of %d", c.table.Source, encoder.Width(), maxInputs)
	}
	return encoder, nil
}
