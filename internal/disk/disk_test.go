package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// On Windows, the rename must wait for the reader.
func TestSavingWhileAReaderHasTheFileOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := (Save{}).Write(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	time.AfterFunc(200*time.Millisecond, func() { _ = reader.Close() })
	err = Save{Backup: path + ".before"}.Write(path, []byte("new"))
	now, errNow := Read(path)
	before, errBefore := Read(path + ".before")
	if err := errors.Join(err, errNow, errBefore); err != nil || string(now) != "new" || string(before) != "old" {
		t.Errorf("the file has %q and its backup %q: %v", now, before, err)
	}
}
