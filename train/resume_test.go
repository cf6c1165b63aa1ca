package train

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/predict"
)

// small takes 100 updates, 5 to an epoch.
var small = Settings{Target: []string{"y"}, Members: 2, Epochs: 20, Batch: 18, Width: 8}

func smallTable() *data.Table { return datatest.Curve(1, 100, datatest.NoisySine) }

func fitUntil(t *testing.T, table *data.Table, s Settings, dir string, update, threads int) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Fit(ctx, table, s,
		Options{Options: predict.Options{Threads: threads}, Dir: dir, Resume: true, tamper: func(m *member) {
			if m.Update+1 == update {
				cancel()
			}
		}})
	return err
}

func TestResumeGivesTheSameBits(t *testing.T) {
	series := Settings{State: []string{"x"}, Time: "t", Epochs: 20, Batch: 16, Width: 4, Steps: 2}
	for table, s := range map[*data.Table]Settings{
		smallTable():                             small,
		datatest.OU(0.5, 1, 100, 0.01).Sample(1): series,
	} {
		whole := t.TempDir()
		broken := t.TempDir()
		if err := fitUntil(t, table, s, whole, -1, 2); err != nil {
			t.Fatal(err)
		}
		for threads, update := range []int{3, 17} {
			if err := fitUntil(t, table, s, broken, update, threads+1); !errors.Is(err, context.Canceled) {
				t.Fatalf("stopping at update %d gave %v", update, err)
			}
		}
		must(Resume(t.Context(), table, 0, Options{Options: predict.Options{Threads: 8}, Dir: broken}))
		for _, name := range []string{checkpoints.Checkpoint, checkpoints.Metrics} {
			if !bytes.Equal(must(os.ReadFile(filepath.Join(whole, name))),
				must(os.ReadFile(filepath.Join(broken, name)))) {
				t.Errorf("%s differs after a resume", name)
			}
		}
	}
}

func TestFinishedRunTrainsFurther(t *testing.T) {
	o := Options{Dir: t.TempDir()}
	first := must(Fit(t.Context(), smallTable(), small, o))
	further := must(Resume(t.Context(), smallTable(), 60, o))
	if last := further.History[len(further.History)-1]; last.Epoch <= 20 ||
		!slices.Equal(further.History[:len(first.History)], first.History) {
		t.Errorf("the history ends at %+v", last)
	}
}

func TestResumeRefusesChanges(t *testing.T) {
	o := Options{Dir: t.TempDir()}
	must(Fit(t.Context(), smallTable(), small, o))
	_, err := Fit(t.Context(), smallTable(), small, o)
	expect.Refused(t, err, "is not empty")

	o.Resume = true
	wider := small
	changed := smallTable()
	wider.Width = 9
	changed.Columns[0].Numbers[50] += 1e-6
	_, err = Fit(t.Context(), smallTable(), wider, o)
	expect.Refused(t, err, "Width is 9 here and 8 in the run")
	_, err = Fit(t.Context(), changed, small, o)
	expect.Refused(t, err, `differs in column "x"`)
	_, err = Fit(t.Context(), datatest.Curve(1, 101, datatest.NoisySine), small, o)
	expect.Refused(t, err, "101 usable rows, and had 100")

	defer must(checkpoints.Lock(o.Dir, t.Errorf)).Unlock()
	_, err = Fit(t.Context(), smallTable(), small, o)
	expect.Refused(t, err, "another nsde is writing")
}

func TestNaNGradient(t *testing.T) {
	one := small
	one.Members = 1
	snapshot := func(m *member) []float32 { return slices.Concat(m.weights, m.average, m.first, m.second) }
	var before []float32
	var notes string
	o := Options{Options: predict.Options{Notify: func(note string) { notes += note }}, tamper: func(m *member) {
		if m.Update == 20 {
			before = snapshot(m)
			m.grad[3] = float32(math.NaN())
		} else if m.Update == 21 && !slices.Equal(before, snapshot(m)) {
			t.Error("the NaN changed the weights or the optimiser")
		}
	}}
	must(Fit(t.Context(), smallTable(), one, o))
	if !strings.Contains(notes, "1 update(s) were skipped") {
		t.Errorf("the notes are %q", notes)
	}

	o.Dir = t.TempDir()
	o.tamper = func(m *member) {
		if m.Update >= 20 {
			m.grad[0] = float32(math.Inf(1))
		}
	}
	if _, err := Fit(t.Context(), smallTable(), one, o); !errors.Is(err, ErrDiverged) {
		t.Fatalf("the error is %v", err)
	}
	if saved := must(checkpoints.Read(filepath.Join(o.Dir,
		checkpoints.Checkpoint))); !slices.Equal(saved.Tensors["training0.weights"].F32, before[:len(before)/4]) {
		t.Error("the checkpoint does not hold the last finite weights")
	}
}

func TestFewerEpochsTakeBackALongerSchedule(t *testing.T) {
	for _, epochs := range []int{10, 25, 60} { // the run has had 20 epochs, and goes on for 10 more
		o := Options{Dir: t.TempDir()}
		must(Fit(t.Context(), smallTable(), small, o))
		mistyped := small
		mistyped.Epochs = 60_000
		if err := fitUntil(t, smallTable(), mistyped, o.Dir, 150, 2); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		r := must(Resume(t.Context(), smallTable(), epochs, o))
		last := r.History[len(r.History)-1].Epoch
		if !r.Finished() || r.Settings.Epochs != epochs || last > max(31, float64(epochs)) ||
			epochs == 60 && last < 40 {
			t.Errorf("with %d epochs, the run is %s at epoch %v", epochs, r.Status, last)
		}
	}
}

func damage(path string) {
	content := must(os.ReadFile(path))
	content[len(content)-1] ^= 1
	must(0, os.WriteFile(path, content, 0o644))
}

func TestUntrainedWeightsAreNeverServed(t *testing.T) {
	o := Options{Dir: t.TempDir()}
	fitted := must(Fit(t.Context(), smallTable(), small, o))
	damage(filepath.Join(o.Dir, checkpoints.Checkpoint))
	if loaded := must(Load(o.Dir, predict.Options{})); !loaded.Finished() ||
		lawAt(loaded, 1).CDF(0) != lawAt(fitted, 1).CDF(0) {
		t.Error("the previous checkpoint is not the finished model")
	}

	released := t.TempDir()
	must(0, os.CopyFS(released, os.DirFS("testdata/format1/table")))
	damage(filepath.Join(released, checkpoints.Checkpoint))
	_, err := predict.Load(released, predict.Options{})
	expect.Refused(t, err, "no trained weights")

	uphill := func(m *member) {
		for i := range m.grad {
			m.grad[i] *= -1
		}
	}
	if r, err := Fit(t.Context(), smallTable(), small, Options{tamper: uphill}); err == nil && r.BestUpdate == 0 {
		t.Error("training that only did harm gave the starting weights as its result")
	}
}

func TestAFitThatCannotFitIsRefused(t *testing.T) {
	defer func(before func() int64) { memoryLimit = before }(memoryLimit)
	memoryLimit = func() int64 { return 200 << 20 }
	wide := small
	dir := filepath.Join(t.TempDir(), "run")
	wide.Width = 2000
	_, err := Fit(t.Context(), smallTable(), wide, Options{Dir: dir})
	expect.Refused(t, err, "GB of memory")
	if !must(checkpoints.Vacant(dir)) {
		t.Error("the refused fit left files")
	}
	must(Fit(t.Context(), smallTable(), small, Options{}))
}

func TestMemoryDoesNotGrowWithRowsTimesLevels(t *testing.T) {
	const rows, levels = 40_000, 100
	var text strings.Builder
	text.WriteString("a,b,y\n")
	for row := range rows {
		fmt.Fprintf(&text, "a%d,b%d,%d\n", row%levels, row/7%levels, row*row%17)
	}
	table := csv(text.String())
	for _, s := range []Settings{
		{Target: []string{"y"}, Members: 1}, {State: []string{"y"}, Dt: 1, Covariates: []string{"a", "b"}},
	} {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		r := must(newRun(t.Context(), must(newTask(table, s, Options{})), Options{}))
		runtime.GC()
		runtime.ReadMemStats(&after)
		const allIndicators = rows * 2 * levels * 4
		expect.Within(t, "share of all indicators",
			(float64(after.HeapAlloc)-float64(before.HeapAlloc))/allIndicators, -1, 0.3)
		runtime.KeepAlive(r)
	}
}
