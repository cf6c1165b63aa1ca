package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestTheUsersFilesAreLeftAlone(t *testing.T) {
	s := newShell(t)
	s.write("sweep.toml", "data = \"table.csv\"\ntarget = \"y\"\nmembers = 1\nepochs = 2\n")
	const sweep, compare = "sweep sweep.toml --out ", "compare table.csv --target y --epochs 1 --first 1 --models " +
		"linear --out "
	const mine = `{"data": "mine"}`
	for _, line := range []string{quickFit + "run", sweep + "sweep", compare + "both"} {
		s.run(line)
	}
	for name, line := range map[string]string{
		"a/sweep.json":               sweep + "a",
		"b/comparison-settings.json": compare + "b",
		"sweep/report.html":          sweep + "sweep",
		"both/comparison.json":       compare + "both",
		"run/report.html":            "report run",
		"run/config.toml":            "resume run --data table.csv",
		"run/metrics.csv":            "resume run",
		"run/sample.safetensors":     "resume run --keep-rows",
	} {
		path := filepath.Join(s.dir, name)
		own, _ := os.ReadFile(path)
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		s.write(name, mine)
		s.expect(s.command(line), 1)
		if s.read(name) != mine {
			t.Errorf("%s replaced %s", line, name)
		}
		must(0, os.Remove(path))
		if own != nil {
			s.write(name, string(own))
		}
	}
	s.write("model.onnx.tmp", mine)
	s.run("export run --out model.onnx")
	if s.read("model.onnx.tmp") != mine {
		t.Error("the export replaced a file beside it")
	}
}

func TestARunFolderHoldsNoRows(t *testing.T) {
	s := newShell(t)
	var text strings.Builder
	for row := range 60 {
		doctor := []string{"common", "usual"}[row%2]
		if row < 2 {
			doctor = "seldom"
		}
		fmt.Fprintf(&text, "%s,%d.125,%s\n", doctor, 1000+row, []string{"lone", "yes", "no"}[min(row, 1+row%2)])
	}
	s.write("visits.csv", "doctor,x,y\n"+text.String())
	s.run("fit visits.csv --target y --members 2 --width 4 --epochs 5 --out run")
	var stored string
	for _, entry := range must(os.ReadDir(filepath.Join(s.dir, "run"))) {
		stored += s.read("run/" + entry.Name())
	}
	for row := range 60 {
		if strings.Contains(stored,
			string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(1000.125+float64(row))))) {
			t.Fatalf("the folder holds row %d", row)
		}
	}
	if strings.Contains(stored, "seldom") || !strings.Contains(stored, "usual") || !strings.Contains(stored, "lone") {
		t.Error("a rare input is stored by name, or a common one or a rare class is not")
	}
}

func TestCommandsFindTheirRows(t *testing.T) {
	s := newShell(t)
	must(0, os.Mkdir(filepath.Join(s.dir, "project"), 0o755))
	s.write("project/data.csv", s.read("table.csv"))
	const fit = "fit project/data.csv --target y --members 2 --width 4 --epochs 5 --out "
	const predict = " table.csv --paths 2"
	s.run(fit + "project/run")
	s.run(fit + "kept --keep-rows")
	s.run("compare project/data.csv --target y --members 1 --width 4 --epochs 2 --first 1 --models sde --out " +
		"project/both")
	want := s.run("predict project/run" + predict)

	s.rename("project", "moved")
	s.run("predict moved/both/sde-1" + predict)
	if s.run("predict moved/run"+predict) != want || s.run("predict kept"+predict) != want {
		t.Error("the moved run, or the one that keeps rows, chose other paths")
	}
	s.write("moved/data.csv", s.read("table.csv")+"1,1,1\n")
	s.refused("analyze moved/run", "201 usable rows, and had 200")
	must(0, os.Remove(filepath.Join(s.dir, "moved/data.csv")))
	for _, line := range []string{
		"analyze moved/run", "report moved/run", "export moved/run --paths 2 --out m.onnx", "resume moved/run",
	} {
		s.refused(line, "say --data FILE")
		s.refused(line+" --data series.csv", "series.csv is not the data")
	}
	if s.run("predict moved/run"+predict+" --data table.csv") != want {
		t.Error("with --data, the run chose other paths")
	}
}

func TestASweepKeepsItsRanking(t *testing.T) {
	s := newShell(t)
	const spec = "data = \"table.csv\"\nmembers = 1\nepochs = 2\n"
	s.write("sweep.toml", spec+"target = \"y\"\n[grid]\nwidth = [4]\n")
	s.run("sweep sweep.toml --out sweep")
	before := s.read("sweep/sweep.json") + s.read("sweep/report.html")

	s.write("sweep.toml", spec+"target = \"typo\"\n")
	s.refused("sweep sweep.toml --out sweep", "the earlier ranking is kept")
	s.write("sweep.toml", spec+"target = \"y\"\n[grid]\nwidth = [3, 4]\n")
	s.write("table.csv", s.read("table.csv")+"1,1,1\n")
	s.refused("sweep sweep.toml --out sweep", "201 usable rows, and had 200")
	if s.read("sweep/sweep.json")+s.read("sweep/report.html") != before {
		t.Error("the ranking changed")
	}
}

func TestPredictGivesALineForEachRow(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run --missing x1=-999")
	s.write("new.csv", "id,x1,x2\n,,\n1,0.5,0.5\n\n,,\n3,-999,\n")
	rows := s.csv("predict run new.csv --keep id", "id,y_mean,y_std,y_q0.05,y_q0.95", 4)
	if rows[1][0] != "1" || rows[0][1] != rows[2][1] || rows[3][1] != rows[2][1] || rows[1][1] == rows[2][1] {
		t.Errorf("the rows are %v", rows)
	}
}

func (s shell) copyCase(name string) {
	s.write(name, string(must(os.ReadFile("../../data/testdata/cases/"+name))))
}

func TestTheSameTableGivesTheSameModel(t *testing.T) {
	s := newShell(t)
	for _, name := range []string{"percent", "bool"} {
		for _, file := range []string{name + ".csv", name + ".xlsx"} {
			s.copyCase(file)
			s.run("fit " + file + " --target y --members 1 --epochs 5 --out run-" + file)
		}
		if s.read("run-"+name+".csv/checkpoint.safetensors") != s.read("run-"+name+".xlsx/checkpoint.safetensors") {
			t.Errorf("%s.csv and %[1]s.xlsx give different models", name)
		}
	}
}

func TestSeriesOfTheCases(t *testing.T) {
	if testing.Short() {
		t.Skip("trains models in full")
	}
	s := newShell(t)
	between := func(cell string, low, high float64) {
		t.Helper()
		if v := must(strconv.ParseFloat(cell, 64)); v < low || v > high {
			t.Errorf("got %v, want %v to %v", v, low, high)
		}
	}
	for _, name := range []string{"newest-first.csv", "dose-zero.txt", "clock-change.csv", "spots.csv"} {
		s.copyCase(name)
	}
	s.refused("fit newest-first.csv --state level --dt 1 --out rising", "say --time year,month,day")
	s.write("fit.toml", "time = [\"year\", \"month\", \"day\"]\nmissing = [-999]\n")
	s.run("fit newest-first.csv --state level --config fit.toml --out rising")
	s.write("points.csv", "level,DV\n35,25\n")
	between(s.csv("field rising points.csv", "level,drift_level,diffusion_level", 1)[0][1], 0.46, 0.56)

	s.run("fit dose-zero.txt --state DV --time TIME --id ID --missing DV=0 --out doses")
	forecast := s.csv("predict doses points.csv", "DV_mean,DV_std,DV_q0.05,DV_q0.95", 1)[0]
	between(forecast[0], 24.5, 25.5)
	s.write("clean.txt", regexp.MustCompile(`(?m)^.* 0\n`).ReplaceAllString(s.read("dose-zero.txt"), ""))
	s.run("fit clean.txt --state DV --time TIME --id ID --out clean")
	if s.run("predict doses points.csv") != s.run("predict clean points.csv") {
		t.Error("the zeros were not left out")
	}

	for line, mention := range map[string]string{
		"clock-change.csv --state temp --time time --out clock":                      "line 27 (2023-10-29 02:00:00)",
		"spots.csv --state POSITION_X,POSITION_Y --time FRAME --id TRACK_ID --out p": "2 row(s) repeat the time",
	} {
		c := s.command("fit --model linear --epochs 5 " + line)
		s.expect(c, 0)
		if !strings.Contains(fmt.Sprint(c.Stderr), mention) {
			t.Errorf("%s says %s", line, c.Stderr)
		}
	}
}
