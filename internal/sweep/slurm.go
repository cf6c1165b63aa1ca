package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// The files of a job array, in the sweep's folder.
const (
	scriptFile = "sweep.sbatch"
	frozenFile = "submitted.toml"
	jobFile    = "job.json"
	// failedSuffix ends the name of the file that says why a run failed on its node.
	failedSuffix = ".failed"
)

func command(ctx context.Context, dir, name string, args ...string) (string, error) {
	c := exec.CommandContext(ctx, name, args...)
	c.Dir = dir
	output, err := c.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %s", name, cmp.Or(strings.TrimSpace(string(failure.Stderr)), failure.Error()))
	}
	return strings.TrimSpace(string(output)), err
}

// Submit sends the unfinished runs out as a job array, and returns its id. It returns
// the id of an earlier array that is still queued, and "" if nothing is left to run.
func (s *Sweep) Submit(ctx context.Context) (job string, err error) {
	folder, err := s.claim()
	if err != nil {
		return "", err
	}
	defer folder.Unlock()
	dir, err := filepath.Abs(s.options.Dir)
	if err != nil {
		return "", err
	}
	if checkpoints.ReadJSON(filepath.Join(dir, jobFile), &job) == nil {
		if queued, _ := command(ctx, dir, "squeue", "--noheader", "--jobs="+job); queued != "" { // it fails for a job long gone
			return job, nil
		}
	}
	var tasks []string
	for i, r := range s.runs {
		if done, err := train.Load(s.dir(r), predict.Options{}); r.wrong != nil || err == nil && done.Status != train.Unfinished {
			continue
		}
		if cause, err := os.ReadFile(s.dir(r) + failedSuffix); err == nil {
			s.runs[i].wrong = fmt.Errorf("%s (remove %s to submit it again)", cause, s.dir(r)+failedSuffix)
		} else {
			tasks = append(tasks, strconv.Itoa(i))
		}
	}
	if len(tasks) == 0 {
		return "", nil
	}
	if err := s.writeJobFiles(dir); err != nil {
		return "", err
	}

	// The signal comes a minute before the time limit, to the script's own process.
	options := values{"job-name": "nsde", "time": 60, "signal": "B:USR1@60", "output": "slurm-%A_%a.log", "open-mode": "append", "requeue": true}
	maps.Copy(options, s.Slurm)
	args := []string{"--parsable", "--array=" + strings.Join(tasks, ",")}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if on, isSwitch := options[name].(bool); !isSwitch {
			args = append(args, fmt.Sprintf("--%s=%v", name, options[name]))
		} else if on {
			args = append(args, "--"+name)
		}
	}
	if job, err = command(ctx, dir, "sbatch", append(args, scriptFile)...); err != nil {
		return "", err
	}
	job, _, _ = strings.Cut(job, ";") // a cluster's name may follow
	return job, checkpoints.WriteJSON(filepath.Join(dir, jobFile), job)
}

// writeJobFiles writes the batch script, and a copy of the spec that later edits cannot change.
func (s *Sweep) writeJobFiles(dir string) error {
	frozen := values{"data": s.Data, "seeds": s.Seeds, "grid": s.Grid, "random": s.Random, "samples": s.Samples}
	maps.Copy(frozen, s.shared)
	text, errSpec := toml.Marshal(frozen)
	binary, errBinary := os.Executable()
	script := "#!/bin/sh\nexec"
	for _, word := range []string{
		binary, "sweep", filepath.Join(dir, frozenFile), "--out=" + dir, "--encoding=" + s.encoding,
		"--engine=" + s.options.Engine, "--save-every=" + s.options.SaveEvery.String(),
	} {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	script += ` --threads="${SLURM_CPUS_PER_TASK:-1}" --task="$SLURM_ARRAY_TASK_ID"` + "\n"
	return cmp.Or(errSpec, errBinary, checkpoints.WriteFile(filepath.Join(dir, frozenFile), text), checkpoints.WriteFile(filepath.Join(dir, scriptFile), []byte(script)))
}

// ErrRequeue, as the cause that ends the context of [Sweep.RunTask], asks it to requeue its job.
var ErrRequeue = errors.New("the time limit is near")

// RunTask fits one run of a job array.
func (s *Sweep) RunTask(ctx context.Context, task int) error {
	if task < 0 || task >= len(s.runs) {
		return fmt.Errorf("%s has no task %d", s.path, task)
	}
	s.options.Notifyf("task %d is %s", task, s.runs[task].name)
	_, err := s.fit(ctx, s.runs[task], s.options)
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, checkpoints.WriteFile(s.dir(s.runs[task])+failedSuffix, []byte(err.Error())))
	}
	if errors.Is(err, ErrRequeue) {
		s.options.Notifyf("saved; requeueing")
		job := os.Getenv("SLURM_ARRAY_JOB_ID") + "_" + strconv.Itoa(task)
		if _, failure := command(context.WithoutCancel(ctx), "", "scontrol", "requeue", job); failure != nil {
			return failure
		}
	}
	return err
}
