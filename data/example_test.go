package data_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/nsde/nsde/data"
)

// The separator, the decimal mark and the title above the header are detected.
func ExampleNewReader() {
	text := "Samples of May\nsite;mass\nnorth;1,5\nsouth;2,25\n"
	reader, err := data.NewReader(strings.NewReader(text), "samples.csv", data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	rows, _ := reader.Next(1000)
	mass, _ := rows.Column("mass")
	fmt.Println(mass.Numbers)
	// Output: [1.5 2.25]
}
