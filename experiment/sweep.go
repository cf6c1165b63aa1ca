package experiment

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/train"
)

// Sweep is a spec expanded into runs.
type Sweep struct {
	spec
	path    string
	options train.Options
	varied  []values
	runs    []run
	// tables has the data for each way in which runs read them.
	tables map[string]*data.Table
	// readsLike is one of the runs so far, if there are any.
	readsLike *family.Core
}

type run struct {
	// name comes from the settings, so a sweep can grow and keep what it has done.
	name     string
	point    int
	settings train.Settings
	// wrong is set if the settings are impossible, or if the run failed on a node.
	wrong error
}

// OpenSweep reads a spec. The runs go to o.Dir, and o.Encoding replaces the spec's.
func OpenSweep(path string, o train.Options) (*Sweep, error) {
	spec, err := readSpec(path)
	if err != nil {
		return nil, err
	}
	s := &Sweep{spec: *spec, path: path, options: o, tables: map[string]*data.Table{}}
	points, err := s.points()
	if err = cmp.Or(refuseZeros(s.shared), err); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	seeds := []values{{}}
	named := map[string]bool{}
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
			settings.Encoding = cmp.Or(o.Encoding, settings.Encoding)
			if r := newRun(settings, len(s.varied), point); !named[r.name] {
				named[r.name] = true
				s.runs = append(s.runs, r)
			}
		}
		if len(s.runs) > before {
			s.varied = append(s.varied, point)
		}
	}
	if s.variesUnscoredMembers() {
		const reason = "%s: its held-out rows are each predicted by some of the members, so they cannot rank members"
		return nil, fmt.Errorf(reason+"; use nsde compare", path)
	}
	return s, nil
}

func (s *Sweep) variesUnscoredMembers() bool {
	return slices.ContainsFunc(s.runs, func(r run) bool {
		chosen, err := predict.Families.For(r.settings, s.options.Custom)
		return err == nil && !chosen.ScoresWholeEnsemble() && r.settings.Members != s.runs[0].settings.Members
	})
}

// asKey is how a spec spells a setting.
var asKey setting.Spelling = func(name setting.Name, value string) string {
	if value == "" {
		return string(name)
	}
	return fmt.Sprintf("%s = %s", name, value)
}

// inSpec words an error about settings as one about the keys of the spec.
func inSpec(err error) error {
	if _, named := errors.AsType[*setting.Error](err); named {
		return errors.New(asKey.Message(err))
	}
	return err
}

func readingKey(s train.Settings) string {
	key, _ := json.Marshal([]any{s.Options, s.ReadOptions().Verbatim})
	return string(key)
}

func newRun(settings train.Settings, point int, varied values) run {
	text, _ := json.Marshal([]any{settings, zeros(varied)})
	r := run{name: fmt.Sprintf("run-%.4x", sha256.Sum256(text)), point: point, settings: settings}
	if err := cmp.Or(refuseZeros(varied), train.Check(settings)); err != nil {
		r.wrong = inSpec(err)
	}
	return r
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
		s, err := settingsOf(values{name: given[name]})
		if err == nil && given[name] != "" && reflect.ValueOf(s).IsZero() {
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
	table, err := s.table(ctx, r)
	if err != nil {
		return nil, err
	}
	o.Dir = s.dir(r)
	o.Resume = true
	o.Brief.ReadsLike = s.readsLike
	result, err := train.Fit(ctx, table, r.settings, o)
	if err != nil {
		return nil, err
	}
	return result.HeldOut, nil
}

// table reads the data as a run does, once for each way. It is safe for concurrent use once all are read.
func (s *Sweep) table(ctx context.Context, r run) (t *data.Table, err error) {
	key := readingKey(r.settings)
	if s.tables[key] != nil {
		return s.tables[key], nil
	}
	if t, err = s.options.Read(ctx, s.Data, r.settings.ReadOptions()); err != nil {
		return nil, inSpec(err)
	}
	dirs, _ := fs.Glob(os.DirFS(s.options.Dir), "run-*") // the pattern is valid
	for i, name := range dirs {
		dirs[i] = filepath.Join(s.options.Dir, name)
	}
	if t, s.readsLike, err = earlierReading(ctx, t, s.options, dirs); err == nil {
		s.tables[key] = t
	}
	return t, err
}

// claim locks the sweep's folder, unless it holds something else or runs on other data.
func (s *Sweep) claim(ctx context.Context) (*checkpoints.Writer, error) {
	for _, r := range s.runs {
		if _, err := s.table(ctx, r); err != nil {
			return nil, err
		}
	}
	if err := s.checkData(ctx); err != nil {
		return nil, err
	}
	dir := s.options.Dir
	folder, err := checkpoints.Claim(dir, rankingFile.In(dir), s.options.Notifyf)
	if err != nil || rankingFile.In(dir) {
		return folder, err
	}
	if err := rankingFile.WriteJSON(dir, Ranking{}); err != nil {
		folder.Unlock()
		return nil, err
	}
	return folder, nil
}

// checkData refuses data that differ from those of the runs so far, as their scores could not be ranked together.
func (s *Sweep) checkData(ctx context.Context) error {
	return s.options.InBlocks(ctx, "checking the runs so far", len(s.runs), 1, func(i, _ int) error {
		r := s.runs[i]
		m := openRun(s.dir(r), s.options)
		if m == nil {
			return nil
		}
		if _, _, err := family.FindTraining(ctx, m, s.tables[readingKey(r.settings)], ""); err != nil {
			const format = "%s: %v; the sweep is left as it was, so choose another {out} for new data"
			return setting.Errorf(format, s.dir(r), err)
		}
		return nil
	})
}

// Run fits what is not finished, on all cores, and ranks the settings. A run that
// fails does not stop the others.
func (s *Sweep) Run(ctx context.Context) (*Ranking, error) {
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
	ranking := s.rank(scores, failures)
	earlier, _ := LoadRanking(s.options.Dir)
	if ranking.Failure() != nil && earlier.Failure() == nil {
		return nil, fmt.Errorf("every run failed, so the earlier ranking is kept: %w", inSpec(failures[0]))
	}
	return ranking, rankingFile.WriteJSON(s.options.Dir, ranking)
}
