package checkpoints

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(label string) *File {
	return &File{
		Metadata: map[string]string{"a column": `"checksum":"` + label},
		Tensors: map[string]Tensor{
			"a": {Shape: []int{1, 3}, F32: []float32{1, 2, 3}},
			"b": {Shape: []int{2}, F64: []float64{4, 5}},
		},
	}
}

func TestRoundTrip(t *testing.T) {
	got := must(Decode(must(sample("x").Encode())))
	if !reflect.DeepEqual(got.Tensors, sample("x").Tensors) ||
		got.Metadata["a column"] != sample("x").Metadata["a column"] {
		t.Errorf("got %+v", got)
	}
}

func TestEveryCutAndFlipIsDetected(t *testing.T) {
	content := must(sample("x").Encode())
	for i := range 8 * len(content) {
		flipped := slices.Clone(content)
		flipped[i/8] ^= 1 << (i % 8)
		if _, err := Decode(flipped); err == nil {
			t.Fatalf("flipping bit %d went unnoticed", i)
		}
		if _, err := Decode(content[:i/8]); err == nil {
			t.Fatalf("a cut at %d went unnoticed", i/8)
		}
	}
}

func TestDamagedCheckpointFallsBackAndNewerIsRefused(t *testing.T) {
	w := must(Lock(t.TempDir(), t.Errorf))
	defer w.Unlock()
	path := filepath.Join(w.Dir, Checkpoint)
	must(0, errors.Join(w.Save(sample("first")), w.Save(sample("second"))))
	content := must(os.ReadFile(path))

	must(0,
		os.WriteFile(path, bytes.Replace(content, []byte(`"format_version":"2"`), []byte(`"format_version":"7"`), 1),
			0o644))
	var notice string
	notify := func(format string, args ...any) { notice = fmt.Sprintf(format, args...) }
	if _, err := Load(w.Dir, notify); !errors.Is(err, NewerError{7}) || !strings.Contains(err.Error(), "version 7") {
		t.Errorf("the error is %v", err)
	}
	must(0, os.WriteFile(path, content[:len(content)-1], 0o644))
	f, err := Load(w.Dir, notify)
	if err != nil || !strings.HasSuffix(f.Metadata["a column"], "first") || !strings.Contains(notice, Previous) {
		t.Errorf("got %v, %q, %v", f, notice, err)
	}
	must(0, w.Save(sample("third")))
	if previous := must(Read(filepath.Join(w.Dir, Previous))); !strings.HasSuffix(previous.Metadata["a column"],
		"first") {
		t.Error("the damaged checkpoint displaced the good one")
	}
}

func TestAFileSystemWithoutLocks(t *testing.T) {
	defer func(before func(*flock.Flock) (bool, error)) { tryLock = before }(tryLock)
	for _, cause := range []error{syscall.ENOLCK, syscall.ENOSYS, syscall.EOPNOTSUPP} {
		tryLock = func(*flock.Flock) (bool, error) { return false, cause }
		told := false
		w, err := Lock(t.TempDir(), func(string, ...any) { told = true })
		if err != nil || !told || w.Save(sample("x")) != nil {
			t.Errorf("%v: the error is %v, and the user was told: %v", cause, err, told)
		}
	}
}

func TestEventsFollowTheHistory(t *testing.T) {
	w := must(Lock(t.TempDir(), t.Errorf))
	defer w.Unlock()
	events := func(updates ...int) []byte {
		var history []Record
		for _, update := range updates {
			history = append(history, Record{Update: update})
		}
		must(0, w.WriteMetrics(history))
		return must(os.ReadFile(filepath.Join(w.Dir, Events)))
	}
	two := events(0, 100)
	three := events(0, 100, 200)
	if !bytes.HasPrefix(three, two) || bytes.Count(three, []byte("loss/train")) != 3 ||
		!bytes.Equal(events(0, 100), two) {
		t.Error("the events were not appended to, or not cut back with the history")
	}
}

// The checksum is made right, so that the fuzzer reaches what lies behind it.
func FuzzDecode(f *testing.F) {
	f.Add(must(sample("x").Encode()))
	f.Fuzz(func(t *testing.T, content []byte) {
		content = slices.Clone(content)
		sum, at := checksum(content)
		copy(content[min(at, len(content)):], sum)
		if file, err := Decode(content); err == nil {
			if again, err := Decode(must(file.Encode())); err != nil || len(again.Tensors) != len(file.Tensors) {
				t.Errorf("what was read cannot be written and read again: %v", err)
			}
		}
	})
}
