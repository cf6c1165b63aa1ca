package train

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

func (t *task) prepareTable(table *data.Table, o Options) error {
	s := &t.settings
	named, err := findColumns(table, s)
	if err != nil {
		return err
	}
	var info predict.Info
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
	if err := t.build(info, o, func(m *predict.Model) graph.Rollout { return tableObjective(&m.Spec, s.Loss, s.Paths) }); err != nil {
		return err
	}
	t.encodeTable()
	t.holdOutAtRandom()
	t.plan(t.tableBudget())
	t.model.Sample, t.scored = &predict.Sample{HeldOut: t.heldOutRows(sampleRows)}, t.heldOutRows(scoredRows)
	return nil
}

func countDistinct(values []float64, limit int) int {
	seen := map[float64]bool{}
	for i := 0; i < len(values) && len(seen) < limit; i++ {
		seen[values[i]] = true
	}
	return len(seen)
}

func (t *task) encodeTable() {
	m := t.model
	t.encoded = make([]float32, 0, t.rows.Len()*t.objective.Rollout.Inputs)
	targets := slices.Clone(m.Targets)
	targets[0].Shares = nil // a class becomes plain indicators
	for row := range t.rows.Len() {
		t.encoded = append(m.Inputs.Append(t.encoded, t.rows.Inputs, row), 0) // the step size is set per update
		t.encoded = targets.Append(t.encoded, t.rows.Targets, row)
	}
}

// holdOutAtRandom gives each fold a tenth of the rows, up to what a check needs.
func (t *task) holdOutAtRandom() {
	order := rand.New(rand.NewPCG(t.key(splitStream), 0)).Perm(t.rows.Len())
	size := min(max(2, len(order)/10), 4000)
	t.heldOut = make([][]int32, predict.Folds(t.settings.Members))
	for i := range size * len(t.heldOut) {
		t.heldOut[i/size] = append(t.heldOut[i/size], int32(order[i%len(order)]))
	}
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
