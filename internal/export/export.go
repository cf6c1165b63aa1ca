// Package export writes a model in formats that other tools read.
package export

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
)

// Write exports a model as "onnx" or "safetensors". With paths above 0, the ONNX model
// is the mean over that many chosen noise paths. It replaces no file but an earlier export.
func Write(path string, m *predict.Model, format string, paths int) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if !replaceable(path) {
		return fmt.Errorf("%s exists and is not an export of nsde; choose another --out", path)
	}
	m.Options.Begin("exporting")
	var content []byte
	var chosen []uint32
	switch {
	case format != "onnx" && paths > 0:
		err = predict.Refusef("--paths goes with --format onnx")
	case paths > 0:
		chosen, err = analysis.ChoosePaths(m, paths)
	}
	switch {
	case err != nil:
	case format == "onnx":
		content, err = predictor(m, chosen)
	default:
		f := checkpoints.NewFile()
		f.Metadata["export"] = producer
		if !m.Finished() {
			f.Metadata["unfinished"] = predict.UnfinishedNotice
		}
		if err = m.Store(f); err == nil {
			content, err = f.Encode()
		}
	}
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
