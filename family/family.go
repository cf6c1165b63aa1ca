// Package family says what a family of models must do, and holds what all families share.
//
// A family is a kind of task, such as a table or a time series. It is chosen once, when a fit starts
// or a run is loaded. Programs that only use models need packages train and predict, not this one.
package family

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
)

// Family makes models of one kind of task.
type Family interface {
	// Name identifies the family in a run folder.
	Name() string
	// Claims reports whether settings ask for this family.
	Claims(s Settings) bool
	// Check refuses what the family cannot take, whatever the data.
	Check(s Settings, custom model.Custom) error
	// Design resolves the settings that are left open. It returns a model with starting weights, and its rows.
	Design(d *Draft) (Model, *Rows, error)
	// Open builds a model around its shared part, from what [Model.Stored] returned.
	Open(c *Core, stored json.RawMessage) (Model, error)
	// Splits makes the splits of a comparison, or completes those whose test rows are given.
	Splits(t *data.Table, s Settings, tests [][]int, rng *rand.Rand) ([]Split, error)
	// ScoresWholeEnsemble reports whether held-out rows are predicted by all members together.
	ScoresWholeEnsemble() bool
}

// Model is a model of any family. Its methods are safe for concurrent use, but not while its [Plan] runs.
type Model interface {
	// Shared is the part that all families have.
	Shared() *Core
	// Stored is the family's own part, which must marshal to a JSON object.
	Stored() any
	// Noun is what one of its [Rows] is called, and Remarks are sentences that a reader of its results needs.
	Noun() string
	Remarks() []string

	// Queries finds a row to predict for each row of a table.
	Queries(t *data.Table, r Request) (*Rows, error)
	// Labelled finds the rows to train on or to score.
	Labelled(t *data.Table) (*Rows, error)
	// Hash identifies labelled rows.
	Hash(rows *Rows) Hashes
	// NewSample takes the sample from all training rows. It depends on the seed alone, so a run need not store it.
	NewSample(rows *Rows) *Sample

	// Plan makes training rows ready for the training loop.
	Plan(rows *Rows, s Settings) (*Plan, error)

	// Predict calls visit for each row, from several goroutines.
	Predict(ctx context.Context, rows *Rows, r Request, visit func(row int, p Prediction)) error
	Score(ctx context.Context, rows *Rows, r Request) (*Scores, error)
	// Predictor is the model as graphs, for other tools. With paths, it gives only the mean over those.
	Predictor(paths []uint32) (*Predictor, error)
}

// Request varies a prediction. The zero value is the model as it was fitted.
type Request struct {
	// Steps overrides the number of solver steps; for a series, of each forecast.
	Steps int
	// Horizon is how far a series model looks ahead. It defaults to the data's median gap, or in scoring
	// to the next row.
	Horizon float64
	// Hold keeps each covariate of a series at its value in the row that a forecast starts from.
	Hold bool
	// After, a number or a date, scores only a series' later rows. The earlier ones are history.
	After string
	// Given, if above 0, scores a series' rows by forecasts from that many first ones.
	Given int
}

// Prediction is what a model says of one row. It is empty for a series' row of whose state nothing is known.
type Prediction struct {
	// Laws has a law for each target, or for each state of a series.
	Laws []law.Law
	// Probabilities has an entry for each of a classifier's classes.
	Probabilities []float64
}

// PredictAll collects a model's predictions for some rows.
func PredictAll(ctx context.Context, m Model, rows *Rows, r Request) ([]Prediction, error) {
	all := make([]Prediction, rows.Len())
	return all, m.Predict(ctx, rows, r, func(row int, p Prediction) { all[row] = p })
}

// Split is the rows of a table to fit on and to test on.
type Split struct{ Training, Test []int }

// DefaultSplits is the number of splits that a comparison makes by itself.
const DefaultSplits = 5

// NewSplit sorts each of a table's rows into neither, one or both of the sets.
func NewSplit(rows int, side func(row int) (training, test bool)) (s Split) {
	for row := range rows {
		training, test := side(row)
		if training {
			s.Training = append(s.Training, row)
		}
		if test {
			s.Test = append(s.Test, row)
		}
	}
	return s
}

// Complements makes a split of each list of test rows, which trains on all other rows.
func Complements(rows int, tests [][]int) (splits []Split) {
	for _, test := range tests {
		inTest := make([]bool, rows)
		for _, row := range test {
			inTest[row] = true
		}
		splits = append(splits, NewSplit(rows, func(row int) (bool, bool) { return !inTest[row], inTest[row] }))
	}
	return splits
}

// List is the families that a program knows, the more particular ones first.
type List []Family

// For chooses the first family that claims some settings, and refuses impossible ones with a [setting.Error].
func (l List) For(s Settings, custom model.Custom) (Family, error) {
	if err := s.CheckValues(); err != nil {
		return nil, err
	}
	first := slices.IndexFunc(l, func(f Family) bool { return f.Claims(s) })
	if first < 0 {
		return nil, setting.Refusef("say either {target}, for a table, or {state}, for a time series")
	}
	chosen := l[first]
	if err := s.checkTogether(custom); err != nil {
		return nil, err
	}
	return chosen, chosen.Check(s, custom)
}
