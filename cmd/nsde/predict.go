package main

import (
	"context"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
)

type predictCommand struct {
	modelFlags
	fileFlags
	sampleFlag
	Quantiles []float64 `default:"0.05,0.95" help:"Levels of the quantiles to print."`
	Steps     int       `placeholder:"L" help:"Solver steps. Default: as in training."`
	Horizon   float64   `placeholder:"T" help:"${predict_horizon}"`
	Paths     int       `placeholder:"N" help:"${predict_paths}"`
	Keep      []string  `placeholder:"COL" help:"Input columns to copy to the output."`
}

func (predictCommand) Help() string {
	return "Example:\n\n  nsde predict runs/houses new.csv --quantiles 0.05,0.5,0.95 --keep id > predicted.csv"
}

func (c predictCommand) Run(ctx context.Context, out *console) error {
	if slices.ContainsFunc(c.Quantiles, func(p float64) bool { return !(0 < p && p < 1) }) {
		return setting.Refusef("{quantiles} must lie between 0 and 1")
	}
	if len(slices.Compact(slices.Sorted(slices.Values(c.Quantiles)))) < len(c.Quantiles) {
		return setting.Refusef("{quantiles} names a level twice")
	}
	m, err := c.load(out)
	if err == nil && c.Paths > 0 {
		err = c.find(ctx, m)
	}
	if err != nil {
		return err
	}
	var chosen []uint32
	if c.Paths > 0 {
		if chosen, err = analysis.ChoosePaths(ctx, m, c.Paths); err != nil {
			return err
		}
	}
	rows := out.records(c.header(m)...)
	c.Verbatim, c.EmptyRows = c.Keep, true
	err = c.stream(ctx, m, streamRows, func(t *data.Table) error { return c.write(ctx, rows, m, t, chosen) })
	if err != nil {
		return err
	}
	return rows.finish()
}

func (c predictCommand) header(m *predict.Model) []string {
	names := slices.Clone(c.Keep)
	for _, f := range m.Targets {
		if m.Classes() != nil {
			names = append(names, f.Name+"_class")
			for _, label := range m.Classes() {
				names = append(names, f.Name+"_p_"+label)
			}
			continue
		}
		names = append(names, f.Name+"_mean", f.Name+"_std")
		for _, p := range c.Quantiles {
			names = append(names, f.Name+"_q"+strconv.FormatFloat(p, 'f', -1, 64))
		}
	}
	return names
}

func (c predictCommand) write(
	ctx context.Context, rows *records, m *predict.Model, t *data.Table, chosen []uint32,
) error {
	var kept []*data.Column
	for _, name := range c.Keep {
		column, err := t.Column(name)
		if err != nil {
			return err
		}
		kept = append(kept, column)
	}
	request := predict.Request{Steps: c.Steps, Horizon: c.Horizon}
	predictions, err := m.PredictContext(ctx, t, request)
	var means [][]float64
	if err == nil && chosen != nil {
		means, err = analysis.MeanOver(ctx, m, t, chosen, request)
	}
	if err != nil {
		return err
	}

	numbers := make([][]float64, t.Rows)
	err = m.Options.InBlocks(ctx, "finding quantiles", t.Rows, 1024, func(from, to int) error {
		for row := from; row < to; row++ {
			numbers[row] = predictions[row].Probabilities
			for k, law := range predictions[row].Laws {
				mean, deviation := law.Moments()
				if means != nil {
					mean = means[row][k]
				}
				numbers[row] = append(numbers[row], mean, deviation)
				for _, p := range c.Quantiles {
					numbers[row] = append(numbers[row], law.Quantile(p))
				}
			}
		}
		return nil
	})
	for row := 0; row < t.Rows && err == nil; row++ {
		for _, column := range kept {
			rows.text(column.Written(row))
		}
		if m.Classes() != nil {
			rows.text(m.Classes()[floats.MaxIdx(numbers[row])])
		}
		rows.numbers(numbers[row]...)
		err = rows.endRow()
	}
	return err
}
