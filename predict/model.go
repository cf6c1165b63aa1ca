// Package predict turns a fitted model into predictive laws, simulations and scores.
package predict

import (
	"errors"
	"fmt"
	"sync"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/engine"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/solver"
)

// Limits on what one call may ask for.
const (
	MaxSteps = 1_000_000
	MaxPaths = 10_000_000
)

// Refusal is a setting or a request that is wrong whatever the data.
type Refusal struct{ error }

// Refusef formats a [Refusal].
func Refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// Info is everything about a model but its weights.
type Info struct {
	Spec model.Spec `json:"spec"`
	// For a series, Inputs are its covariates and Targets its states.
	Inputs  data.Encoder `json:"inputs"`
	Targets data.Encoder `json:"targets"`
	// Key seeds the noise of predictions.
	Key uint64 `json:"key,string"`
	// Calibration has an entry per target of a table model; classes have a Temperature.
	Calibration []Calibration `json:"calibration,omitempty"`
	Temperature float64       `json:"temperature,omitempty"`
	Series      *SeriesInfo   `json:"series,omitempty"`
	// Missing has the codes for a missing cell that training was given.
	Missing []string `json:"missing,omitempty"`
	// CellsAsStored is set for a run of format 1: see [data.Table.AsStored].
	CellsAsStored bool `json:"cells_as_stored,omitempty"`
	// HeldOut is nil until training has finished.
	HeldOut *Scores `json:"held_out,omitempty"`
}

// Options say how a model computes.
type Options struct {
	// Engine is "fast" (the default) or "gorgonia".
	Engine string
	// Threads defaults to all cores.
	Threads int
	// Custom gives the graphs of a model that has its own. A checkpoint holds only their weights.
	Custom model.Custom
	// Notify, if set, receives messages for the user.
	Notify func(message string)
	// Working, if set, hears of each long phase other than training, from several goroutines.
	Working func(Progress)
}

// Compute is the engine's part of the options, for nsde's own packages.
func (o Options) Compute() engine.Options {
	return engine.Options{Backend: o.Engine, Threads: o.Threads}
}

// Notifyf formats a message for Notify.
func (o Options) Notifyf(format string, args ...any) {
	if o.Notify != nil {
		o.Notify(fmt.Sprintf(format, args...))
	}
}

// Model is a fitted model. Its methods are safe for concurrent use.
type Model struct {
	Info
	Options Options
	Layout  *graph.Layout
	// Members has the weights of each member.
	Members [][]float32
	// Linear is the linear SDE that a series model is scored beside.
	Linear *Model
	Source Source
	// Sample is nil in a loaded model until [Model.UseData] or [Model.FindSample], unless its run keeps rows.
	Sample      *Sample
	sampleMutex sync.Mutex

	laws, likelihood, advance, fields *engine.Pool[float32]
	// told has the messages that the user is to hear only once, by a key.
	told sync.Map
}

// New builds a model's graphs. The caller sets its members.
func New(info Info, o Options) (*Model, error) {
	m := &Model{Info: info, Options: o, Layout: new(graph.Layout)}
	m.Spec.Custom = o.Custom
	if o.Threads < 0 {
		return nil, errors.New("the number of threads cannot be negative")
	}
	if m.Series == nil {
		m.laws = m.Pool(solver.Table(&m.Spec))
	} else {
		m.laws, m.likelihood = m.Pool(solver.Forecast(&m.Spec)), m.Pool(solver.Likelihood(&m.Spec))
		m.advance, m.fields = m.Pool(solver.Advance(&m.Spec)), m.Pool(solver.Fields(&m.Spec))
	}
	compiled, err := m.laws.Compiled()
	if err == nil && compiled.Unsupported != nil {
		o.Notifyf("%v; the model runs on Gorgonia's own machine, which is much slower", compiled.Unsupported)
	}
	return m, err
}

// Pool runs another rollout of the model's networks, for nsde's own packages.
func (m *Model) Pool(rollout graph.Rollout) *engine.Pool[float32] {
	return engine.NewPool[float32](rollout, m.Layout, m.Options.Engine)
}

// Finished reports whether the model's training has ended.
func (info *Info) Finished() bool { return info.HeldOut != nil }

// Parameters counts the weights of one member.
func (m *Model) Parameters() int { return m.Layout.Size }

// Weights gives one member's parameters by name.
func (m *Model) Weights(member int) model.Weights {
	return model.Weights{Layout: m.Layout, Values: m.Members[member]}
}

// Classes lists the labels of a classifier, or nothing.
func (m *Model) Classes() []string { return m.Targets[0].Levels }

// Folds is the number of sets of held-out rows. Members share them in pairs, so that
// calibration sees how far two members differ on rows that neither has seen.
func Folds(members int) int { return max(1, members/2) }

// Holding lists the members that hold out a fold. A negative fold means all members.
func (m *Model) Holding(fold int) (members []int) {
	for member := range m.Members {
		if fold < 0 || m.Series != nil || member%Folds(len(m.Members)) == fold {
			members = append(members, member)
		}
	}
	return members
}
