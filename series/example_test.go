package series_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/predict"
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

// A fit chooses a series' parts. The model then forecasts, and fills gaps.
func Example() {
	ctx := context.Background()
	rows := datatest.Kinds[2].Sample(1, 2000) // it reverts to 0, and is measured with an error of 0.4
	fitted, err := train.Fit(ctx, rows, train.Settings{State: []string{"x"}, Time: "t", Epochs: 20}, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("measurement noise %.1f\n", fitted.Structure().MeasurementNoise["x"])

	recent := datatest.Points([]string{"t", "x"}, 0, 1.2, 1, math.NaN(), 2, 1)
	future, _ := fitted.Forecast(ctx, recent, predict.Horizon{Length: 3})
	smoothed, _ := fitted.Smooth(ctx, recent)
	fmt.Printf("forecasts until %v; the gap is about %.0f\n", future[2].Time, smoothed[1].Laws[0].Quantile(0.5))
	// Output:
	// measurement noise 0.4
	// forecasts until 5; the gap is about 1
}
