package table_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/table"
	"github.com/nsde/nsde/train"
)

// What is particular to a table's model, such as the read-out α.
func ExampleModel() {
	rows := datatest.Curve(1, 300, datatest.NoisySine)
	settings := train.Settings{Target: []string{"y"}, Members: 2, Epochs: 60}
	fitted, err := train.Fit(context.Background(), rows, settings, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	coordinates, outputs := fitted.Own.(*table.Model).Alpha(0).Dims()
	fmt.Println(coordinates, "coordinates,", outputs, "output")
	// Output: 9 coordinates, 1 output
}
