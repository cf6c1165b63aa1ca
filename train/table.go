package train

import (
	"fmt"
	"math"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

func (t *task) designTable(table *data.Table, o Options) error {
	s := &t.settings
	named, err := findColumns(table, s)
	if err != nil {
		return err
	}
	info := predict.Info{Missing: s.Missing}
	if table.Rows < minRows {
		return fmt.Errorf("%s has %d row(s), and a fit needs at least %d", table.Source, table.Rows, minRows)
	}
	if info.Targets, err = named.outputs(false); err != nil {
		return err
	}
	if info.Inputs, err = named.inputs(table.Columns, o); err != nil {
		return err
	}
	if len(info.Inputs) == 0 {
		return fmt.Errorf("%s has no column to use as an input", table.Source)
	}
	var skipped int
	if t.rows, skipped, err = info.Labelled(table); err != nil {
		return err
	}
	if skipped > 0 {
		o.Notifyf("%d row(s) without a target are left out", skipped)
	}
	if t.rows.Len() < minRows {
		return fmt.Errorf("%s has %d row(s) with a target, and a fit needs at least %d", table.Source, t.rows.Len(), minRows)
	}
	info.Spec.Classes, info.Spec.Inputs, info.Spec.Outputs = info.Targets[0].Kind == data.Category, info.Inputs.Width(), info.Targets.Width()
	if info.Spec.Classes && s.Loss != "" {
		return predict.Refusef("--loss does not apply to classes, which take the log loss")
	}
	if distinct := countDistinct(t.rows.Targets[0], 13); !info.Spec.Classes && distinct <= 12 {
		o.Notifyf("%q has only %d distinct values and is fitted as a number; to classify, add --category %[1]s", info.Targets[0].Name, distinct)
	}

	if err := t.tableDefaults(&info, o); err != nil {
		return err
	}
	if info.Spec.Classes {
		info.Temperature = 1
	} else {
		info.Calibration = slices.Repeat([]predict.Calibration{predict.Uncalibrated}, len(info.Targets))
	}
	return t.build(info, o)
}

// arrangeTable returns the objective.
func (t *task) arrangeTable(Options) graph.Rollout {
	m, s := t.model, &t.settings
	// With a fixed number of steps, a network learns its grid rather than an equation.
	t.stepChoices = []int{s.Steps}
	if m.Spec.Continuous() {
		t.stepChoices = []int{(3*s.Steps + 3) / 4, s.Steps, 2 * s.Steps}
	}
	targets := slices.Clone(m.Targets)
	targets[0].Shares = nil // a class becomes plain indicators
	t.encode = func(out []float32, row int) []float32 {
		out = append(m.Inputs.Append(out, t.rows.Inputs, row), 0) // the step size is set per update
		return targets.Append(out, t.rows.Targets, row)
	}
	t.plan(t.tableBudget())
	return tableObjective(&m.Spec, s.Loss, s.Paths)
}

func countDistinct(values []float64, limit int) int {
	seen := map[float64]bool{}
	for i := 0; i < len(values) && len(seen) < limit; i++ {
		seen[values[i]] = true
	}
	return len(seen)
}

// ramps cuts each number input at its quantiles.
func ramps(inputs data.Encoder, rows *predict.Rows, bins int) (all []model.Ramp) {
	rows, column := rows.Thin(20_000), 0
	for j, f := range inputs {
		values := slices.DeleteFunc(rows.Inputs[j], math.IsNaN)
		slices.Sort(values)
		var edges []float64
		for bin := 0; bin <= bins && bins > 0 && len(values) > 0 && f.Kind != data.Category; bin++ {
			if edge := f.Standardise(values[bin*(len(values)-1)/bins]); bin == 0 || edge > edges[len(edges)-1]+1e-3 {
				edges = append(edges, edge)
			}
		}
		for i := 1; i < len(edges) && len(edges) > 2; i++ {
			all = append(all, model.Ramp{Column: column, From: edges[i-1], To: edges[i]})
		}
		column += f.Width()
	}
	return all
}
