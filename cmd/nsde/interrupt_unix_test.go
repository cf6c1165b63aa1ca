//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/internal/expect"
)

// startAndAwaitSave returns once the command has written a new checkpoint.
func (s shell) startAndAwaitSave(line string) *exec.Cmd {
	s.Helper()
	path := filepath.Join(s.dir, "run", "checkpoint.safetensors")
	c := s.command(line)
	before, _ := os.ReadFile(path)
	must(0, c.Start())
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		if now, err := os.ReadFile(path); err == nil && string(now) != string(before) {
			return c
		}
	}
	_ = c.Process.Kill()
	s.Fatalf("no checkpoint appeared: %v\n%s", c.Wait(), c.Stderr)
	return nil
}

func TestSignalsSaveAndResumeKeepsTheBits(t *testing.T) {
	if testing.Short() {
		t.Skip("trains a model in full")
	}
	s := newShell(t)
	const fit = "fit table.csv --target y --members 2 --epochs 1200 --resume --out "
	s.run(fit + "whole")
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGINT} {
		c := s.startAndAwaitSave(fit + "run --threads 1 --save-every 1ms")
		must(0, c.Process.Signal(signal))
		sent := time.Now()
		if err := c.Wait(); c.ProcessState.ExitCode() != 128+int(signal) || time.Since(sent) > 5*time.Second {
			t.Fatalf("%v gave %v after %v\n%s", signal, err, time.Since(sent), c.Stderr)
		}
	}
	s.run("resume run")
	for _, name := range []string{"/checkpoint.safetensors", "/metrics.csv"} {
		if s.read("run"+name) != s.read("whole"+name) {
			t.Errorf("%s differs from the unbroken run's", name)
		}
	}
}

func TestAKillNeverLosesTheCheckpoint(t *testing.T) {
	s := newShell(t)
	rng := rand.New(rand.NewPCG(1, 1))
	kills := 50
	if testing.Short() {
		kills = 3
	}
	for range kills {
		// With a check after every update and a save after every check, most of the time goes to saving.
		c := s.startAndAwaitSave("fit table.csv --target y --members 1 --width 256 --depth 2 --steps 2 --batch 4 " +
			"--epochs 1 --save-every 1ns --out run")
		time.Sleep(time.Duration(rng.IntN(30_000)) * time.Microsecond)
		_ = c.Process.Kill() // it may have ended
		_ = c.Wait()
		must(checkpoints.Load(filepath.Join(s.dir, "run"), t.Logf))
		must(0, os.RemoveAll(filepath.Join(s.dir, "run")))
	}
}

func TestAFailedSaveIsLoudAndHarmless(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run")
	run, before := filepath.Join(s.dir, "run"), s.read("run/checkpoint.safetensors")
	check := func(c *exec.Cmd, cause string) {
		t.Helper()
		if message := s.expect(c, 1); !strings.Contains(message, "saving run/") || !strings.Contains(message, cause) ||
			s.read("run/checkpoint.safetensors") != before {
			t.Errorf("the message is %q, or the checkpoint changed", message)
		}
	}

	denied := s.asAnotherUser(s.command("resume run --epochs 30"))
	must(0, os.Chmod(run, 0o555))
	check(denied, "permission denied")
	must(0, os.Chmod(run, 0o755))

	check(s.limited("-f 4", "resume run --epochs 30"), "file too large")
}

// asAnotherUser runs a command as nobody if the tests run as root, whom permissions do not bind.
func (s shell) asAnotherUser(c *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		const nobody = 65534
		c.Path = filepath.Join(s.dir, "nsde")
		c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		must(0, os.WriteFile(c.Path, must(os.ReadFile(must(os.Executable()))), 0o755))
		must(0, os.Chmod(filepath.Dir(s.dir), 0o755))
	}
	return c
}

// limited is a command under a ulimit, which stands in for a full disk.
func (s shell) limited(limit, line string) *exec.Cmd {
	c := s.command(line)
	c.Args = append([]string{"sh", "-c", "ulimit " + limit + `; exec "$@"`, "sh"}, c.Args...)
	c.Path = must(exec.LookPath("sh"))
	return c
}

func TestASecondUserResumes(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as two users")
	}
	s := newShell(t)
	s.run(quickFit + "run --keep-rows")
	s.chmod("run", 0o777)
	// the second is that of format 1
	for epochs, lock := range map[int]os.FileMode{30: s.mode("run/.lock"), 40: 0o600} {
		s.chmod("run/.lock", lock)
		s.expect(s.asAnotherUser(s.command(fmt.Sprint("resume run --keep-rows --epochs ", epochs))), 0)
	}
	if s.mode("run/sample.safetensors") != 0o600 {
		t.Error("the rows are no longer private")
	}
}

func TestTheSearchStopsAndResumes(t *testing.T) {
	s := newShell(t)
	const fit = "fit series.csv --state x --time t --epochs 3 --out "
	s.run(fit + "whole")
	c := s.startAndAwaitSave(fit + "run")
	must(0, c.Process.Signal(syscall.SIGTERM))
	if err := c.Wait(); c.ProcessState.ExitCode() != 143 ||
		!strings.Contains(s.read("run/checkpoint.safetensors"), `choice\":{`) ||
		strings.Contains(s.read("run/checkpoint.safetensors"), "chosen") {
		t.Fatalf("it did not stop within the search: %v\n%s", err, c.Stderr)
	}
	if message := s.expect(s.command("eval run series.csv"), 1); !strings.Contains(message, "no trained weights") {
		t.Errorf("the message is %q", message)
	}
	s.run("resume run")
	if s.read("run/checkpoint.safetensors") != s.read("whole/checkpoint.safetensors") {
		t.Error("the run differs from the unbroken one")
	}
}

// Each command waits for input that never comes, so only the signal can end it.
func TestEveryCommandAnswersASignal(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run")
	for _, line := range []string{
		"fit - --target y --out new", "resume run --data -", "compare - --target y", "describe -", "predict run -",
		"eval run -", "analyze run --data -", "report run --data -", "export run --data - --out model.onnx",
	} {
		c := s.command(line)
		input := must(c.StdinPipe())
		must(0, c.Start())
		must(io.WriteString(input, "x1,x2,y\n"+strings.Repeat("1,2,3\n", 30_000))) // more than a pipe holds
		must(0, c.Process.Signal(syscall.SIGTERM))
		if err := c.Wait(); c.ProcessState.ExitCode() != 143 {
			t.Errorf("%s: %v\n%s", line, err, c.Stderr)
		}
	}
}

func TestOutputEndsWithAWholeLine(t *testing.T) {
	expect.Slow(t)
	s := newShell(t)
	s.run(quickFit + "run")
	rows := "x1,x2\n" + strings.Repeat("0.25,0.5\n", streamRows)
	s.write("long.csv", rows)
	s.write("typo.csv", rows+"0.25,O.5\n")
	check := func(what, output string) {
		t.Helper()
		if lines := strings.Split(output, "\n"); len(lines) < 3 || lines[len(lines)-1] != "" {
			t.Errorf("%s, the output ends in %q", what, lines[len(lines)-1])
		}
	}

	failing := s.command("predict run typo.csv")
	s.expect(failing, 1)
	check("after an error", fmt.Sprint(failing.Stdout))

	full := s.limited("-f 9", "predict run long.csv")
	full.Stdout = must(os.Create(filepath.Join(s.dir, "out.csv")))
	s.expect(full, 1)
	check("on a full disk", s.read("out.csv"))

	for _, flags := range []string{"", " --json"} {
		c := s.command("predict run long.csv" + flags)
		c.Stdout = nil
		output := bufio.NewReader(must(c.StdoutPipe()))
		must(0, c.Start())
		must(output.Peek(1))
		must(0, c.Process.Signal(syscall.SIGTERM))
		must(c.Process.Wait()) // while the pipe is full
		check("after a signal", string(must(io.ReadAll(output))))
	}
}

func TestAStoppedRunSaysSoWhereverItGoes(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run")
	finished := s.run("predict run table.csv")
	c := s.startAndAwaitSave("resume run --epochs 6000000 --save-every 1ms")
	must(0, c.Process.Kill())
	_ = c.Wait()

	s.run("export run --format safetensors --out model.safetensors")
	s.run("export run --out model.onnx")
	for _, line := range []string{"predict run table.csv", "predict model.safetensors table.csv"} {
		c := s.command(line)
		s.expect(c, 0)
		if !strings.Contains(fmt.Sprint(c.Stderr), "has not finished training") {
			t.Errorf("%s says %q", line, c.Stderr)
		}
	}
	s.keys("eval model.safetensors table.csv", "unfinished")
	if !strings.Contains(s.read("model.onnx"), "has not finished training") {
		t.Error("the ONNX model does not say that it is unfinished")
	}

	s.run("resume run --epochs 20")
	if s.run("predict run table.csv") != finished {
		t.Error("taking the longer schedule back did not give the model from before it")
	}
}
