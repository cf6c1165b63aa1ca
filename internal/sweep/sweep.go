package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// File is where a sweep leaves its standings. It also marks the folder as a sweep's.
var File = disk.NewOwn("sweep.json", `^(?s)\{\s*"data": ".*"score": ".*"varied": .*"ranking": `)

// Sweep is a spec expanded into runs.
type Sweep struct {
	*spec
	path     string
	encoding string
	options  train.Options
	varied   []values
	runs     []run
	// tables has a reader for each way in which runs read the data.
	tables map[string]func() (*data.Table, error)
}

type run struct {
	// name comes from the settings, so a sweep can grow and keep what it has done.
	name     string
	point    int
	settings train.Settings
	// wrong is set if the settings are impossible, or if the run failed on a node.
	wrong error
}

// Open reads a spec. The runs go to o.Dir.
func Open(path, encoding string, o train.Options) (*Sweep, error) {
	spec, err := readSpec(path)
	if err != nil {
		return nil, err
	}
	s := &Sweep{spec: spec, path: path, encoding: encoding, options: o, tables: map[string]func() (*data.Table, error){}}
	points, err := s.points()
	if err = cmp.Or(refuseZeros(s.shared), err); err == nil && s.variesTableMembers(points) {
		err = errors.New("a table's held-out rows are each predicted by two members, so they cannot rank members; use nsde compare")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	seeds, named := []values{{}}, map[string]bool{}
	for i, seed := range s.Seeds {
		seeds = append(seeds[:i], values{"seed": seed})
	}
	for _, point := range points {
		before := len(s.runs)
		for _, seed := range seeds {
			settings, err := settingsOf(s.shared, point, seed)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			settings.Encoding = cmp.Or(encoding, settings.Encoding)
			if r := newRun(settings, len(s.varied), point); !named[r.name] {
				named[r.name], s.runs = true, append(s.runs, r)
			}
			reading := settings.ReadOptions()
			s.tables[readingKey(settings)] = sync.OnceValues(func() (*data.Table, error) { return o.Read(s.Data, reading) })
		}
		if len(s.runs) > before {
			s.varied = append(s.varied, point)
		}
	}
	return s, nil
}

func (s *Sweep) variesTableMembers(points []values) bool {
	table := s.shared["state"] == nil && points[0]["state"] == nil
	return table && slices.ContainsFunc(points, func(p values) bool { return !reflect.DeepEqual(p["members"], points[0]["members"]) })
}

func readingKey(s train.Settings) string {
	key, _ := json.Marshal([]any{s.Options, s.ReadOptions().Verbatim})
	return string(key)
}

func newRun(settings train.Settings, point int, varied values) run {
	text, _ := json.Marshal([]any{settings, zeros(varied)})
	return run{fmt.Sprintf("run-%.4x", sha256.Sum256(text)), point, settings, cmp.Or(refuseZeros(varied), settings.Check())}
}

func refuseZeros(given values) error {
	if names := zeros(given); len(names) > 0 {
		return fmt.Errorf("%s must be above 0", names[0])
	}
	return nil
}

// zeros names the settings that are given as 0, where 0 would silently mean the default.
func zeros(given values) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if s, err := settingsOf(values{name: given[name]}); err == nil && given[name] != "" && reflect.ValueOf(s).IsZero() {
			names = append(names, name)
		}
	}
	return names
}

func (s *Sweep) dir(r run) string { return filepath.Join(s.options.Dir, r.name) }

// fit starts or resumes a run. For a finished one, it only checks that the data are the same.
func (s *Sweep) fit(ctx context.Context, r run, o train.Options) (*predict.Scores, error) {
	if err := cmp.Or(context.Cause(ctx), r.wrong); err != nil {
		return nil, err
	}
	table, err := s.tables[readingKey(r.settings)]()
	if err != nil {
		return nil, err
	}
	o.Dir, o.Resume = s.dir(r), true
	result, err := train.Fit(ctx, table, r.settings, o)
	if err != nil {
		return nil, err
	}
	return result.HeldOut, nil
}

// claim locks the sweep's folder, unless it holds something else or runs on other data.
func (s *Sweep) claim(ctx context.Context) (*checkpoints.Writer, error) {
	for _, read := range s.tables {
		if _, err := read(); err != nil {
			return nil, err
		}
	}
	if err := s.checkData(ctx); err != nil {
		return nil, err
	}
	dir := s.options.Dir
	folder, err := checkpoints.Claim(dir, File.In(dir), s.options.Notifyf)
	if err != nil || File.In(dir) {
		return folder, err
	}
	if err := File.WriteJSON(dir, Standings{}); err != nil {
		folder.Unlock()
		return nil, err
	}
	return folder, nil
}

// checkData refuses data that differ from those of the runs so far, as their scores could not be ranked together.
func (s *Sweep) checkData(ctx context.Context) error {
	return s.options.Doing("checking the runs so far").Blocks(len(s.runs), 1, func(i, _ int) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		r := s.runs[i]
		m, err := predict.Load(s.dir(r), predict.Options{})
		if err != nil {
			return nil //nolint:nilerr // it has no score to lose
		}
		table, err := s.tables[readingKey(r.settings)]()
		if err == nil {
			_, err = m.TrainingRows(table)
		}
		if err != nil {
			return fmt.Errorf("%s: %w; the sweep is left as it was, so choose another --out for new data", s.dir(r), err)
		}
		return nil
	})
}

// Run fits what is not finished, on all cores, and ranks the settings. A run that
// fails does not stop the others.
func (s *Sweep) Run(ctx context.Context) (*Standings, error) {
	folder, err := s.claim(ctx)
	if err != nil {
		return nil, err
	}
	defer folder.Unlock()
	scores := make([]*predict.Scores, len(s.runs))
	failures := make([]error, len(s.runs))
	train.SideBySide(len(s.runs), s.options, func(i int, o train.Options) {
		scores[i], failures[i] = s.fit(ctx, s.runs[i], o)
	})
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	standings := s.rank(scores, failures)
	var earlier Standings
	if standings.Failure() != nil && File.ReadJSON(s.options.Dir, &earlier) == nil && earlier.Failure() == nil {
		return nil, fmt.Errorf("every run failed, so the earlier ranking is kept: %w", failures[0])
	}
	return standings, File.WriteJSON(s.options.Dir, standings)
}
