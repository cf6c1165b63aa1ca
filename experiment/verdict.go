package experiment

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/internal/disk"
)

// comparisonFile is where [Compare] leaves its result in its folder.
var comparisonFile = disk.NewOwn("comparison.json", `^(?s)\{\s*"data": ".*"splits": \d+,\s*"models": `)

// LoadComparison reads the result that [Compare] left in a folder, and reports whether there is one.
func LoadComparison(dir string) (*Comparison, bool) {
	c := new(Comparison)
	return c, comparisonFile.ReadJSON(dir, c) == nil && len(c.Models) > 0
}

// Comparison is the result of [Compare].
type Comparison struct {
	Data   string     `json:"data"`
	Splits int        `json:"splits"`
	Models []Standing `json:"models"`
	// Verdicts has one entry for each score by which models are ranked.
	Verdicts []Verdict `json:"verdicts"`
}

// Standing is one kind of model over all splits.
type Standing struct {
	Model string `json:"model"`
	// Parameters is per member, and Seconds the mean time of a fit.
	Parameters int     `json:"parameters"`
	Seconds    float64 `json:"seconds"`
	// Scores has each score's value on every split.
	Scores map[string][]float64 `json:"by_split"`
}

// Score is a score's mean over the splits, and its standard error.
func (s Standing) Score(name string) (mean, standardError float64) {
	return meanAndError(s.Scores[name])
}

// meanAndError is the mean and its standard error, which is 0 for a single value.
func meanAndError(values []float64) (mean, standardError float64) {
	if len(values) == 1 {
		return values[0], 0
	}
	mean, deviation := stat.MeanStdDev(values, nil)
	return mean, deviation / math.Sqrt(float64(len(values)))
}

// MarshalJSON adds each score's mean under its name, and its standard error under NAME_se.
func (s Standing) MarshalJSON() ([]byte, error) {
	flat := map[string]any{"model": s.Model, "parameters": s.Parameters, "seconds": s.Seconds, "by_split": s.Scores}
	for name := range s.Scores {
		flat[name], flat[name+"_se"] = s.Score(name)
	}
	return json.Marshal(flat)
}

// Verdict names the model with the best mean score, if it is clearly the best.
type Verdict struct {
	Score string `json:"score"`
	// Winner is empty unless the 95% interval of its paired difference from every other model excludes 0.
	Winner string `json:"winner"`
	Text   string `json:"text"`
}

// ScoreNames lists the scores of the comparison in the order in which to show them.
func (c *Comparison) ScoreNames() []string {
	return slices.DeleteFunc(family.ScoreNames(), func(name string) bool { return c.Models[0].Scores[name] == nil })
}

func summariseTrials(kinds []string, trials [][]trial) *Comparison {
	c := &Comparison{Splits: len(trials[0])}
	for i, kind := range kinds {
		s := Standing{Model: kind, Parameters: trials[i][0].parameters, Scores: map[string][]float64{}}
		for _, trial := range trials[i] {
			s.Seconds += trial.seconds / float64(c.Splits)
			for name, value := range trial.scores.ByName() {
				s.Scores[name] = append(s.Scores[name], value)
			}
		}
		c.Models = append(c.Models, s)
	}
	for _, score := range c.ScoreNames()[:2] {
		c.Verdicts = append(c.Verdicts, c.verdict(score))
	}
	return c
}

func (c *Comparison) verdict(score string) Verdict {
	sign := 1.0
	if score == "accuracy" {
		sign = -1
	}
	best := slices.MinFunc(c.Models, func(a, b Standing) int {
		return cmp.Compare(sign*floats.Sum(a.Scores[score]), sign*floats.Sum(b.Scores[score]))
	})
	if c.Splits < 2 || len(c.Models) < 2 {
		return Verdict{Score: score, Text: fmt.Sprintf("By %s: no verdict without two models and two splits.", score)}
	}
	critical := distuv.StudentsT{Sigma: 1, Nu: float64(c.Splits - 1)}.Quantile(0.975)
	var level []string
	for _, other := range c.Models {
		differences := floats.SubTo(make([]float64, c.Splits), other.Scores[score], best.Scores[score])
		mean, standardError := meanAndError(differences)
		if other.Model != best.Model && math.Abs(mean) <= critical*standardError {
			level = append(level, fmt.Sprintf("%s (%+.2g to %+.2g)", other.Model, mean-critical*standardError,
				mean+critical*standardError))
		}
	}
	if len(level) > 0 {
		return Verdict{Score: score, Text: fmt.Sprintf("By %s: no clear winner. "+
			"%s has the best mean, but the 95%% interval of the paired difference contains 0 for %s.",
			score, best.Model, strings.Join(level, ", "))}
	}
	const won = "By %s: %s wins. The 95%% interval of its paired difference from each other model excludes 0."
	return Verdict{score, best.Model, fmt.Sprintf(won, score, best.Model)}
}
