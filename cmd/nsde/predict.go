package main

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
)

type predictCommand struct {
	modelFlags
	fileFlags
	sampleFlag
	quantileFlag
	holdFlag
	Steps   int      `placeholder:"L" help:"Solver steps. Default: as in training."`
	Horizon float64  `placeholder:"T" help:"${predict_horizon}"`
	Paths   int      `placeholder:"N" help:"${predict_paths}"`
	Keep    []string `placeholder:"COL" help:"Input columns to copy to the output."`
}

func (predictCommand) Help() string {
	return "Example:\n\n  nsde predict runs/houses new.csv --quantiles 0.05,0.5,0.95 --keep id > predicted.csv"
}

func (c predictCommand) Run(ctx context.Context, out *console) error {
	if err := c.check(); err != nil {
		return err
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
	partRows := streamRows
	if m.Clock != nil && m.Clock.Time != "" { // a row's past may lie anywhere in the file
		partRows = math.MaxInt
	}
	err = c.stream(ctx, m, partRows, func(t *data.Table) error { return c.write(ctx, rows, m, t, chosen) })
	if err != nil {
		return err
	}
	return rows.finish()
}

func (c predictCommand) header(m *predict.Model) []string {
	names := slices.Clone(c.Keep)
	if m.Classes() == nil {
		return append(names, c.columns(m.Targets)...)
	}
	target := m.Targets[0].Name
	names = append(names, target+"_class")
	for _, label := range m.Classes() {
		names = append(names, target+"_p_"+label)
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
	request := predict.Request{Steps: c.Steps, Horizon: c.Horizon, Hold: c.Hold}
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
				summary := c.summary(law)
				if means != nil {
					summary[0] = means[row][k]
				}
				numbers[row] = append(numbers[row], summary...)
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
