// Package disk saves files whole, keeps their access, and leaves the user's own files alone.
package disk

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rogpeppe/go-internal/robustio"
)

// Save says how a file is replaced. The zero value suits a file that holds no rows of data.
type Save struct {
	// Private keeps the file to its owner.
	Private bool
	// Sources are files that this one must be no more readable than.
	Sources []string
	// Backup, if set, is the path that the old content moves to.
	Backup string
	// Like, if set, is the file whose access a new one takes.
	Like string
}

// Write replaces a file so that a crash leaves either the old or the new content.
func (s Save) Write(path string, content []byte) error {
	return s.Stream(path, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

// Stream is [Save.Write] for content that is too large to hold twice.
func (s Save) Stream(path string, content func(io.Writer) error) error {
	defer Hold()()
	name := fmt.Sprintf(".nsde-%s.tmp", rand.Text())
	temporary := filepath.Join(filepath.Dir(path), name)
	if err := s.replace(path, temporary, content); err != nil {
		_ = os.Remove(temporary) // the first error is the one to report
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err // the temporary name would only confuse
		}
		return fmt.Errorf("saving %s: %w", path, err)
	}
	return nil
}

func (s Save) replace(path, temporary string, content func(io.Writer) error) error {
	file, err := s.create(temporary, path)
	if err != nil {
		return err
	}
	if err := cmp.Or(content(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	// On Windows a rename fails while a reader has the file open, and robustio waits for it.
	if s.Backup != "" {
		if err := robustio.Rename(path, s.Backup); err != nil {
			return err
		}
	}
	if err := robustio.Rename(temporary, path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // Windows and some network file systems cannot
		_ = folder.Close()
	}
	return nil
}

var temporaryName = regexp.MustCompile(`^\.nsde-[A-Z2-7]{26,}\.tmp$`)

// IsLeftover recognises the name of a temporary file, which a killed save leaves behind.
func IsLeftover(name string) bool { return temporaryName.MatchString(name) }

// Read reads a file that another process may be replacing.
func Read(path string) ([]byte, error) { return robustio.ReadFile(path) }

// ReadJSON decodes a file into value.
func ReadJSON(path string, value any) error {
	content, err := Read(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// RealPath makes a path absolute, and resolves the links in as much of it as exists.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}
