package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/report/prose"
	"github.com/nsde/nsde/train"
)

type demoCommand struct {
	Out string `placeholder:"RUN" help:"Folder for the run and its data. Default: a new temporary one."`
	trainingFlags
}

func (demoCommand) Help() string { return "Example:\n\n  nsde demo --out nsde-demo" }

const demoFormula = "y = sin(2·x1) + x1·x2/2 + (0.1 + 0.1·x2²)·noise"

func demoTruth(x1, x2 float64) (mean, deviation float64) {
	return math.Sin(2*x1) + x1*x2/2, 0.1 + 0.1*x2*x2
}

func demoData(rng *rand.Rand, rows int) []byte {
	text := []byte("x1,x2,y\n")
	for range rows {
		x1 := 3*rng.Float64() - 1.5
		x2 := 3*rng.Float64() - 1.5
		mean, deviation := demoTruth(x1, x2)
		text = fmt.Appendf(text, "%.5f,%.5f,%.5f\n", x1, x2, mean+deviation*rng.NormFloat64())
	}
	return text
}

func demoTable(text []byte, name string) (*data.Table, error) {
	reader, err := data.NewReader(bytes.NewReader(text), name, data.Options{})
	if err != nil {
		return nil, err
	}
	return reader.Next(math.MaxInt)
}

// AfterApply is called by kong once the flags are set.
func (c *demoCommand) AfterApply() (err error) {
	if c.Out == "" {
		c.Out, err = os.MkdirTemp("", "nsde-demo-")
	}
	return err
}

func (c demoCommand) stopped(*console, interruption) string { return resumeAdvice(c.Out) }

func (c demoCommand) Run(ctx context.Context, out *console) error {
	rng := rand.New(rand.NewPCG(1, 2))
	trainingText := demoData(rng, 2000)
	testText := demoData(rng, 1000)
	training, errTraining := demoTable(trainingText, "train.csv")
	test, errTest := demoTable(testText, "test.csv")
	if err := cmp.Or(errTraining, errTest); err != nil {
		return err
	}
	out.notify("Fitting 2000 generated rows of " + demoFormula)
	options := c.options(out, c.Out)
	options.DataPath = filepath.Join(c.Out, "train.csv")
	// The folder must be empty until the fit has taken it, which its first progress shows.
	writeData := sync.OnceValue(func() error {
		return cmp.Or(disk.Save{}.Write(options.DataPath, trainingText),
			disk.Save{}.Write(filepath.Join(c.Out, "test.csv"), testText))
	})
	options.Progress = func(p train.Progress) {
		_ = writeData() // reported below
		out.set(p)
	}
	fitted, err := train.Fit(ctx, training, train.Settings{Target: []string{"y"}}, options)
	if err != nil {
		return err
	}
	if err := writeData(); err != nil {
		return err
	}

	var result struct {
		*predict.Scores
		MeanError      float64    `json:"mean_error"`
		DeviationError float64    `json:"std_error"`
		Run            string     `json:"run"`
		Report         string     `json:"report"`
		Series         demoSeries `json:"series"`
	}
	predictions, err := fitted.Predict(test, predict.Request{})
	if err != nil {
		return err
	}
	for row, p := range predictions {
		mean, deviation := p.Laws[0].Moments()
		trueMean, trueDeviation := demoTruth(test.Columns[0].Numbers[row], test.Columns[1].Numbers[row])
		scale := math.Sqrt(float64(test.Rows))
		result.MeanError = math.Hypot(result.MeanError, (mean-trueMean)/scale)
		result.DeviationError = math.Hypot(result.DeviationError, (deviation-trueDeviation)/scale)
	}
	result.Scores, err = fitted.Evaluate(test, predict.Request{})
	if err == nil {
		out.notify("Analysing the model and drawing its report")
		result.Run = c.Out
		result.Report, err = report.Write(ctx, c.Out, "", c.computeFlags.options(out))
	}
	var ofSeries []prose.Section
	if err == nil {
		result.Series, ofSeries, err = c.series(ctx, out)
	}
	if err != nil {
		return err
	}
	truth := prose.Section{Title: "Against the truth", Table: [][]string{
		{"mean", fmt.Sprintf("%.3f", result.MeanError), "RMS error of the predicted mean"},
		{"spread", fmt.Sprintf("%.3f", result.DeviationError), "RMS error of the predicted standard deviation"},
	}}
	more := prose.Section{Title: "The action bounds, the Maurey curve and more are in " + result.Report}
	scores := prose.Scores("Scores on new rows", fitted.Model, result.Scores)
	return out.result(result, slices.Concat(prose.Fit(fitted), []prose.Section{scores, truth, more}, ofSeries)...)
}
