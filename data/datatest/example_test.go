package datatest_test

import (
	"fmt"

	"github.com/nsde/nsde/data/datatest"
)

// Three series of 100 points from dX = −X dt + 0.5 dW, 0.1 apart.
func ExampleOU() {
	rows := datatest.OU(0.5, 3, 100, 0.1).Sample(1)
	fmt.Println(rows.Rows, "rows")
	// Output: 300 rows
}
