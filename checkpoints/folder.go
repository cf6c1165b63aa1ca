package checkpoints

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// The files of a run folder.
const (
	Checkpoint = "checkpoint.safetensors"
	Previous   = "checkpoint.previous.safetensors"
	Sample     = "sample.safetensors"
	Config     = "config.toml"
	Metrics    = "metrics.csv"
	Events     = "events.out.tfevents.nsde"
	Report     = "report.html"

	lockName  = ".lock"
	temporary = ".tmp"
)

// Read reads one safetensors file.
func Read(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// CheckRun refuses a folder without a checkpoint.
func CheckRun(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and this needs the folder that fit wrote", dir)
	}
	for _, name := range []string{Checkpoint, Previous} {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return nil // reading it names any other fault
		}
	}
	return fmt.Errorf("%s: it holds no %s; is it the folder that fit wrote?", dir, Checkpoint)
}

// Load reads a run's checkpoint. If that is damaged it reads the one before, and tells notify so.
func Load(dir string, notify func(format string, args ...any)) (*File, error) {
	f, err := Read(filepath.Join(dir, Checkpoint))
	if _, newer := errors.AsType[NewerError](err); err == nil || newer {
		return f, err
	}
	f, previousErr := Read(filepath.Join(dir, Previous))
	if previousErr != nil {
		return nil, cmp.Or(CheckRun(dir), err)
	}
	notify("%v; using %s, the checkpoint before it", err, Previous)
	return f, nil
}

// Writer is the right to write to a folder. Its lock ends with the process.
type Writer struct {
	Dir  string
	lock *flock.Flock
}

// Vacant reports whether a folder is missing, or holds nothing but what a start
// that failed before its first checkpoint leaves.
func Vacant(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() != lockName && e.Name() != Checkpoint+temporary
	}), err
}

// Lock creates a folder if need be, and refuses if another writer has it.
func Lock(dir string) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	w := &Writer{dir, flock.New(filepath.Join(dir, lockName))}
	if locked, err := w.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is in use: another nsde is writing to it", dir)
	}
	return w, nil
}

// Unlock gives the folder up.
func (w *Writer) Unlock() { _ = w.lock.Close() } // the lock ends with the process at the latest

// Save writes a new checkpoint, and keeps the last as the previous one.
func (w *Writer) Save(f *File) error {
	content, err := f.Encode()
	if err != nil {
		return err
	}
	path := filepath.Join(w.Dir, Checkpoint)
	return replace(path, content, func() error {
		if _, err := Read(path); err != nil {
			return nil //nolint:nilerr // a missing or damaged checkpoint must not displace a good one
		}
		return os.Rename(path, filepath.Join(w.Dir, Previous))
	})
}

// Claim locks a folder that is vacant, or that the marker file shows to be the caller's own.
func Claim(dir, marker string) (*Writer, error) {
	if _, err := os.Stat(filepath.Join(dir, marker)); err != nil {
		if vacant, err := Vacant(dir); !vacant {
			return nil, cmp.Or(err, fmt.Errorf("%s holds something else; choose another --out", dir))
		}
	}
	return Lock(dir)
}
