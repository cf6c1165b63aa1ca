package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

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
	if len(s.Rows) == 0 || s.Rows[0].Score == nil {
		return errors.New("every run of the sweep failed")
	}
	return nil
}
