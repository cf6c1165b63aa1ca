package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The permission bits of each class of user.
const (
	ownerBits fs.FileMode = 0o700
	groupBits fs.FileMode = 0o070
	otherBits fs.FileMode = 0o007

	readable   fs.FileMode = 0o444
	searchable fs.FileMode = 0o111
)

// create makes the file that will replace path, with the access that path has and that s allows.
func (s Save) create(temporary, path string) (*os.File, error) {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	if err != nil && s.Like != "" {
		old, err = os.Stat(s.Like)
	}
	if err != nil && !s.Private && len(s.Sources) == 0 {
		return createNew(temporary, 0o666)
	}
	if err != nil {
		if old, err = newFileIn(temporary); err != nil {
			return nil, err
		}
	}
	// Whoever opens a file can go on reading it after a chmod, so it starts private.
	file, err := createNew(temporary, 0o600)
	if err != nil {
		return nil, err
	}
	mode := old.Mode().Perm()
	group := groupOf(old)
	if !adoptOwners(file, old) {
		mode &^= groupBits &^ (mode & otherBits << 3) // the bits were meant for another group
	}
	if s.Private {
		mode &= ownerBits
	}
	for _, source := range s.Sources {
		mode &= audience(source, path, group)
	}
	_ = file.Chmod(mode) // a file system without modes refuses
	return file, nil
}

func createNew(path string, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

// newFileIn finds the mode and the group that the umask and the folder give a new file.
func newFileIn(unusedPath string) (fs.FileInfo, error) {
	file, err := createNew(unusedPath, 0o666)
	if err != nil {
		return nil, err
	}
	defer os.Remove(unusedPath)
	defer file.Close()
	return file.Stat()
}

// audience is the permission that a file at path, of some group, may have without
// reaching anyone who cannot read source. A closed folder above source hides it too,
// unless it hides both.
func audience(source, path string, group int) fs.FileMode {
	source = RealPath(source)
	folder := RealPath(filepath.Dir(path))
	allowed := admitted(source, readable, group)
	for above := filepath.Dir(source); !holdsPath(above, folder) && above != source; above = filepath.Dir(above) {
		allowed &= admitted(above, searchable, group)
		source = above
	}
	return allowed
}

func holdsPath(folder, path string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(path+separator, strings.TrimSuffix(folder, separator)+separator)
}

// admitted has the bits of those classes of user, for a file of some group, that all have a right to path.
func admitted(path string, right fs.FileMode, group int) fs.FileMode {
	info, err := os.Stat(path)
	if err != nil {
		return ownerBits
	}
	granted := info.Mode().Perm() & right
	switch {
	case granted&groupBits == 0:
		return ownerBits
	case granted&otherBits != 0:
		return ownerBits | groupBits | otherBits
	case groupOf(info) == group:
		return ownerBits | groupBits
	}
	return ownerBits
}
