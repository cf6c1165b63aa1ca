// Package expect has the assertions that the tests of several packages share.
package expect

import (
	"strings"
	"testing"
)

// Within fails the test unless a figure lies in a range. It logs the figure either way.
func Within(t testing.TB, what string, got, low, high float64) {
	t.Helper()
	t.Logf("%s: %.4g", what, got)
	if !(low <= got && got <= high) {
		t.Errorf("%s is %.4g, want %.4g to %.4g", what, got, low, high)
	}
}

// Refused fails the test unless there is an error that mentions some text.
func Refused(t testing.TB, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("the error is %v, want one that mentions %q", err, mention)
	}
}

// Slow marks a test that is too long for the portable kernels and the race detector.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes long")
	}
}
