package train

import (
	"context"
	"errors"
	"testing"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/predict"
)

func TestLongCallsStopWithTheirContext(t *testing.T) {
	rows := datatest.Curve(1, 200, datatest.NoisySine)
	ofTable := fit(t, rows, Settings{Members: 1, Epochs: 2})
	ofSeries := fit(t, rows, Settings{State: []string{"y"}, Dt: 1, Epochs: 2})
	cause := errors.New("enough")
	ctx, stop := context.WithCancelCause(t.Context())
	stop(cause)
	stopped := func(_ any, err error) {
		t.Helper()
		if !errors.Is(err, cause) {
			t.Errorf("the error is %v", err)
		}
	}
	for _, m := range []*Result{ofTable, ofSeries} {
		stopped(m.PredictContext(ctx, rows, predict.Request{}))
		stopped(m.EvaluateContext(ctx, rows, predict.Request{}))
		stopped(analysis.AnalyzeContext(ctx, m.Model, analysis.Request{}))
	}
	stopped(analysis.ChoosePaths(ctx, ofTable.Model, 4))
	stopped(analysis.CheckModel(ctx, ofSeries.Model))
	stopped(ofSeries.FieldContext(ctx, rows))
	simulation := predict.Simulation{From: []float64{0}, Horizon: 1, Every: 1, Paths: 1}
	stopped(nil, ofSeries.Simulate(ctx, simulation, func(predict.Future) error { return nil }))
}
