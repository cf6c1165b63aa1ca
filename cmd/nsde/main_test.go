package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/internal/expect"
)

// The tests run this binary again, as the command.
func TestMain(m *testing.M) {
	if os.Getenv("NSDE_TEST_AS_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shell runs commands in a folder that has table.csv and series.csv.
type shell struct {
	*testing.T
	dir string
}

func newShell(t *testing.T) shell {
	s := shell{t, t.TempDir()}
	s.write("table.csv", string(demoData(rand.New(rand.NewPCG(1, 1)), 200)))
	series := datatest.OU(0.5, 1, 400, 0.1).Sample(1)
	text := "t,x\n"
	for row := range series.Rows {
		text += fmt.Sprintf("%.1f,%.4f\n", series.Columns[1].Numbers[row], series.Columns[2].Numbers[row])
	}
	s.write("series.csv", text)
	return s
}

func (s shell) write(name, text string) {
	must(0, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644))
}
func (s shell) read(name string) string { return string(must(os.ReadFile(filepath.Join(s.dir, name)))) }

func (s shell) rename(from, to string) {
	must(0, os.Rename(filepath.Join(s.dir, from), filepath.Join(s.dir, to)))
}

// refused runs a command that must fail with a message that mentions something.
func (s shell) refused(line, mention string) {
	s.Helper()
	if message := s.expect(s.command(line), 1); !strings.Contains(message, mention) {
		s.Errorf("%s: the message is %q, want one that mentions %q", line, message, mention)
	}
}

func (s shell) command(line string) *exec.Cmd {
	c := exec.Command(must(os.Executable()), strings.Fields(line)...)
	c.Dir = s.dir
	c.Env = append(os.Environ(), "NSDE_TEST_AS_COMMAND=1")
	c.Stdout = new(bytes.Buffer)
	c.Stderr = new(bytes.Buffer)
	return c
}

// expect runs a command, and returns its output if it succeeded or else its messages.
func (s shell) expect(c *exec.Cmd, status int) string {
	s.Helper()
	if err := c.Run(); c.ProcessState.ExitCode() != status {
		s.Fatalf("%v: %v, want status %d\n%s", c.Args[1:], err, status, c.Stderr)
	}
	if status != 0 {
		return fmt.Sprint(c.Stderr)
	}
	return fmt.Sprint(c.Stdout)
}

func (s shell) run(line string) string {
	s.Helper()
	return s.expect(s.command(line), 0)
}

// keys runs a command with --json, and requires numbers or other values at the given paths.
func (s shell) keys(line string, paths ...string) {
	s.Helper()
	var root any
	must(0, json.Unmarshal([]byte(s.run(line+" --json")), &root))
	for _, path := range paths {
		at := root
		for key := range strings.SplitSeq(path, ".") {
			if list, ok := at.([]any); ok {
				at = list[0]
			}
			at = at.(map[string]any)[key]
			if at == nil {
				s.Fatalf("%s has no %s", line, path)
			}
		}
	}
}

func (s shell) csv(line, header string, rows int) [][]string {
	s.Helper()
	all := must(csv.NewReader(strings.NewReader(s.run(line))).ReadAll())
	if strings.Join(all[0], ",") != header || len(all) != rows+1 {
		s.Fatalf("%s printed %v and %d rows", line, all[0], len(all)-1)
	}
	return all[1:]
}

const quickFit = "fit table.csv --target y --members 2 --width 8 --epochs 20 --out "

func TestTableCommands(t *testing.T) {
	s := newShell(t)
	s.keys("describe table.csv", "rows", "columns.name", "columns.kind", "columns.missing", "columns.mean")
	s.run(quickFit + "run")
	s.keys("eval run table.csv", "rows", "rmse", "nll", "crps", "coverage90")
	s.keys("predict run table.csv", "y_mean", "y_std")
	s.keys("compare table.csv --target y --epochs 2 --first 2 --out both --models sde,linear",
		"models.model", "models.parameters", "models.seconds", "models.rmse", "models.nll_se")
	if !testing.Short() {
		s.keys("analyze run", "constants.lambda0", "constants.lambda1", "constants.growth", "constants.growth_observed",
			"pairs.lower", "pairs.gramian", "pairs.action",
			"pairs.upper", "pairs.converged", "maurey.variance", "maurey.variance_bound", "maurey.curve.n",
			"maurey.curve.predicted", "maurey.curve.measured", "maurey.curve.selected")
	}

	s.write("new.csv", "note,X2,x1\n=1+1,0.5,0\n007,,1\n")
	rows := s.csv("predict run new.csv --keep note --quantiles 0.1,0.5", "note,y_mean,y_std,y_q0.1,y_q0.5", 2)
	if rows[0][0] != "'=1+1" || rows[1][0] != "007" {
		t.Errorf("the kept cells are %q and %q", rows[0][0], rows[1][0])
	}
	var mean, chosen, spread float64
	must(fmt.Sscan(rows[0][1]+" "+rows[0][2]+" "+
		s.csv("predict run new.csv --paths 16", "y_mean,y_std,y_q0.05,y_q0.95", 2)[0][0], &mean, &spread, &chosen))
	if mean == chosen || math.Abs(mean-chosen) > spread/3 {
		t.Errorf("the mean is %v ± %v, and %v from chosen paths", mean, spread, chosen)
	}

	s.run("export run --format safetensors --out model.safetensors")
	s.rename("run", "moved")
	piped := s.command("predict model.safetensors -")
	piped.Stdin = strings.NewReader(s.read("new.csv"))
	if s.expect(piped, 0) != s.run("predict moved new.csv") {
		t.Error("the export and the moved folder predict differently")
	}
}

func TestSeriesCommands(t *testing.T) {
	s := newShell(t)
	s.run("fit series.csv --state x --time t --epochs 20 --out run")
	s.keys("eval run series.csv", "rows", "rmse", "nll", "crps", "coverage90", "linear.nll", "random_walk.nll")
	if text := s.run("eval run series.csv"); !strings.Contains(text, "residuals of") {
		t.Errorf("eval does not check the residuals:\n%s", text)
	}
	s.run("fit table.csv --state x1,x2 --dt 1 --epochs 1 --steps 1 --out two")
	s.keys("eval two table.csv", "nll", "targets.x1.crps")
	s.write("short.csv", strings.Join(strings.Split(s.read("series.csv"), "\n")[:4], "\n"))
	if text := s.run("eval run short.csv"); !strings.Contains(text, "too few") || strings.Contains(text, "No fault") {
		t.Errorf("eval checks two residuals:\n%s", text)
	}
	s.keys("analyze run --from -0.3 --to 0.4 --horizon 2", "pairs.times", "pairs.path", "pairs.action")
	s.write("points.csv", "x\n0.1\nNA\n-0.2\n")
	s.csv("field run points.csv", "x,drift_x,diffusion_x", 3)
	if rows := s.csv("predict run points.csv --horizon 3", "x_mean,x_std,x_q0.05,x_q0.95", 3); rows[1][0] != "" {
		t.Errorf("a missing state gets %v", rows[1])
	}
	const simulate = "simulate run --from 0.1 --horizon 0.25 --every 0.1 --paths 40"
	if rows := s.csv(simulate, "path,time,x", 160); !slices.Equal(rows[0], []string{"0", "0", "0.1"}) ||
		!slices.Equal(rows[159][:2], []string{"39", "0.25"}) {
		t.Errorf("the rows go from %v to %v", rows[0], rows[159])
	}
	if s.run(simulate+" --threads 1") != s.run(simulate+" --threads 3") {
		t.Error("the number of threads changed the simulation")
	}
	s.run("report run")
	if strings.Count(s.read("run/report.html"), "<figure>") < 5 {
		t.Error("the report lacks figures")
	}
}

func TestDemoEndsWithItsReport(t *testing.T) {
	expect.Slow(t)
	s := newShell(t)
	var result struct {
		MeanError float64 `json:"mean_error"`
		Report    string
		Series    demoSeries
	}
	must(0, json.Unmarshal([]byte(s.run("demo --out demo --json")), &result))
	if page := s.read(result.Report); result.MeanError > 0.06 || strings.Count(page, "<figure>") != 6 ||
		strings.Contains(page, "src=") {
		t.Errorf("%+v, with %d figures", result, strings.Count(page, "<figure>"))
	}
	expect.Within(t, "measurement noise", result.Series.Structure.MeasurementNoise["x"], 0.135, 0.165)
	if !strings.Contains(s.read(result.Series.Report), "Likeliest transitions of x") {
		t.Error("the series' report shows no transition between its wells")
	}
}

func TestForecastSmoothAndBacktest(t *testing.T) {
	s := newShell(t)
	text := "shop,day,x\n"
	for row, line := range strings.Split(s.read("series.csv"), "\n")[1:401] {
		day := time.Date(2024, 1, 1+row%200, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		text += fmt.Sprintf("%s,%s,%s\n", []string{"=a", "b"}[row/200], day, strings.Split(line, ",")[1])
	}
	s.write("shops.csv", text)
	s.keys("fit shops.csv --state x --time day --id shop --epochs 5 --out run", "structure.measurement_noise.x",
		"structure.hidden", "structure.volatility", "structure.periods", "structure.nonlinear", "structure.stationary")
	const header = "id,time,x_mean,x_std,x_q0.05,x_q0.95"
	if rows := s.csv("forecast run shops.csv --horizon 3",
		header, 6); !slices.Equal(rows[2][:2], []string{"'=a", "2024-07-21"}) {
		t.Errorf("the third forecast is %v", rows[2])
	}
	s.write("future.csv", "shop,day,x\nb,2024-01-01,0.1\nb,2024-01-02,\nb,2024-01-03,0.3\nb,2024-01-09,\n")
	if rows := s.csv("forecast run future.csv", header, 1); rows[0][1] != "2024-01-09" {
		t.Errorf("the forecast is %v", rows[0])
	}
	if rows := s.csv("smooth run future.csv", header, 4); !strings.HasPrefix(rows[1][2], "0.") {
		t.Errorf("the gap is filled by %v", rows[1])
	}
	for flags, want := range map[string]int{"--after 2024-07-08": 20, "--horizon 50": 300, "--given 190": 20} {
		var scores struct{ Rows int }
		must(0, json.Unmarshal([]byte(s.run("eval run shops.csv --json "+flags)), &scores))
		if scores.Rows != want {
			t.Errorf("%s scores %d rows", flags, scores.Rows)
		}
	}
	s.refused("eval run shops.csv --after 2030-01-01", "no observation to score")
	s.run(quickFit + "table")
	s.refused("forecast table table.csv", "needs a model of a time series")
}

func TestUsersTextStaysText(t *testing.T) {
	s := newShell(t)
	text := "x,<script>\n"
	for i := range 60 {
		text += fmt.Sprintf("%d,%s\n", i%2, []string{"=cmd", "</svg><img>"}[i%2])
	}
	s.write("hostile.csv", text)
	s.run("fit hostile.csv --target <script> --members 1 --width 4 --augment 2 --epochs 30 --out run")
	s.run("report run")
	if strings.Contains(s.read("run/report.html"), "<script") || strings.Contains(s.read("run/report.html"), "<img") {
		t.Error("the report holds the file's text as markup")
	}
	if rows := s.csv("predict run hostile.csv", "<script>_class,<script>_p_</svg><img>,<script>_p_=cmd",
		60); rows[0][0] != "'=cmd" {
		t.Errorf("the class is written as %q", rows[0][0])
	}
}

func TestConfigFile(t *testing.T) {
	s := newShell(t)
	s.write("fit.toml", "target = \"y\"\nwidth = 5\nepochs = 1\nmembers = 1\nmax-growth = 0\n")
	s.run("fit table.csv --config fit.toml --width 6 --out run")
	s.run("fit table.csv --config run/config.toml --out again")
	if config := s.read("run/config.toml"); !strings.Contains(config, "width = 6\n") ||
		!strings.Contains(config, "max-growth = 0") ||
		s.read("run/checkpoint.safetensors") != s.read("again/checkpoint.safetensors") {
		t.Errorf("config.toml is wrong, or does not repeat the run:\n%s", config)
	}
}

func TestMistakesGetOneLine(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run")
	s.write("typo.toml", "widht = 3\n")
	for _, c := range []struct {
		line    string
		status  int
		mention string
	}{
		{"fit absent.csv --target y --out new", 1, "absent.csv"},
		{"fit table.csv --target z --out new", 1, `no column "z"`},
		{"fit table.csv --target y --out new --width 0", 2, "--width"},
		{"fit table.csv --target y --out new --model tree", 2, "--model"},
		{"fit table.csv --target y --out new --config typo.toml", 2, "widht"},
		{"fit table.csv --target y", 2, "--out"},
		{quickFit + "run", 1, "not empty"},
		{quickFit + ". --resume", 1, "holds no checkpoint"},
		{"predict run series.csv", 1, `no column "x1"`},
		{"predict run table.csv --quantiles 2", 2, "--quantiles"},
		{"predict run table.csv --steps 2000000", 2, "--steps"},
		{"resume table.csv", 1, "is a file"},
		{"predict . table.csv", 1, "holds no checkpoint"},
		{"analyze run --from 1,1 --to 0,0 --horizon -1", 2, "--horizon"},
		{"simulate run --from 1 --horizon 1", 1, "time series"},
		{"export run --out table.csv", 1, "not an export"},
		{"--config typo.toml", 2, "expected one of"},
		{"compare table.csv --target y --models sde --solver leap", 2, "--solver"},
		{"launch", 2, "launch"},
	} {
		lines := strings.Split(strings.TrimSpace(s.expect(s.command(c.line), c.status)), "\n")
		if last := lines[len(lines)-1]; !strings.HasPrefix(last, "nsde: ") || !strings.Contains(last, c.mention) {
			t.Errorf("%s: %q", c.line, lines)
		}
	}
	if _, err := os.Stat(filepath.Join(s.dir, "new")); err == nil {
		t.Error("a refused fit left a folder")
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	s := newShell(t)
	for name := range strings.FieldsSeq("demo describe fit resume predict eval compare analyze field simulate " +
		"report export sweep bench") {
		if help := s.run(name + " --help"); !strings.Contains(help, "  nsde "+name+" ") {
			t.Errorf("%s --help has no example", name)
		}
	}
}

func TestSweepReportSpansRunsThatFailed(t *testing.T) {
	s := newShell(t)
	s.write("sweep.toml", "data = \"table.csv\"\ntarget = \"y\"\nmembers = 1\nepochs = 2\n[grid]\n"+
		"rate = [0.001, 100.0]\n")
	s.run("sweep sweep.toml --out sweep")
	if !strings.Contains(s.read("sweep/report.html"), "<figure>") {
		t.Error("the report has no figure")
	}
}

func TestSweepRefusesWhatItCannotRank(t *testing.T) {
	s := newShell(t)
	for spec, mention := range map[string]string{
		"width = 0\n":                "width must be above 0",
		"[grid]\nmembers = [2, 8]\n": "cannot rank members",
	} {
		s.write("sweep.toml", "data = \"table.csv\"\ntarget = \"y\"\n"+spec)
		if message := s.expect(s.command("sweep sweep.toml --out sweep"), 1); !strings.Contains(message, mention) {
			t.Errorf("%q gives %s", spec, message)
		}
	}
}

func TestTheSameCommandResumes(t *testing.T) {
	s := newShell(t)
	s.write("fit.toml", "ignore = []\n")
	const fit = "fit table.csv --config fit.toml --target y --model resnet --paths 8 --batch 512 --members 1 " +
		"--epochs 2 --resume --out run"
	s.run(fit)
	s.run(fit)
	piped := s.command("resume run --data - --epochs 3")
	piped.Stdin = strings.NewReader(s.read("table.csv"))
	s.expect(piped, 0)
	if !strings.Contains(s.read("run/config.toml"), "table.csv") {
		t.Error("the run forgot where its data are")
	}
}

func TestUnseenLevelIsNamed(t *testing.T) {
	s := newShell(t)
	s.write("sites.csv", "site,none,y\n"+strings.Repeat("north,,1\nsouth,,2.5\nnorth,,1.2\n", 10))
	s.run("fit sites.csv --target y --category none --members 1 --width 4 --epochs 2 --out run")
	s.write("new.csv", "site,x\nnorth,1\neast,2\n")
	c := s.command("predict run new.csv")
	s.expect(c, 0)
	if !strings.Contains(fmt.Sprint(c.Stderr), `line 3, column "site": the model does not know the level "east"`) {
		t.Errorf("the messages are %s", c.Stderr)
	}
}

func TestBench(t *testing.T) {
	s := newShell(t)
	s.write("w.json",
		`[{"name": "odd", "d": 3, "width": 5, "depth": 1, "steps": 3, "batch": 7, "paths": 3,
		"noise": "full", "T": 1.0, "dtype": "float32"}]`)
	for _, mode := range []string{"train", "predict"} {
		s.keys("bench --workloads w.json --seconds 0.01 --mode "+mode, "workload", "mode", "ms_per_step",
			"gflops", "kernels")
	}
}

func TestSweepSkipsWhatIsDoneAndSurvivesFailures(t *testing.T) {
	s := newShell(t)
	const spec = "data = \"table.csv\"\ntarget = \"y\"\nmembers = 1\nignore = []\nepochs = 30\nseeds = [1, 2]\n" +
		"samples = 1\n[random]\nwidth = {min = 4, max = 9}\n[grid]\n"
	s.write("sweep.toml", spec+"rate = [1e-7, -1, 0.02]\n")
	var result struct {
		Ranking []struct {
			Settings       struct{ Rate float64 }
			Runs, Failures []string
		}
	}
	must(0, json.Unmarshal([]byte(s.run("sweep sweep.toml --out sweep --json")), &result))
	if r := result.Ranking; len(r) != 3 || r[0].Settings.Rate != 0.02 || len(r[0].Runs) != 2 ||
		len(r[2].Failures) != 2 {
		t.Fatalf("the ranking is %+v", r)
	}
	checkpoint := filepath.Join(s.dir, "sweep", result.Ranking[0].Runs[0], "checkpoint.safetensors")
	before := must(os.Stat(checkpoint))
	s.write("sweep.toml", spec+"rate = [0.01, 0.02]\n")
	if text := s.run("sweep sweep.toml --out sweep"); strings.Contains(text, "failed") ||
		!os.SameFile(before, must(os.Stat(checkpoint))) || !strings.Contains(s.read("sweep/report.html"), "0.01") {
		t.Error("the finished run was done again, or the new one was not")
	}
}

func TestEachFrontEndWordsSettingsItsOwnWay(t *testing.T) {
	s := newShell(t)
	s.run("fit table.csv --target y --model linear --epochs 1 --out run")
	s.run("report run")
	if !strings.Contains(s.read("run/report.html"), "fit with --model sde") {
		t.Error("the report does not name the flag")
	}
	s.write("mark.toml", "data = 'table.csv'\ntarget = 'y'\ndecimal = 'x'\n")
	s.refused("sweep mark.toml --out mark", ": decimal is point or comma")
	s.write("log.toml", "data = 'table.csv'\ntarget = 'y'\nlog = 'x1'\n")
	s.refused("sweep log.toml --out log", "every run")
	if ranking := s.read("log/sweep.json"); !strings.Contains(ranking, "as log needs") {
		t.Errorf("the ranking is %s", ranking)
	}
}
