package report_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/train"
)

// Write a page about a run. The run keeps rows, as its data are in no file.
func ExampleWrite() {
	dir, _ := os.MkdirTemp("", "run")
	defer os.RemoveAll(dir)
	rows := datatest.Curve(1, 300, datatest.NoisySine)
	settings := train.Settings{Target: []string{"y"}, Members: 2, Epochs: 60}
	if _, err := train.Fit(context.Background(), rows, settings, train.Options{Dir: dir, KeepRows: true}); err != nil {
		log.Fatal(err)
	}

	path, err := report.Write(context.Background(), dir, "", predict.Options{})
	fmt.Println(filepath.Base(path), err)
	// Output: report.html <nil>
}
