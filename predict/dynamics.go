package predict

import (
	"context"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/setting"
)

// dynamic is a model whose equation is in the data's own states and time.
type dynamic interface {
	Field(ctx context.Context, t *data.Table) ([]Local, error)
	Simulate(ctx context.Context, s Simulation, emit func(Future) error) error
	Forecast(ctx context.Context, t *data.Table, h Horizon) ([]Estimate, error)
	Smooth(ctx context.Context, t *data.Table) ([]Estimate, error)
	UsesHistory(t *data.Table) bool
	Structure() *Structure
}

func (m *Model) dynamic(what string) (dynamic, error) {
	if own, ok := m.Own.(dynamic); ok {
		return own, nil
	}
	return nil, setting.Errorf("%s needs a model of a time series, fitted with {state}", what)
}

// Field evaluates a series model's drift and noise at each row's state. A row without a whole state gets NaN.
func (m *Model) Field(t *data.Table) ([]Local, error) { return m.FieldContext(context.Background(), t) }

// FieldContext is [Model.Field], and stops when ctx ends.
func (m *Model) FieldContext(ctx context.Context, t *data.Table) ([]Local, error) {
	own, err := m.dynamic("field")
	if err != nil {
		return nil, err
	}
	return own.Field(ctx, t)
}

// Simulate hands emit every path of a series model in order, in parts, so its memory does not
// grow with its output. A part is valid only during the call.
func (m *Model) Simulate(ctx context.Context, s Simulation, emit func(Future) error) error {
	own, err := m.dynamic("simulate")
	if err != nil {
		return err
	}
	return own.Simulate(ctx, s, emit)
}

// Forecast gives the law of a series model's future measurements, from the last observation of each series in a table.
func (m *Model) Forecast(ctx context.Context, t *data.Table, h Horizon) ([]Estimate, error) {
	own, err := m.dynamic("forecast")
	if err != nil {
		return nil, err
	}
	m.NoteReading(t)
	return own.Forecast(ctx, t, h)
}

// Smooth gives, for each row of a table, the law of a series model's true state given the row's whole series.
func (m *Model) Smooth(ctx context.Context, t *data.Table) ([]Estimate, error) {
	own, err := m.dynamic("smooth")
	if err != nil {
		return nil, err
	}
	m.NoteReading(t)
	return own.Smooth(ctx, t)
}

// UsesHistory reports whether the prediction for a row of a table rests on earlier ones, as for a series with times.
func (m *Model) UsesHistory(t *data.Table) bool {
	own, ok := m.Own.(dynamic)
	return ok && own.UsesHistory(t)
}

// Structure describes a series model. It is nil for any other.
func (m *Model) Structure() *Structure {
	if own, ok := m.Own.(dynamic); ok {
		return own.Structure()
	}
	return nil
}
