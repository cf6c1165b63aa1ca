// Package predict loads a fitted model, and gets laws, scores, fields and simulations from it.
//
// A call that can take long has a form that accepts a context.
package predict

import (
	"context"
	"fmt"
	"os"

	"github.com/nsde/nsde/checkpoints"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/series"
	"github.com/nsde/nsde/table"
)

// Families are the kinds of task that can be fitted and loaded.
var Families = family.List{table.Family, series.Family}

type (
	// Options say how a model computes: Engine, Threads, Custom graphs, and Notify for messages.
	Options = family.Options
	// Request varies a prediction: the solver's Steps, and a forecast's Horizon.
	Request = family.Request
	// Prediction is what a model says of one row: its Laws, or the Probabilities of its classes.
	Prediction = family.Prediction
	// Law is a predictive distribution, with its Moments, Quantile, CDF, LogDensity and CRPS.
	Law = law.Law
	// Scores are the result of an evaluation.
	Scores = family.Scores
	// Local is a series model's Drift and Diffusion at one State.
	Local = series.Local
	// Simulation asks for sampled futures of a series model, and a Future is part of one.
	Simulation = series.Simulation
	Future     = series.Future
	// Horizon says for which times to forecast, and an Estimate has the Laws of the states at one.
	Horizon  = series.Horizon
	Estimate = series.Estimate
	// Structure is what a series model is made of.
	Structure = series.Structure
)

// Model is a fitted model of any family. Its methods are safe for concurrent use.
type Model struct {
	// Core has what every model has, such as its Inputs, Targets, Members and HeldOut scores.
	*family.Core
	// Own is the model as its family has it: a [*table.Model] or a [*series.Model].
	Own family.Model
}

// Load opens a run folder, or a safetensors export.
func Load(run string, o Options) (*Model, error) {
	var f *checkpoints.File
	dir := run
	info, err := os.Stat(run)
	if err == nil && !info.IsDir() {
		dir = ""
		if f, err = checkpoints.Read(run); err != nil {
			return nil, fmt.Errorf("not a run folder or an export: %w", err)
		}
	} else if f, err = checkpoints.Load(run, o.Notifyf); err != nil {
		return nil, err
	}
	own, err := Families.Serve(run, f, dir, o)
	if err != nil {
		return nil, err
	}
	return &Model{own.Shared(), own}, nil
}

// UseData gives a loaded model its training data, for analyses and reports. It refuses any other table.
// Without it, the model reads the file that its run recorded.
func (m *Model) UseData(t *data.Table) error {
	return family.FindSample(context.Background(), m.Own, t, "")
}

// ReadData is [Model.UseData] for a file, which it reads as training did.
// With "" it only makes sure that the model has its rows.
func (m *Model) ReadData(ctx context.Context, path string) error {
	return family.FindSample(ctx, m.Own, nil, path)
}

// Predict returns a prediction for each row. It does not depend on the other rows, unless [Model.UsesHistory].
func (m *Model) Predict(t *data.Table, r Request) ([]Prediction, error) {
	return m.PredictContext(context.Background(), t, r)
}

// PredictContext is [Model.Predict], and stops when ctx ends.
func (m *Model) PredictContext(ctx context.Context, t *data.Table, r Request) ([]Prediction, error) {
	rows, err := m.Own.Queries(t, r)
	if err != nil {
		return nil, err
	}
	m.NoteReading(t)
	return family.PredictAll(ctx, m.Own, rows, r)
}

// Evaluate scores the model on a table's labelled rows, or on a series' transitions.
func (m *Model) Evaluate(t *data.Table, r Request) (*Scores, error) {
	return m.EvaluateContext(context.Background(), t, r)
}

// EvaluateContext is [Model.Evaluate], and stops when ctx ends.
func (m *Model) EvaluateContext(ctx context.Context, t *data.Table, r Request) (*Scores, error) {
	rows, err := m.Own.Labelled(t)
	if err != nil {
		return nil, err
	}
	m.NoteReading(t)
	scores, err := m.Own.Score(ctx, rows, r)
	if err != nil {
		return nil, err
	}
	scores.Skipped = rows.Skipped
	scores.Unfinished = m.Caveat() != ""
	return scores, nil
}
