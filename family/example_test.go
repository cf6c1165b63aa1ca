package family_test

import (
	"fmt"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

// The settings decide the family, once.
func ExampleList_For() {
	chosen, _ := predict.Families.For(family.Settings{State: []string{"x"}, Dt: 1}, model.Custom{})
	fmt.Println(chosen.Name())
	// Output: series
}
