package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// The files of a submission, in the sweep's folder.
var (
	scriptFile = disk.NewOwn("sweep.sbatch", `^#!/bin/sh\nexec '.* --task=`)
	frozenFile = disk.NewOwn("submitted.toml", `(?ms)^data = '.*^samples = \d|^data = ".*^samples = \d`)
	// jobFile has the ids of the job arrays, with commas between them.
	jobFile = disk.NewOwn("job.json", `^"[\d,]+"\s*$`)
)

// failedSuffix ends the name of the file that says why a run failed on its node.
const failedSuffix = ".failed"

// Submit sends the unfinished runs out as job arrays, and returns their ids. It returns
// those of an earlier submission that is still queued, and none if nothing is left to run.
func (s *Sweep) Submit(ctx context.Context) (jobs []string, err error) {
	dir, err := filepath.Abs(s.options.Dir)
	if err != nil {
		return nil, err
	}
	asked, err := newSubmission(dir, s.Slurm)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	folder, err := s.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer folder.Unlock()
	if jobs, err = asked.stillQueued(ctx); err != nil || jobs != nil {
		return jobs, err
	}
	tasks := s.unfinishedTasks()
	if len(tasks) == 0 {
		return nil, nil
	}
	if err := s.writeJobFiles(dir); err != nil {
		return nil, err
	}
	return asked.send(ctx, tasks)
}

// stillQueued returns the ids of the last submission, if Slurm still has any of it.
func (b *submission) stillQueued(ctx context.Context) ([]string, error) {
	var jobs string
	if err := jobFile.ReadJSON(b.dir, &jobs); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	queued, err := b.isQueued(ctx, jobs)
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether job %s has ended, so nothing is submitted: %w", jobs, err)
	}
	if !queued {
		return nil, nil
	}
	return strings.Split(jobs, ","), nil
}

// send submits the tasks in as many arrays as the cluster's limit calls for.
func (b *submission) send(ctx context.Context, tasks []int) (jobs []string, err error) {
	for _, part := range arrays(tasks, b.arrayLimit(ctx)) {
		if err = context.Cause(ctx); err == nil {
			jobs, err = b.sendPart(ctx, part, jobs)
		}
		if err != nil && jobs != nil {
			const advice = "job %s has some of the runs; when it has ended, the same command submits the rest"
			return nil, fmt.Errorf("%w; "+advice, err, strings.Join(jobs, ","))
		}
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

func (b *submission) sendPart(ctx context.Context, part array, jobs []string) ([]string, error) {
	defer disk.Hold()() // a job that is not on record would be submitted again
	output, err := command(context.WithoutCancel(ctx), b.dir, "sbatch", b.arguments(part, jobs)...)
	if err != nil {
		return jobs, err
	}
	job, _, _ := strings.Cut(output[strings.LastIndex(output, "\n")+1:], ";") // a cluster's name may follow
	jobs = append(jobs, job)
	return jobs, jobFile.WriteJSON(b.dir, strings.Join(jobs, ","))
}

// unfinishedTasks lists the runs to submit, and marks those that failed on a node.
func (s *Sweep) unfinishedTasks() (tasks []int) {
	for i, r := range s.runs {
		done, err := train.Load(s.dir(r), predict.Options{})
		if r.wrong != nil || err == nil && done.Status != train.Unfinished {
			continue
		}
		if cause, err := os.ReadFile(s.dir(r) + failedSuffix); err == nil {
			s.runs[i].wrong = fmt.Errorf("%s (remove %s to submit it again)", cause, s.dir(r)+failedSuffix)
		} else {
			tasks = append(tasks, i)
		}
	}
	return tasks
}

// writeJobFiles writes the batch script, and a copy of the spec that later edits cannot change.
// The script's argument is the task that index 0 of its array stands for.
func (s *Sweep) writeJobFiles(dir string) error {
	frozen := values{
		"data": s.Data, "seeds": s.Seeds, "grid": s.Grid, "random": s.Random, "samples": s.Samples, "slurm": s.Slurm,
	}
	maps.Copy(frozen, s.shared)
	text, errSpec := toml.Marshal(frozen)
	binary, errBinary := os.Executable()
	if err := cmp.Or(errSpec, errBinary); err != nil {
		return err
	}
	script := "#!/bin/sh\nexec"
	for _, word := range []string{
		binary, "sweep", frozenFile.Path(dir), "--out=" + dir, "--encoding=" + s.options.Encoding,
		"--engine=" + s.options.Engine, "--save-every=" + s.options.SaveEvery.String(),
		"--keep-rows=" + strconv.FormatBool(s.options.KeepRows),
	} {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	script += ` --threads="${SLURM_CPUS_PER_TASK:-1}" --task="$((${1:-0} + SLURM_ARRAY_TASK_ID))"` + "\n"
	if err := frozenFile.Write(dir, text); err != nil {
		return err
	}
	return scriptFile.Write(dir, []byte(script))
}

// RunTask fits one run of a submission.
func (s *Sweep) RunTask(ctx context.Context, task int) error {
	if task < 0 || task >= len(s.runs) {
		return fmt.Errorf("%s has no task %d", s.path, task)
	}
	s.options.Notifyf("task %d is %s", task, s.runs[task].name)
	_, err := s.fit(ctx, s.runs[task], s.options)
	if err == nil || ctx.Err() != nil {
		return err
	}
	save := disk.Save{Sources: []string{s.Data}} // the message may quote a cell
	unsaved := save.Write(s.dir(s.runs[task])+failedSuffix, []byte(asKey.Message(err)))
	return errors.Join(err, unsaved)
}

// Requeue puts the task that this process runs back in the queue, unless the spec forbids it.
func Requeue(specPath string, o predict.Options) error {
	s, err := readSpec(specPath)
	if err != nil || !requeues(s.Slurm) {
		return err
	}
	o.Notifyf("saved; requeueing")
	task := os.Getenv("SLURM_ARRAY_JOB_ID") + "_" + os.Getenv("SLURM_ARRAY_TASK_ID")
	_, err = command(context.Background(), "", "scontrol", "requeue", task)
	return err
}
