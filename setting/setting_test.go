package setting

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
)

func asFlag(name Name, value string) string { return fmt.Sprintf("--%s[%s]", name, value) }

func TestAWrappedErrorIsSpelledThroughout(t *testing.T) {
	inner := Errorf("%v; say {decimal comma}", fs.ErrInvalid)
	err := fmt.Errorf("a.csv: %w", Errorf("%v, or change %s", inner, Name("max-growth")))
	for got, want := range map[string]string{
		err.Error():                   "a.csv: invalid argument; say Decimal=comma, or change MaxGrowth",
		Spelling(asFlag).Message(err): "a.csv: invalid argument; say --decimal[comma], or change --max-growth[]",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	typed, _ := errors.AsType[*Error](err)
	if !errors.Is(err, fs.ErrInvalid) || !slices.Equal(typed.Names, []Name{"decimal", "max-growth"}) {
		t.Errorf("the error is %#v", typed)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	got := Spelling(asFlag).Message(Errorf("no column %s for {target}", "{width} 100%d"))
	if want := "no column {width} 100%d for --target[]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
