package train

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/predict"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write the run folders of today's format, if they are missing")

func readCase(name string, o data.Options) *data.Table {
	return must(data.Read(filepath.Join("..", "data", "testdata", "cases", name), o))
}

// stillOpens checks that a run folder scores a table as its release did, finds its sample, and trains further.
func stillOpens(t *testing.T, dir string, table *data.Table) {
	var want map[string]any
	must(0, disk.ReadJSON(dir+".json", &want))
	loaded := must(Load(dir, predict.Options{}))
	for score, got := range must(loaded.Evaluate(table, predict.Request{})).ByName() {
		tolerance := 1e-4
		if loaded.Clock != nil && loaded.CellsAsStored && score != "rows" { // the release sampled other paths
			tolerance = 0.02*math.Abs(want[score].(float64)) + 0.02
		}
		expect.Within(t, dir+" "+score, got, want[score].(float64)-tolerance, want[score].(float64)+tolerance)
	}
	kept := loaded.Sample
	must(0, loaded.UseData(table))
	heldOtherRows := loaded.Clock != nil && loaded.CellsAsStored
	if kept != nil && !heldOtherRows &&
		string(must(kept.File().Encode())) != string(must(loaded.Sample.File().Encode())) {
		t.Errorf("%s: the sample from the data is not the one that the run keeps", dir)
	}

	copied := t.TempDir()
	must(0, os.CopyFS(copied, os.DirFS(dir)))
	must(Resume(t.Context(), table, 20, Options{Dir: copied}))
	further := must(Load(copied, predict.Options{}))
	if len(further.History) <= len(loaded.History) || further.UseData(table) != nil {
		t.Errorf("%s did not train further, or then reads its data otherwise", dir)
	}
}

// Every later release must open these folders.
func TestEveryFormatStillOpens(t *testing.T) {
	table := must(data.Read("testdata/format1/data.csv", data.Options{}))
	for name, s := range map[string]Settings{
		"table":  {Target: []string{"y"}, Members: 2, Epochs: 10, Width: 4, Augment: new(2), Bins: new(3)},
		"series": {State: []string{"x", "y"}, Dt: 0.5, Epochs: 10, Width: 4, Steps: 2},
	} {
		newest := filepath.Join("testdata", fmt.Sprint("format", checkpoints.Format), name)
		if *writeFixtures && must(checkpoints.Vacant(newest)) {
			m := must(Fit(t.Context(), table, s, Options{Dir: newest, DataPath: "-", KeepRows: true}))
			scores := must(m.Evaluate(table, predict.Request{})).ByName()
			must(0, os.WriteFile(newest+".json", must(json.Marshal(scores)), 0o644))
		}
		for format := 1; format <= checkpoints.Format; format++ {
			stillOpens(t, filepath.Join("testdata", fmt.Sprint("format", format), name), table)
		}
	}
}

// These files read otherwise today, and a run of format 1 must get the numbers that it was fitted on.
func TestFormat1KeepsItsReading(t *testing.T) {
	for _, dir := range must(filepath.Glob("testdata/format1/cases/*/checkpoint.safetensors")) {
		dir = filepath.Dir(dir)
		stillOpens(t, dir, readCase(filepath.Base(dir), data.Options{}))
	}
	table := readCase("percent.xlsx", data.Options{})
	if err := must(predict.Load("testdata/format1/cases/percent.xlsx",
		predict.Options{})).UseData(table.Select([]int{0})); err == nil {
		t.Error("other data are taken for the training data")
	}
}

// A comparison or a sweep that a run of format 1 began must not mix two readings of one file.
func TestAFitCanReadLikeARunOfFormat1(t *testing.T) {
	for _, dir := range must(filepath.Glob("testdata/format1/cases/*/checkpoint.safetensors")) {
		dir = filepath.Dir(dir)
		old := must(Load(dir, predict.Options{}))
		table := readCase(filepath.Base(dir), old.ReadOptions(data.Options{}))
		k := must(newTask(table, old.Settings, Options{Brief: family.Brief{ReadsLike: old.Core}}))
		known := slices.Concat(old.Inputs, old.Targets)
		for _, got := range slices.Concat(k.model.Inputs, k.model.Targets) {
			same := func(f data.Feature) bool { return f.Name == got.Name && f.Kind == got.Kind && f.Mean == got.Mean }
			if !slices.ContainsFunc(known, same) {
				t.Errorf("%s: %+v is not among %+v", dir, got, known)
			}
		}
	}
}

func TestARunOfFormat1ThatLearnedNothingSaysSo(t *testing.T) {
	f := must(checkpoints.Read("testdata/format1/table/checkpoint.safetensors"))
	s := must(storedIn("run", f))
	s.BestUpdate = 0
	must(0, f.SetJSON("training", s))
	var told string
	must(predict.Families.Serve("run", f, "", predict.Options{Notify: func(message string) { told = message }}))
	if !strings.Contains(told, "starting weights") {
		t.Errorf("the user is told %q", told)
	}
}
