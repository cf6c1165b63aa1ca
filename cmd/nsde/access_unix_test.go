//go:build unix

package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func (s shell) mode(name string) os.FileMode {
	return must(os.Stat(filepath.Join(s.dir, name))).Mode().Perm()
}

func (s shell) chmod(name string, mode os.FileMode) {
	must(0, os.Chmod(filepath.Join(s.dir, name), mode))
}

func TestRewritingAFileKeepsItsMode(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run")
	s.run("export run --out model.onnx")
	names := []string{"run/checkpoint.safetensors", "run/config.toml", "run/metrics.csv", "model.onnx"}
	for _, name := range names {
		s.chmod(name, 0o660)
	}
	s.run("resume run --epochs 25")
	must(0, os.Remove(filepath.Join(s.dir, names[0]))) // as a kill in mid-save leaves it
	s.run("resume run --epochs 30")
	s.run("export run --out model.onnx")
	for _, name := range append(names, "run/checkpoint.previous.safetensors") {
		if s.mode(name) != 0o660 {
			t.Errorf("%s has the mode %v", name, s.mode(name))
		}
	}
}

func TestRowsAreNoMoreReadableThanTheirData(t *testing.T) {
	s := newShell(t)
	must(0, os.Mkdir(filepath.Join(s.dir, "home"), 0o755))
	s.rename("table.csv", "home/table.csv")
	s.run("fit home/table.csv --target y --model linear --epochs 2 --keep-rows --out run")
	if mode := s.mode("run/sample.safetensors"); mode != 0o600 {
		t.Errorf("the kept rows have the mode %v", mode)
	}
	s.run("report run")
	for _, c := range []struct{ folder, data, want os.FileMode }{
		{0o755, 0o644, 0o644}, {0o755, 0o640, 0o640}, {0o755, 0o600, 0o600}, {0o700, 0o644, 0o600},
	} {
		s.chmod("home", c.folder)
		s.chmod("home/table.csv", c.data)
		s.chmod("run/report.html", 0o644)
		s.run("report run")
		if s.mode("run/report.html") != c.want {
			t.Errorf("for data of mode %v in a folder of mode %v, the report has %v",
				c.data, c.folder, s.mode("run/report.html"))
		}
	}
	must(0, os.Remove(filepath.Join(s.dir, "run/report.html")))
	must(0, os.Remove(filepath.Join(s.dir, "home/table.csv")))
	s.run("report run")
	if s.mode("run/report.html") != 0o600 {
		t.Errorf("from kept rows alone, the report has the mode %v", s.mode("run/report.html"))
	}
}

func TestAnExportGoesThroughALinkButNotOverAPipe(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run")
	s.write("target", "")
	must(0, os.Symlink("target", filepath.Join(s.dir, "link")))
	s.run("export run --out link")
	if s.read("target") == "" {
		t.Error("the export replaced the link")
	}
	must(0, syscall.Mkfifo(filepath.Join(s.dir, "pipe"), 0o644))
	s.refused("export run --out pipe", "not an export")
}
