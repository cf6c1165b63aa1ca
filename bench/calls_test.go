// Package bench times the library call behind each command, on a small and a large input:
//
//	go test ./bench -bench . -benchtime 1x
package bench

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func table(rows, inputs int) *data.Table {
	names := []string{"y"}
	for j := range inputs {
		names = append(names, fmt.Sprint("x", j))
	}
	return datatest.Table(1, rows, func(rng *rand.Rand) []float64 {
		row := []float64{0}
		for j := range inputs {
			row = append(row, rng.NormFloat64())
			row[0] += math.Sin(row[j+1]*row[max(1, j)]) / float64(j+1)
		}
		row[0] += 0.2 * row[1] * rng.NormFloat64()
		return row
	}, names...)
}

func oscillator(points int) *data.Table {
	return datatest.Process{
		States: []string{"x", "v"}, Series: 1, Points: datatest.Fixed(points), Gap: datatest.Fixed(0.2),
		Start: datatest.Fixed([]float64{1, 0}),
		Drift: func(x []float64) []float64 { return []float64{x[1], (1-x[0]*x[0])*x[1] - x[0]} },
		Noise: func(_, w []float64) []float64 { return []float64{0.3 * w[0], 0.5 * w[1]} },
	}.Sample(1)
}

// written saves a table as CSV: to the folder NSDE_BENCH_DATA, if set, so that the commands can be timed on it too.
func written(b *testing.B, t *data.Table) string {
	var text bytes.Buffer
	cells := make([]string, len(t.Columns))
	for row := -1; row < t.Rows; row++ {
		for j, c := range t.Columns {
			cells[j] = c.Name
			if row >= 0 {
				cells[j] = fmt.Sprintf("%.7g", c.Numbers[row])
			}
		}
		text.WriteString(strings.Join(cells, ",") + "\n")
	}
	folder := os.Getenv("NSDE_BENCH_DATA")
	if folder == "" {
		folder = b.TempDir()
	}
	path := filepath.Join(folder, filepath.Base(b.Name())+".csv")
	must(0, os.WriteFile(path, text.Bytes(), 0o644))
	return path
}

func timed(b *testing.B, name string, prepare, call func()) {
	b.Run(name, func(b *testing.B) {
		prepare()
		for b.Loop() {
			call()
		}
	})
}

// calls times what tables and series share, and returns the fitted model.
func calls(b *testing.B, t *data.Table, s train.Settings) func() *predict.Model {
	path := written(b, t)
	run := filepath.Join(b.TempDir(), "run")
	fitted := sync.OnceValue(func() *predict.Model {
		return must(train.Fit(b.Context(), t, s, train.Options{Dir: run, KeepRows: true})).Model
	})
	nothing := func() {}
	fit := func() { fitted() }
	timed(b, "read", nothing, func() { must(data.Read(path, data.Options{})) })
	timed(b, "fit", nothing, func() { must(train.Fit(b.Context(), t, s, train.Options{})) })
	timed(b, "predict-one", fit, func() {
		must(must(predict.Load(run, predict.Options{})).Predict(t.Select([]int{0}), predict.Request{}))
	})
	timed(b, "predict", fit, func() { must(fitted().Predict(t, predict.Request{})) })
	timed(b, "eval", fit, func() { must(fitted().Evaluate(t, predict.Request{})) })
	timed(b, "compare", nothing, func() {
		must(experiment.Compare(b.Context(), t, s, experiment.Contest{First: 1}, train.Options{}))
	})
	timed(b, "analyze", fit, func() { must(analysis.Analyze(fitted(), analysis.Request{})) })
	timed(b, "report", fit, func() { must(report.Write(b.Context(), run, "", predict.Options{})) })
	return fitted
}

func BenchmarkTable(b *testing.B) {
	for _, size := range [][2]int{{700, 7}, {50_000, 23}} {
		b.Run(fmt.Sprint("table", size[0]), func(b *testing.B) {
			calls(b, table(size[0], size[1]), train.Settings{Target: []string{"y"}})
		})
	}
}

func BenchmarkSeries(b *testing.B) {
	for _, points := range []int{500, 50_000} {
		b.Run(fmt.Sprint("series", points), func(b *testing.B) {
			fitted := calls(b, oscillator(points), train.Settings{State: []string{"x", "v"}, Time: "t"})
			simulation := predict.Simulation{
				From:    []float64{1, 0},
				Horizon: 0.2 * float64(points),
				Every:   0.2,
				Paths:   100,
			}
			timed(b, "simulate", func() { fitted() }, func() {
				must(0, fitted().Simulate(b.Context(), simulation, func(predict.Future) error { return nil }))
			})
		})
	}
}
