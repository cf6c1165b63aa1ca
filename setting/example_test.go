package setting_test

import (
	"errors"
	"fmt"

	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/train"
)

// A front end words an error in its own terms.
func ExampleSpelling_Message() {
	err := train.Check(train.Settings{Target: []string{"y"}, Width: -1})
	fmt.Println(err)

	var asFlag setting.Spelling = func(name setting.Name, _ string) string { return "--" + string(name) }
	fmt.Println(asFlag.Message(err))

	if refusal, ok := errors.AsType[*setting.Error](err); ok {
		fmt.Println(refusal.Names)
	}
	// Output:
	// Width must be from 1 to 8192, not -1
	// --width must be from 1 to 8192, not -1
	// [width]
}
