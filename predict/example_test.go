package predict_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// Load a run, and predict a law for a new row.
func ExampleLoad() {
	dir, _ := os.MkdirTemp("", "run")
	defer os.RemoveAll(dir)
	rows := datatest.Curve(1, 300, datatest.NoisySine)
	settings := train.Settings{Target: []string{"y"}, Members: 2, Epochs: 60}
	if _, err := train.Fit(context.Background(), rows, settings, train.Options{Dir: dir}); err != nil {
		log.Fatal(err)
	}

	m, _ := predict.Load(dir, predict.Options{})
	predictions, _ := m.Predict(datatest.Points([]string{"x"}, math.Pi/4), predict.Request{})
	fmt.Printf("median %.0f\n", predictions[0].Laws[0].Quantile(0.5))
	// Output: median 1
}
