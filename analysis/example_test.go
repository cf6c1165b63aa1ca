package analysis_test

import (
	"fmt"
	"log"

	"github.com/nsde/nsde/analysis"
)

// The least effort that takes a double well from one side to the other.
func ExampleNewSystem() {
	well := analysis.NewSystem(1,
		func(x []float64) []float64 { return []float64{x[0] - x[0]*x[0]*x[0]} },
		func([]float64) []float64 { return []float64{1} })
	well.Lambda1, well.Growth = 1, 1 // g² ≤ 1 and f′ ≤ 1

	a, err := well.Action([]float64{-1}, []float64{1}, 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f ≤ %.2f ≤ %.2f\n", a.Lower, a.Action, a.Upper)
	// Output: 0.07 ≤ 1.08 ≤ 1.08
}
