package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

// File is where a sweep leaves its standings. It also marks the folder as a sweep's.
const File = "sweep.json"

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
	// wrong is set if the settings are impossible.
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
			s.tables[readingKey(settings)] = sync.OnceValues(func() (*data.Table, error) { return data.Read(s.Data, reading) })
		}
		if len(s.runs) > before {
			s.varied = append(s.varied, point)
		}
	}
	return s, nil
}

func readingKey(s train.Settings) string {
	key, _ := json.Marshal([]any{s.Options, s.ReadOptions().Verbatim})
	return string(key)
}

func newRun(settings train.Settings, point int, varied values) run {
	text, _ := json.Marshal([]any{settings, zeros(varied)})
	r := run{fmt.Sprintf("run-%.4x", sha256.Sum256(text)), point, settings, settings.Check()}
	if names := zeros(varied); len(names) > 0 {
		r.wrong = fmt.Errorf("%s must be above 0", names[0])
	}
	return r
}

// zeros names the settings that are given as 0, where 0 would silently mean the default.
func zeros(given values) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if s, _ := settingsOf(values{name: given[name]}); reflect.ValueOf(s).IsZero() {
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
	o.Dir, o.DataPath, o.Resume = s.dir(r), s.Data, true
	result, err := train.Fit(ctx, table, r.settings, o)
	if err != nil {
		return nil, err
	}
	return result.HeldOut, nil
}

func (s *Sweep) claim() (*checkpoints.Writer, error) {
	for _, read := range s.tables {
		if _, err := read(); err != nil {
			return nil, err
		}
	}
	folder, err := checkpoints.Claim(s.options.Dir, File)
	if path := filepath.Join(s.options.Dir, File); err == nil && checkpoints.ReadJSON(path, new(Standings)) != nil {
		if err = checkpoints.WriteJSON(path, Standings{}); err != nil {
			folder.Unlock()
		}
	}
	return folder, err
}

// Run fits what is not finished, on all cores, and ranks the settings. A run that
// fails does not stop the others.
func (s *Sweep) Run(ctx context.Context) (*Standings, error) {
	folder, err := s.claim()
	if err != nil {
		return nil, err
	}
	defer folder.Unlock()
	scores, failures := make([]*predict.Scores, len(s.runs)), make([]error, len(s.runs))
	meter, compute := train.NewMeter(len(s.runs), s.options.Progress), s.options.Compute()
	_ = compute.Blocks(len(s.runs), 1, func(i, _ int) error {
		o := s.options
		o.Notify, o.Progress, o.Threads = nil, meter.Job(i), max(1, compute.Workers()/len(s.runs))
		scores[i], failures[i] = s.fit(ctx, s.runs[i], o)
		meter.Finish(i)
		return nil
	})
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	standings := s.rank(scores, failures)
	return standings, checkpoints.WriteJSON(filepath.Join(s.options.Dir, File), standings)
}

// Standings rank a sweep's settings, best first.
type Standings struct {
	Data string `json:"data"`
	// Score names the held-out score that ranks them, and Varied the settings that differ.
	Score  string   `json:"score"`
	Varied []string `json:"varied"`
	Rows   []Row    `json:"ranking"`
}

// Row is one choice of settings, over its seeds.
type Row struct {
	Settings values `json:"settings"`
	// Score is nil if every seed failed.
	Score         *float64 `json:"score"`
	StandardError float64  `json:"score_se"`
	Runs          []string `json:"runs"`
	Failures      []string `json:"failures,omitempty"`
}

func (s *Sweep) rank(scores []*predict.Scores, failures []error) *Standings {
	all := &Standings{Data: s.Data, Score: "nll", Varied: slices.Sorted(maps.Keys(s.varied[0])), Rows: make([]Row, len(s.varied))}
	losses := make([][]float64, len(s.varied))
	for i, r := range s.runs {
		row := &all.Rows[r.point]
		if row.Settings, row.Runs = s.varied[r.point], append(row.Runs, r.name); failures[i] != nil {
			row.Failures = append(row.Failures, fmt.Sprintf("%s failed: %v", r.name, failures[i]))
			continue
		}
		if losses[r.point] = append(losses[r.point], scores[i].Loss()); scores[i].Classification != nil {
			all.Score = "log_loss"
		}
		mean, standardError := train.MeanAndError(losses[r.point])
		row.Score, row.StandardError = &mean, standardError
	}
	slices.SortStableFunc(all.Rows, func(a, b Row) int {
		return cmp.Compare(*cmp.Or(a.Score, new(math.Inf(1))), *cmp.Or(b.Score, new(math.Inf(1))))
	})
	return all
}

// Failure is an error if no run succeeded.
func (s *Standings) Failure() error {
	if s.Rows[0].Score == nil {
		return errors.New("every run of the sweep failed")
	}
	return nil
}
