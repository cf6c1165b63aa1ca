package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/internal/report"
	"github.com/nsde/nsde/predict"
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
		x1, x2 := 3*rng.Float64()-1.5, 3*rng.Float64()-1.5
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

func (c demoCommand) Run(out *console) (err error) {
	ctx, rng := interruptible(), rand.New(rand.NewPCG(1, 2))
	if c.Out == "" {
		if c.Out, err = os.MkdirTemp("", "nsde-demo-"); err != nil {
			return err
		}
	}
	trainingText, testText := demoData(rng, 2000), demoData(rng, 1000)
	training, errTraining := demoTable(trainingText, "train.csv")
	test, errTest := demoTable(testText, "test.csv")
	if err := cmp.Or(errTraining, errTest); err != nil {
		return err
	}
	out.notify("Fitting 2000 generated rows of " + demoFormula)
	trainingPath := filepath.Join(c.Out, "train.csv")
	fitted, err := train.Fit(ctx, training, train.Settings{Target: []string{"y"}}, c.options(out, c.Out, trainingPath))
	if err == nil || errors.As(err, new(interruption)) { // otherwise the folder may not be ours
		err = cmp.Or(checkpoints.WriteFile(trainingPath, trainingText), checkpoints.WriteFile(filepath.Join(c.Out, "test.csv"), testText), err)
	}
	if err != nil {
		return goOnWith(err, "the run is saved, and goes on with: nsde resume "+c.Out)
	}

	var result struct {
		*predict.Scores
		MeanError      float64 `json:"mean_error"`
		DeviationError float64 `json:"std_error"`
		Run            string  `json:"run"`
		Report         string  `json:"report"`
	}
	predictions, err := fitted.Predict(test, predict.Request{})
	if err != nil {
		return err
	}
	for row, p := range predictions {
		mean, deviation := p.Laws[0].Moments()
		trueMean, trueDeviation := demoTruth(test.Columns[0].Numbers[row], test.Columns[1].Numbers[row])
		scale := math.Sqrt(float64(test.Rows))
		result.MeanError, result.DeviationError = math.Hypot(result.MeanError, (mean-trueMean)/scale), math.Hypot(result.DeviationError, (deviation-trueDeviation)/scale)
	}
	result.Scores, err = fitted.Evaluate(test, predict.Request{})
	if out.endProgress(); err == nil {
		out.notify("Analysing the model and drawing its report")
		result.Run = c.Out
		result.Report, err = report.Write(c.Out, c.computeFlags.options(out))
	}
	if err != nil {
		return err
	}
	return out.result(result, prose.Fit(fitted), prose.Scores("Scores on new rows", fitted.Model, result.Scores), prose.Section{Title: "Against the truth", Table: [][]string{
		{"mean", fmt.Sprintf("%.3f", result.MeanError), "RMS error of the predicted mean"},
		{"spread", fmt.Sprintf("%.3f", result.DeviationError), "RMS error of the predicted standard deviation"},
	}}, prose.Section{Title: "The action bounds, the Maurey curve and more are in " + result.Report})
}
