package checkpoints

import (
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/nsde/nsde/internal/disk"
)

// DataPlace is the part of a run's config.toml that says where its data are.
type DataPlace struct {
	Path string `toml:"data,omitempty"`
	// FromRun finds them after the run and its data have moved together.
	FromRun string `toml:"data-from-run,omitempty"`
}

// PlaceOf records the path of a data file for a run folder.
func PlaceOf(path, dir string) DataPlace {
	if path == "" {
		return DataPlace{}
	}
	place := DataPlace{Path: path}
	if absolute, err := filepath.Abs(path); err == nil {
		place.Path = absolute
	}
	// Links are resolved, since .. leaves the real folder.
	if relative, err := filepath.Rel(disk.RealPath(dir), disk.RealPath(path)); err == nil {
		place.FromRun = filepath.ToSlash(relative)
	}
	return place
}

// RecordedPlace reads a run's [DataPlace], which is empty if it has none.
func RecordedPlace(dir string) (place DataPlace) {
	if text, err := disk.Read(filepath.Join(dir, Config)); err == nil {
		_ = toml.Unmarshal(text, &place) // without it, the user is asked for the data
	}
	return place
}

// Candidates lists the paths at which to look for the data of a run folder.
func (p DataPlace) Candidates(dir string) (paths []string) {
	if p.Path != "" {
		paths = append(paths, p.Path)
	}
	for _, path := range []string{p.Path, filepath.FromSlash(p.FromRun)} {
		if path != "" && !filepath.IsAbs(path) {
			paths = append(paths, filepath.Join(disk.RealPath(dir), path))
		}
	}
	return slices.Compact(paths)
}
