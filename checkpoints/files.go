package checkpoints

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// WriteFile replaces a file so that a crash leaves either the old or the new content.
func WriteFile(path string, content []byte) error {
	return replace(path, content, func() error { return nil })
}

func replace(path string, content []byte, beforeRename func() error) (err error) {
	defer func() {
		if err != nil {
			_ = os.Remove(path + temporary) // the first error is the one to report
			err = fmt.Errorf("saving %s: %w", path, err)
		}
	}()
	file, err := os.Create(path + temporary)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := beforeRename(); err != nil {
		return err
	}
	if err := os.Rename(path+temporary, path); err != nil || runtime.GOOS == "windows" {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	_ = folder.Sync() // some network file systems cannot
	return folder.Close()
}

// WriteJSON is [WriteFile] for a value.
func WriteJSON(path string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(path, append(content, '\n'))
}

// ReadJSON undoes [WriteJSON].
func ReadJSON(path string, value any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
