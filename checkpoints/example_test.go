package checkpoints_test

import (
	"fmt"

	"github.com/nsde/nsde/checkpoints"
)

// A file of tensors and metadata, in the safetensors format.
func ExampleFile() {
	f := checkpoints.NewFile()
	f.Tensors["weight"] = checkpoints.Tensor{Shape: []int{1, 2}, F32: []float32{0.5, 2}}
	content, _ := f.Encode()

	again, _ := checkpoints.Decode(content)
	fmt.Println(again.Float32("weight", 2))
	// Output: [0.5 2] <nil>
}
