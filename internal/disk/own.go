package disk

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// Own is a file that nsde writes under a fixed name. Its content tells it from a
// user's file of that name, which is never replaced.
type Own struct {
	Name      string
	signature *regexp.Regexp
	Save
}

// NewOwn describes a file by a pattern that its content matches, as any release wrote it.
func NewOwn(name, signature string) Own {
	return Own{Name: name, signature: regexp.MustCompile(signature)}
}

// Path is the file's place in a folder.
func (o Own) Path(dir string) string { return filepath.Join(dir, o.Name) }

// In reports whether a folder holds this file, as nsde wrote it.
func (o Own) In(dir string) bool {
	if info, err := os.Stat(o.Path(dir)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(o.Path(dir))
	if err != nil {
		return false
	}
	defer file.Close()
	return o.signature.MatchReader(bufio.NewReader(file))
}

// Check refuses a folder in which something else has the file's name.
func (o Own) Check(dir string) error {
	info, err := os.Lstat(o.Path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if empty := info.Mode().IsRegular() && info.Size() == 0; empty || o.In(dir) {
		return nil
	}
	return fmt.Errorf("%s is not a file that nsde wrote, or cannot be read, so it is not replaced; move it away",
		o.Path(dir))
}

// Write saves the file in a folder, unless [Own.Check] refuses.
func (o Own) Write(dir string, content []byte) error {
	if err := o.Check(dir); err != nil {
		return err
	}
	return o.Save.Write(o.Path(dir), content)
}

// WriteJSON is [Own.Write] for a value.
func (o Own) WriteJSON(dir string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return o.Write(dir, append(content, '\n'))
}

// ReadJSON undoes [Own.WriteJSON].
func (o Own) ReadJSON(dir string, value any) error {
	if err := o.Check(dir); err != nil {
		return err
	}
	return ReadJSON(o.Path(dir), value)
}
