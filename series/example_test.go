package series_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/series"
	"github.com/nsde/nsde/train"
)

// What is particular to a series' model, such as its time.
func ExampleModel() {
	rows := datatest.OU(0.5, 1, 500, 0.1).Sample(1)
	settings := train.Settings{State: []string{"x"}, Time: "t", Model: "linear"}
	fitted, err := train.Fit(context.Background(), rows, settings, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	timing := fitted.Own.(*series.Model).Timing
	fmt.Printf("a gap of %.1f %s\n", timing.Gap, timing.Unit())
	// Output: a gap of 0.1 units of "t"
}
