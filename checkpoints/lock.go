package checkpoints

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/setting"
)

const (
	lockName = ".lock"
	// lockMode lets in whoever may write to the folder. The file is empty, and NFS locks only what can be written.
	lockMode = 0o666
)

// Writer is the right to write to a folder. Its lock ends with the process.
type Writer struct {
	Dir  string
	lock *flock.Flock
	// sound is the checkpoint that this writer last saved or loaded.
	sound fs.FileInfo
}

// tryLock is a variable, so that tests can stand in for a file system without locks.
var tryLock = (*flock.Flock).TryLock

// Lock creates a folder if need be, and refuses if another writer has it. On a file
// system without locks it goes ahead, and tells notify so.
func Lock(dir string, notify func(format string, args ...any)) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, lockName)
	w := &Writer{Dir: dir, lock: flock.New(path, flock.SetPermissions(lockMode))}
	locked, err := tryLock(w.lock)
	if errors.Is(err, fs.ErrPermission) && os.Remove(path) == nil { // a folder of format 1 has a private lock
		locked, err = tryLock(w.lock)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Chmod(path, lockMode) // past the umask; only its owner can
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK) || errors.Is(err, syscall.EINVAL):
		notify("the file system of %s has no locks, so run only one nsde in that folder at a time", dir)
		return w, nil
	case err != nil:
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("%s is in use: another nsde is writing to it", dir)
	}
	removeLeftovers(dir)
	return w, nil
}

func removeLeftovers(dir string) {
	entries, _ := os.ReadDir(dir) // they cost space and nothing else
	for _, entry := range entries {
		if disk.IsLeftover(entry.Name()) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Unlock gives the folder up.
func (w *Writer) Unlock() { _ = w.lock.Close() } // the lock ends with the process at the latest

// Claim locks a folder that is vacant, or that the caller knows to be its own.
func Claim(dir string, own bool, notify func(format string, args ...any)) (*Writer, error) {
	vacant, err := Vacant(dir)
	if err != nil {
		return nil, err
	}
	if !vacant && !own {
		return nil, setting.Errorf("%s holds something else; choose another {out}", dir)
	}
	return Lock(dir, notify)
}
