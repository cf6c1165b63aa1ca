package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/train"
)

const demoEquation = "dx = (x − x³) dt + 0.5 dW, measured with an error of 0.15, and with one value in 20 missing"

func demoSeriesData(rng *rand.Rand, rows int) []byte {
	const gap, steps = 0.1, 20
	text := []byte("t,x\n")
	x := 1.0
	for row := range rows {
		text = fmt.Appendf(text, "%.1f,", gap*float64(row))
		if rng.IntN(20) > 0 {
			text = fmt.Appendf(text, "%.4f", x+0.15*rng.NormFloat64())
		}
		text = append(text, '\n')
		for range steps {
			x += (x-x*x*x)*gap/steps + 0.5*math.Sqrt(gap/steps)*rng.NormFloat64()
		}
	}
	return text
}

// demoSeries is what the demo found of its series.
type demoSeries struct {
	Structure *predict.Structure `json:"structure"`
	Run       string             `json:"run"`
	Report    string             `json:"report"`
}

// series fits one in a folder within the demo's, and draws its report.
func (c demoCommand) series(ctx context.Context, out *console) (result demoSeries, _ []prose.Section, _ error) {
	const rows = 5000
	text := demoSeriesData(rand.New(rand.NewPCG(1, 3)), rows)
	result.Run = filepath.Join(c.Out, "series")
	options := c.options(out, result.Run)
	options.DataPath = filepath.Join(c.Out, "series.csv")
	if err := (disk.Save{}).Write(options.DataPath, text); err != nil {
		return result, nil, err
	}
	table, err := demoTable(text, "series.csv")
	if err != nil {
		return result, nil, err
	}
	out.notify(fmt.Sprintf("Fitting %d generated points of %s", rows, demoEquation))
	fitted, err := train.Fit(ctx, table, train.Settings{State: []string{"x"}, Time: "t"}, options)
	if err != nil {
		return result, nil, err
	}
	result.Structure = fitted.Structure()
	result.Report, err = report.Write(ctx, result.Run, "", c.computeFlags.options(out))
	truth := prose.Section{Title: "A time series", Text: []string{"The truth is " + demoEquation + "."}}
	more := prose.Section{Title: "Its drift, its two stable states and a forecast are in " + result.Report}
	return result, append(append([]prose.Section{truth}, prose.Fit(fitted)...), more), err
}
