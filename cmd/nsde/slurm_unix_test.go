//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// mockSlurm puts scripts in place of Slurm's commands. .ci/slurm.sh runs the real ones.
func (s shell) mockSlurm(scripts map[string]string) {
	for name, script := range scripts {
		s.write(name, "#!/bin/sh\ncd \"${0%/*}\"\n"+script+"\n")
		s.chmod(name, 0o755)
	}
	s.Setenv("PATH", s.dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func TestSlurmSubmission(t *testing.T) {
	s := newShell(t)
	s.mockSlurm(map[string]string{
		"sbatch":   `echo "$*" >>calls; echo "10$(grep -c . calls);cluster"`,
		"scontrol": `echo "MaxArraySize            = 4"`,
		"squeue":   `echo "slurm_load_jobs error: Socket timed out" >&2; exit 1`,
	})
	const spec = "data = \"table.csv\"\ntarget = \"y\"\n[grid]\nwidth = [1, 2, 0, 3, 4, 5]\n[slurm]\nrequeue = false\n"
	const sweep = "sweep sweep.toml --slurm --out 100%a"
	s.write("sweep.toml", spec+"array = \"0-9\"\n")
	s.refused(sweep, "slurm.array")
	s.write("sweep.toml", spec+"array = \"%2\"\n")
	s.run(sweep)
	calls := strings.Split(s.read("calls"), "\n")
	for i, mentions := range [][]string{
		{"--array=0-1,3%2 ", " --no-requeue ", "/100%%a/slurm-%A_%a.log", "sweep.sbatch 0"},
		{"--array=0-1%2 ", "--dependency=afterany:101 ", "sweep.sbatch 4"},
	} {
		for _, mention := range mentions {
			if !strings.Contains(calls[i], mention) || strings.Contains(calls[i], "--requeue") {
				t.Errorf("the call %q lacks %q", calls[i], mention)
			}
		}
	}

	s.refused(sweep, "cannot tell whether job 101,102 has ended")
	s.mockSlurm(map[string]string{"squeue": "echo 102_1"})
	s.run(sweep)
	if strings.Count(s.read("calls"), "\n") != 2 {
		t.Errorf("a queued job was submitted again:\n%s", s.read("calls"))
	}
	s.mockSlurm(map[string]string{"squeue": `echo "slurm_load_jobs error: Invalid job id specified" >&2; exit 1`})
	s.run(sweep)
	if strings.Count(s.read("calls"), "\n") != 4 {
		t.Errorf("a job that is long gone was not submitted again:\n%s", s.read("calls"))
	}
}
