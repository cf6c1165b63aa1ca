package export_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/export"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// An export holds the model alone, and loads like a run.
func ExampleSafetensors() {
	rows := datatest.Curve(1, 300, datatest.NoisySine)
	settings := train.Settings{Target: []string{"y"}, Members: 2, Epochs: 60}
	fitted, err := train.Fit(context.Background(), rows, settings, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	dir, _ := os.MkdirTemp("", "export")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "model.safetensors")
	if err := export.Safetensors(path, fitted.Model); err != nil {
		log.Fatal(err)
	}

	m, _ := predict.Load(path, predict.Options{})
	fmt.Println(m.Inputs.Names(), "to", m.Targets.Names())
	// Output: [x] to [y]
}
