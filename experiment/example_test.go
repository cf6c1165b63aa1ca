package experiment_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/train"
)

// Compare the SDE with a linear model on the same splits.
func ExampleCompare() {
	rows := datatest.Curve(1, 300, datatest.NoisySine)
	settings := train.Settings{Target: []string{"y"}, Members: 2, Epochs: 60}
	contest := experiment.Contest{Models: []string{"sde", "linear"}, First: 1}
	comparison, err := experiment.Compare(context.Background(), rows, settings, contest, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	sde, _ := comparison.Models[0].Score("rmse")
	linear, _ := comparison.Models[1].Score("rmse")
	fmt.Println("the SDE halves the error:", sde < linear/2)
	// Output: the SDE halves the error: true
}
