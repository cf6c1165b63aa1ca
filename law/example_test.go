package law_test

import (
	"fmt"

	"github.com/nsde/nsde/law"
)

// A law with two modes.
func ExampleLaw() {
	l := law.Law{Centres: []float64{-1, 3}, Width: 0.5}
	mean, deviation := l.Moments()
	fmt.Printf("mean %.2f, deviation %.2f, lower quartile %.2f\n", mean, deviation, l.Quantile(0.25))
	// Output: mean 1.00, deviation 2.06, lower quartile -1.00
}
