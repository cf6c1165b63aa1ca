package experiment

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/nsde/nsde/internal/disk"
	"github.com/nsde/nsde/predict"
)

// rankingFile is where a sweep leaves its ranking. It also marks the folder as a sweep's.
var rankingFile = disk.NewOwn("sweep.json", `^(?s)\{\s*"data": ".*"score": ".*"varied": .*"ranking": `)

// LoadRanking reads the ranking in a sweep's folder, and reports whether it is one.
// The ranking is empty until the sweep has run to its end.
func LoadRanking(dir string) (*Ranking, bool) {
	r := new(Ranking)
	return r, rankingFile.ReadJSON(dir, r) == nil
}

// Ranking orders a sweep's settings, best first.
type Ranking struct {
	Data string `json:"data"`
	// Score names the held-out score that ranks them, and Varied the settings that differ.
	Score   string   `json:"score"`
	Varied  []string `json:"varied"`
	Choices []Choice `json:"ranking"`
}

// Choice is one choice of settings, over its seeds.
type Choice struct {
	Settings map[string]any `json:"settings"`
	// Score is nil if every seed failed.
	Score         *float64 `json:"score"`
	StandardError float64  `json:"score_se"`
	Runs          []string `json:"runs"`
	Failures      []string `json:"failures,omitempty"`
}

func (s *Sweep) rank(scores []*predict.Scores, failures []error) *Ranking {
	all := &Ranking{
		Data:    s.Data,
		Score:   "nll",
		Varied:  slices.Sorted(maps.Keys(s.varied[0])),
		Choices: make([]Choice, len(s.varied)),
	}
	losses := make([][]float64, len(s.varied))
	for i, r := range s.runs {
		row := &all.Choices[r.point]
		row.Settings = s.varied[r.point]
		row.Runs = append(row.Runs, r.name)
		if failures[i] != nil {
			row.Failures = append(row.Failures, asKey.Sprintf("%s failed: %v", r.name, failures[i]))
			continue
		}
		losses[r.point] = append(losses[r.point], scores[i].Loss())
		if scores[i].Classification != nil {
			all.Score = "log_loss"
		}
		mean, standardError := meanAndError(losses[r.point])
		row.Score, row.StandardError = &mean, standardError
	}
	slices.SortStableFunc(all.Choices, func(a, b Choice) int {
		return cmp.Compare(*cmp.Or(a.Score, new(math.Inf(1))), *cmp.Or(b.Score, new(math.Inf(1))))
	})
	return all
}

// Failure is an error if no run succeeded.
func (r *Ranking) Failure() error {
	if len(r.Choices) == 0 || r.Choices[0].Score == nil {
		return errors.New("every run of the sweep failed")
	}
	return nil
}
