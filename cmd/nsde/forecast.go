package main

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
)

type forecastCommand struct {
	modelFlags
	fileFlags
	quantileFlag
	holdFlag
	Horizon float64 `placeholder:"T" help:"${forecast_horizon}"`
	Every   float64 `placeholder:"DT" help:"Time between forecasts. Default: the median gap, or calendar months."`
}

func (forecastCommand) Help() string {
	return "Rows after a series' last observation, with empty states, give the future's times and covariates.\n\n" +
		"Example:\n\n  nsde forecast runs/sales sales.csv --horizon 90 > future.csv"
}

func (c forecastCommand) Run(ctx context.Context, out *console) error {
	h := predict.Horizon{Length: c.Horizon, Every: c.Every, Hold: c.Hold}
	return printEstimates(ctx, out, c.modelFlags, c.fileFlags, c.quantileFlag,
		func(m *predict.Model, t *data.Table) ([]predict.Estimate, error) { return m.Forecast(ctx, t, h) })
}

type smoothCommand struct {
	modelFlags
	fileFlags
	quantileFlag
}

func (smoothCommand) Help() string {
	return "It prints a line for each row, also where cells are empty.\n\n" +
		"Example:\n\n  nsde smooth runs/visits visits.csv > filled.csv"
}

func (c smoothCommand) Run(ctx context.Context, out *console) error {
	return printEstimates(ctx, out, c.modelFlags, c.fileFlags, c.quantileFlag,
		func(m *predict.Model, t *data.Table) ([]predict.Estimate, error) { return m.Smooth(ctx, t) })
}

// printEstimates prints the id, the time and the laws of what a series model estimates from a whole file.
func printEstimates(
	ctx context.Context, out *console, run modelFlags, file fileFlags, levels quantileFlag,
	estimate func(*predict.Model, *data.Table) ([]predict.Estimate, error),
) error {
	if err := levels.check(); err != nil {
		return err
	}
	m, err := run.load(out)
	if err != nil {
		return err
	}
	file.EmptyRows = true
	return file.stream(ctx, m, math.MaxInt, func(t *data.Table) error {
		all, err := estimate(m, t)
		if err != nil {
			return err
		}
		names := []string{"time"}
		ids, _ := t.Column(m.Clock.ID) // the model has found it, if it has one
		if m.Clock.ID != "" {
			names = []string{"id", "time"}
		}
		rows := out.records(append(names, levels.columns(m.Targets)...)...)
		withClock := slices.ContainsFunc(all, func(e predict.Estimate) bool {
			return math.Abs(math.Remainder(e.Time, 1)) > 0
		})
		for i := 0; i < len(all) && err == nil; i++ {
			if m.Clock.ID != "" {
				rows.text(ids.Written(all[i].Row))
			}
			if m.Dated && !math.IsNaN(all[i].Time) {
				rows.text(dateOf(all[i].Time, withClock))
			} else {
				rows.numbers(all[i].Time)
			}
			for _, law := range all[i].Laws {
				rows.numbers(levels.summary(law)...)
			}
			if err = rows.endRow(); err == nil {
				err = context.Cause(ctx)
			}
		}
		if err != nil {
			return err
		}
		if !m.Dated {
			out.notify(strings.Join(m.Own.Remarks(), " "))
		}
		return rows.finish()
	})
}

// dateOf writes all times of one column alike.
func dateOf(days float64, withClock bool) string {
	date := data.FormatDays(days)
	if withClock && !strings.Contains(date, " ") {
		date += " 00:00:00"
	}
	return date
}
