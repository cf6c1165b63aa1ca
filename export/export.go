// Package export writes a model in formats that other tools read.
package export

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
)

// caveatKey is the entry of the metadata that has a model's caveat.
const caveatKey = "unfinished"

// ONNX writes the whole predictor, from unscaled columns. With paths above 0, it is the
// mean over that many chosen noise paths. It replaces no file but an earlier export.
func ONNX(ctx context.Context, path string, m *predict.Model, paths int) error {
	return write(path, func() (_ []byte, err error) {
		var chosen []uint32
		if paths > 0 {
			if chosen, err = analysis.ChoosePaths(ctx, m, paths); err != nil {
				return nil, err
			}
		}
		m.Options.Begin("exporting")
		return predictor(m, chosen)
	})
}

// Safetensors writes the model alone, which [predict.Load] opens. It replaces no file but an earlier export.
func Safetensors(path string, m *predict.Model) error {
	return write(path, func() ([]byte, error) {
		f := checkpoints.NewFile()
		f.Metadata["export"] = producer
		if m.Caveat() != "" {
			f.Metadata[caveatKey] = m.Caveat()
		}
		if err := family.Store(m.Own, f); err != nil {
			return nil, err
		}
		return f.Encode()
	})
}

func write(path string, encode func() ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if !replaceable(path) {
		return setting.Errorf("%s exists and is not an export of nsde; choose another path", path)
	}
	content, err := encode()
	if err != nil {
		return err
	}
	return disk.Save{}.Write(path, content)
}

func replaceable(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist)
	}
	old, err := os.ReadFile(path)
	return err == nil && (len(old) == 0 || isExport(old))
}

func isExport(content []byte) bool {
	f, err := checkpoints.Decode(content)
	return err == nil && f.Metadata["export"] == producer || bytes.HasPrefix(content, preamble())
}
