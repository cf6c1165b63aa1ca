package checkpoints

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsde/nsde/internal/disk"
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
)

var (
	sampleFile  = disk.NewOwn(Sample, `^(?s).{1,8}\{"__metadata__":\{"checksum":"`)
	configFile  = disk.NewOwn(Config, `(?ms)^solver = .*^members = \d.*^epochs = \d.*^paths = \d`)
	metricsFile = disk.NewOwn(Metrics, `^`+metricsHeader)
	eventsFile  = disk.NewOwn(Events, `^(?s).{1,30}brain\.Event:2`)
)

// Read reads one safetensors file.
func Read(path string) (*File, error) {
	content, err := disk.Read(path)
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

// Vacant reports whether a folder is missing, or holds nothing but what a start
// that failed before its first checkpoint leaves.
func Vacant(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() != lockName && !disk.IsLeftover(e.Name())
	}), err
}

// CheckFiles refuses a run folder in which a file of the user's has the name of one that training writes.
func (w *Writer) CheckFiles() error {
	return cmp.Or(configFile.Check(w.Dir), metricsFile.Check(w.Dir), eventsFile.Check(w.Dir))
}

// Load is [Load] for the writer's folder.
func (w *Writer) Load(notify func(format string, args ...any)) (*File, error) {
	current, _ := os.Stat(filepath.Join(w.Dir, Checkpoint))
	f, err := Load(w.Dir, func(format string, args ...any) {
		current = nil // it is damaged
		notify(format, args...)
	})
	w.sound = current
	return f, err
}

// Save writes a new checkpoint, and keeps the last as the previous one.
func (w *Writer) Save(f *File) error {
	path := filepath.Join(w.Dir, Checkpoint)
	save := disk.Save{Like: filepath.Join(w.Dir, Previous)}
	if w.isSound(path) { // a missing or damaged checkpoint must not displace a good one
		save.Backup = save.Like
	}
	err := save.Stream(path, f.encodeTo)
	if err != nil {
		return err
	}
	w.sound, err = os.Stat(path)
	return err
}

// isSound verifies a checkpoint, unless it is as this writer last saw it: a large one takes a second to read.
func (w *Writer) isSound(path string) bool {
	now, err := os.Stat(path)
	if err == nil && w.sound != nil && now.Size() == w.sound.Size() && now.ModTime().Equal(w.sound.ModTime()) {
		return true
	}
	content, err := disk.Read(path)
	sum, at := checksum(content)
	return err == nil && bytes.HasPrefix(content[min(at, len(content)):], []byte(sum))
}

// WriteConfig writes the run's settings.
func (w *Writer) WriteConfig(text []byte) error { return configFile.Write(w.Dir, text) }

// WriteSample stores rows of the data, for the folder's owner alone.
func (w *Writer) WriteSample(f *File) error {
	if _, err := Read(sampleFile.Path(w.Dir)); errors.Is(err, fs.ErrPermission) {
		return nil // another user keeps them already
	}
	content, err := f.Encode()
	if err != nil {
		return err
	}
	file := sampleFile
	file.Private = true
	return file.Write(w.Dir, content)
}
