package prose_test

import (
	"fmt"
	"math"

	"github.com/nsde/nsde/report/prose"
)

// Figures show the digits that a reader needs.
func ExampleNumber() {
	fmt.Println(prose.Number(math.Pi))
	// Output: 3.142
}
