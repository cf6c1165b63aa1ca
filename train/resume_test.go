package train

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/synthetic"
	"github.com/nsde/nsde/predict"
)

// small takes 100 updates, 5 to an epoch.
var small = Settings{Target: []string{"y"}, Members: 2, Epochs: 20, Batch: 18, Width: 8}

func smallTable() *data.Table { return curve(1, 100, noisySine) }

func fitUntil(t *testing.T, table *data.Table, s Settings, dir string, update, threads int) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Fit(ctx, table, s, Options{Options: predict.Options{Threads: threads}, Dir: dir, Resume: true, tamper: func(m *member) {
		if m.Update+1 == update {
			cancel()
		}
	}})
	return err
}

func TestResumeGivesTheSameBits(t *testing.T) {
	series := Settings{State: []string{"x"}, Time: "t", Epochs: 20, Batch: 16, Width: 4, Steps: 2}
	for table, s := range map[*data.Table]Settings{smallTable(): small, synthetic.OU(0.5, 1, 100, 0.01).Sample(1): series} {
		whole, broken := t.TempDir(), t.TempDir()
		if err := fitUntil(t, table, s, whole, -1, 2); err != nil {
			t.Fatal(err)
		}
		for threads, update := range []int{3, 37} {
			if err := fitUntil(t, table, s, broken, update, threads+1); !errors.Is(err, context.Canceled) {
				t.Fatalf("stopping at update %d gave %v", update, err)
			}
		}
		must(Resume(t.Context(), table, 0, Options{Options: predict.Options{Threads: 8}, Dir: broken}))
		for _, name := range []string{checkpoints.Checkpoint, checkpoints.Metrics, checkpoints.Sample} {
			if !bytes.Equal(must(os.ReadFile(filepath.Join(whole, name))), must(os.ReadFile(filepath.Join(broken, name)))) {
				t.Errorf("%s differs after a resume", name)
			}
		}
	}
}

func TestFinishedRunTrainsFurther(t *testing.T) {
	o := Options{Dir: t.TempDir()}
	first := must(Fit(t.Context(), smallTable(), small, o))
	further := must(Resume(t.Context(), smallTable(), 60, o))
	if last := further.History[len(further.History)-1]; last.Epoch <= 20 || !slices.Equal(further.History[:len(first.History)], first.History) {
		t.Errorf("the history ends at %+v", last)
	}
	_, err := Resume(t.Context(), smallTable(), 10, o)
	refused(t, err, "can only grow")
}

func TestResumeRefusesChanges(t *testing.T) {
	o := Options{Dir: t.TempDir()}
	must(Fit(t.Context(), smallTable(), small, o))
	_, err := Fit(t.Context(), smallTable(), small, o)
	refused(t, err, "is not empty")

	o.Resume = true
	wider, changed := small, smallTable()
	wider.Width = 9
	changed.Columns[0].Numbers[50] += 1e-6
	_, err = Fit(t.Context(), smallTable(), wider, o)
	refused(t, err, "--width is 9 here and 8 in the run")
	_, err = Fit(t.Context(), changed, small, o)
	refused(t, err, `differs in column "x"`)
	_, err = Fit(t.Context(), curve(1, 101, noisySine), small, o)
	refused(t, err, "101 usable rows, and had 100")

	defer must(checkpoints.Lock(o.Dir)).Unlock()
	_, err = Fit(t.Context(), smallTable(), small, o)
	refused(t, err, "another nsde is writing")
}

func TestNaNGradient(t *testing.T) {
	one := small
	one.Members = 1
	snapshot := func(m *member) []float32 { return slices.Concat(m.weights, m.average, m.first, m.second) }
	var before []float32
	var notes string
	o := Options{Options: predict.Options{Notify: func(note string) { notes += note }}, tamper: func(m *member) {
		if m.Update == 20 {
			before, m.grad[3] = snapshot(m), float32(math.NaN())
		} else if m.Update == 21 && !slices.Equal(before, snapshot(m)) {
			t.Error("the NaN changed the weights or the optimiser")
		}
	}}
	if must(Fit(t.Context(), smallTable(), one, o)); !strings.Contains(notes, "1 update(s) were skipped") {
		t.Errorf("the notes are %q", notes)
	}

	o.Dir, o.tamper = t.TempDir(), func(m *member) {
		if m.Update >= 20 {
			m.grad[0] = float32(math.Inf(1))
		}
	}
	if _, err := Fit(t.Context(), smallTable(), one, o); !errors.Is(err, ErrDiverged) {
		t.Fatalf("the error is %v", err)
	}
	if saved := must(checkpoints.Read(filepath.Join(o.Dir, checkpoints.Checkpoint))); !slices.Equal(saved.Tensors["training0.weights"].F32, before[:len(before)/4]) {
		t.Error("the checkpoint does not hold the last finite weights")
	}
}

var writeFixtures = flag.Bool("write-fixtures", false, "write the run folders in testdata that are missing")

// Every later release must open these folders, predict the same from them, and train them further.
func TestFormat1StillOpens(t *testing.T) {
	for name, s := range map[string]Settings{
		"table":  {Target: []string{"y"}, Members: 2, Epochs: 10, Width: 4, Augment: new(2), Bins: new(3)},
		"series": {State: []string{"x", "y"}, Dt: 0.5, Epochs: 10, Width: 4, Steps: 2},
	} {
		dir, table := filepath.Join("testdata", "format1", name), must(data.Read(filepath.Join("testdata", "format1", "data.csv"), data.Options{}))
		if *writeFixtures && must(checkpoints.Vacant(dir)) {
			m := must(Fit(t.Context(), table, s, Options{Dir: dir}))
			must(0, checkpoints.WriteJSON(dir+".json", must(m.Evaluate(table, predict.Request{})).ByName()))
		}
		var want map[string]float64
		must(0, checkpoints.ReadJSON(dir+".json", &want))
		loaded := must(Load(dir, predict.Options{}))
		for score, got := range must(loaded.Evaluate(table, predict.Request{})).ByName() {
			within(t, name+" "+score, got, want[score]-1e-4, want[score]+1e-4)
		}
		copied := t.TempDir()
		must(0, os.CopyFS(copied, os.DirFS(dir)))
		if further := must(Resume(t.Context(), table, 20, Options{Dir: copied})); loaded.Sample == nil || len(further.History) <= len(loaded.History) {
			t.Errorf("%s lost its sample, or did not train further", name)
		}
	}
}
