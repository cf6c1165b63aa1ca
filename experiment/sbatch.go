package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// defaultMaxArraySize is that of slurm.conf.
const defaultMaxArraySize = 1001

func command(ctx context.Context, dir, name string, args ...string) (string, error) {
	c := exec.CommandContext(ctx, name, args...)
	c.Dir = dir
	// The user's own filters would hide a queued job.
	c.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SQUEUE_") })
	output, err := c.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %s", name, cmp.Or(strings.TrimSpace(string(failure.Stderr)), failure.Error()))
	}
	return strings.TrimSpace(string(output)), err
}

// submission is how a sweep's tasks go to sbatch.
type submission struct {
	dir     string
	options values
	// throttle, such as %2, limits the tasks that run at once.
	throttle string
}

var throttlePattern = regexp.MustCompile(`^%[1-9]\d*$`)

func requeues(given values) bool { return given["requeue"] != false && given["no-requeue"] != true }

// newSubmission adds the spec's options of sbatch to the defaults.
func newSubmission(dir string, given values) (*submission, error) {
	// The signal comes a minute before the time limit, to the script's own process.
	options := values{
		"job-name":  "nsde",
		"time":      60,
		"signal":    "B:USR1@60",
		"output":    "slurm-%A_%a.log",
		"open-mode": "append",
	}
	maps.Copy(options, given)
	b := &submission{dir: dir, options: options}
	if asked, ok := options["array"]; ok {
		b.throttle = fmt.Sprint(asked)
		if !throttlePattern.MatchString(b.throttle) {
			return nil, fmt.Errorf(`slurm.array takes only a limit such as "%%2", not %q: nsde numbers the tasks`,
				b.throttle)
		}
		delete(options, "array")
	}
	options["requeue"] = requeues(given)
	options["no-requeue"] = !requeues(given)
	for _, name := range []string{"output", "error"} {
		if pattern, ok := options[name].(string); ok && !filepath.IsAbs(pattern) && options["chdir"] == nil {
			options[name] = logPattern(dir, pattern)
		}
	}
	return b, nil
}

// logPattern puts a pattern for file names into a folder whose name must stay text.
func logPattern(dir, pattern string) string {
	if strings.Contains(dir, `\`) { // one backslash turns every replacement off, so the tasks share a log
		return filepath.Join(strings.ReplaceAll(dir, `\`, `\\`), pattern)
	}
	return filepath.Join(strings.ReplaceAll(dir, "%", "%%"), pattern)
}

// arguments are those of sbatch for one array, which follows the earlier jobs.
func (b *submission) arguments(part array, earlier []string) []string {
	options := maps.Clone(b.options)
	if b.throttle != "" && len(earlier) > 0 { // a limit holds within one array, so they take turns
		options["dependency"] = "afterany:" + earlier[len(earlier)-1]
	}
	args := []string{"--parsable", "--array=" + part.ranges() + b.throttle}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if on, isSwitch := options[name].(bool); !isSwitch {
			args = append(args, fmt.Sprintf("--%s=%v", name, options[name]))
		} else if on {
			args = append(args, "--"+name)
		}
	}
	return append(args, scriptFile.Name, strconv.Itoa(part.first))
}

// onCluster directs a query to the cluster that the jobs go to.
func (b *submission) onCluster(args ...string) []string {
	if name, ok := b.options["clusters"]; ok {
		return append([]string{fmt.Sprint("--clusters=", name)}, args...)
	}
	return args
}

func (b *submission) isQueued(ctx context.Context, jobs string) (bool, error) {
	listed, err := command(ctx, b.dir, "squeue", b.onCluster("--noheader", "--all", "--jobs="+jobs)...)
	if err != nil && strings.Contains(err.Error(), "Invalid job id") { // the controller has forgotten it
		return false, nil
	}
	return listed != "", err
}

var arrayLimits = regexp.MustCompile(`(?:MaxArraySize\s*=\s*|max_array_tasks=)([1-9]\d*)`)

// arrayLimit is how many indices an array may have.
func (b *submission) arrayLimit(ctx context.Context) int {
	config, _ := command(ctx, b.dir, "scontrol", b.onCluster("show", "config")...) // sbatch names any real fault
	var limits []int
	for _, match := range arrayLimits.FindAllStringSubmatch(config, -1) {
		limit, _ := strconv.Atoi(match[1])
		limits = append(limits, limit)
	}
	if limits == nil {
		return defaultMaxArraySize
	}
	return slices.Min(limits)
}

// array is some tasks, whose indices in Slurm count from first.
type array struct {
	first int
	tasks []int
}

// arrays cuts rising tasks into parts whose indices stay below limit.
func arrays(tasks []int, limit int) (parts []array) {
	for _, task := range tasks {
		if first := task / limit * limit; len(parts) == 0 || parts[len(parts)-1].first != first {
			parts = append(parts, array{first: first})
		}
		last := &parts[len(parts)-1]
		last.tasks = append(last.tasks, task)
	}
	return parts
}

// ranges writes the indices as sbatch takes them, such as 0-3,7.
func (a array) ranges() string {
	var ranges []string
	for from := 0; from < len(a.tasks); {
		to := from
		for to+1 < len(a.tasks) && a.tasks[to+1] == a.tasks[to]+1 {
			to++
		}
		text := strconv.Itoa(a.tasks[from] - a.first)
		if to > from {
			text += "-" + strconv.Itoa(a.tasks[to]-a.first)
		}
		ranges = append(ranges, text)
		from = to + 1
	}
	return strings.Join(ranges, ",")
}
