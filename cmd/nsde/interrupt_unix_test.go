//go:build unix

package main

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsde/nsde/predict"
)

// startAndAwaitSave returns once the command has written a new checkpoint.
func (s shell) startAndAwaitSave(line string) *exec.Cmd {
	s.Helper()
	path, c := filepath.Join(s.dir, "run", "checkpoint.safetensors"), s.command(line)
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
	s, rng, kills := newShell(t), rand.New(rand.NewPCG(1, 1)), 50
	if testing.Short() {
		kills = 3
	}
	for range kills {
		// With a check after every update and a save after every check, most of the time goes to saving.
		c := s.startAndAwaitSave("fit table.csv --target y --members 1 --width 256 --depth 2 --steps 2 --batch 4 --epochs 1 --save-every 1ns --out run")
		time.Sleep(time.Duration(rng.IntN(30_000)) * time.Microsecond)
		_ = c.Process.Kill() // it may have ended
		_ = c.Wait()
		must(predict.Load(filepath.Join(s.dir, "run"), predict.Options{}))
		must(0, os.RemoveAll(filepath.Join(s.dir, "run")))
	}
}

func TestAFailedSaveIsLoudAndHarmless(t *testing.T) {
	s := newShell(t)
	s.run(quickFit + "run")
	run, before := filepath.Join(s.dir, "run"), s.read("run/checkpoint.safetensors")
	check := func(c *exec.Cmd, cause string) {
		t.Helper()
		if message := s.expect(c, 1); !strings.Contains(message, "saving run/") || !strings.Contains(message, cause) || s.read("run/checkpoint.safetensors") != before {
			t.Errorf("the message is %q, or the checkpoint changed", message)
		}
	}

	denied := s.command("resume run --epochs 30")
	if os.Geteuid() == 0 { // permissions do not bind root
		const nobody = 65534
		denied.Path, denied.SysProcAttr = filepath.Join(s.dir, "nsde"), &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		must(0, os.WriteFile(denied.Path, must(os.ReadFile(must(os.Executable()))), 0o755))
		must(0, os.Chmod(filepath.Dir(s.dir), 0o755))
		must(0, os.Chmod(filepath.Join(run, ".lock"), 0o666))
	}
	must(0, os.Chmod(run, 0o555))
	check(denied, "permission denied")
	must(0, os.Chmod(run, 0o755))

	if _, err := os.Stat("/dev/full"); err == nil {
		must(0, os.Symlink("/dev/full", filepath.Join(run, "checkpoint.safetensors.tmp")))
		check(s.command("resume run --epochs 30"), "no space left")
	}
}
