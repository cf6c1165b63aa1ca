package family_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/experiment"
	"github.com/nsde/nsde/export"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/law"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/report"
	"github.com/nsde/nsde/train"
)

// medians is a family that no other package knows. It learns the median of one column.
type medians struct{}

func (medians) Name() string                              { return "median" }
func (medians) Claims(s family.Settings) bool             { return s.Loss == "median" }
func (medians) Check(family.Settings, model.Custom) error { return nil }
func (medians) ScoresWholeEnsemble() bool                 { return true }

func (medians) Splits(t *data.Table, _ family.Settings, tests [][]int, _ *rand.Rand) ([]family.Split, error) {
	return family.Complements(t.Rows, tests), nil
}

func (medians) Open(c *family.Core, _ json.RawMessage) (family.Model, error) {
	c.Spec = &model.Spec{Kind: model.Linear, Steps: 1}
	return median{c}, c.Declare(objective)
}

func (f medians) Design(d *family.Draft) (family.Model, *family.Rows, error) {
	s := &d.Settings
	s.Members = 1
	s.Rate = 0.05
	s.Decay = new(0.0)
	if err := cmp.Or(d.EncodeTargets(false), d.Resolve(new(model.Spec), family.Defaults{})); err != nil {
		return nil, nil, err
	}
	m, err := f.Open(d.NewCore(), nil)
	if err != nil {
		return nil, nil, err
	}
	rows, err := m.Labelled(d.Table)
	return m, rows, cmp.Or(err, d.DrawWeights(m.Shared()))
}

var objective = graph.Rollout{
	Inputs: 1,
	Body: func(g *graph.Graph, y *graph.Node) *graph.Node {
		return g.Sub(y, g.Broadcast(g.Parameter("median", 1, 1, graph.Init{})))
	},
	Loss: func(g *graph.Graph, miss *graph.Node) *graph.Node { return g.Sqrt(g.Shift(g.Square(miss), 1e-6)) },
}

type median struct{ *family.Core }

func (median) Stored() any                                { return struct{}{} }
func (median) Noun() string                               { return "row" }
func (median) Remarks() []string                          { return nil }
func (median) NewSample(rows *family.Rows) *family.Sample { return &family.Sample{HeldOut: rows} }

func (median) Predictor([]uint32) (*family.Predictor, error) {
	return nil, errors.ErrUnsupported
}

func (m median) Hash(rows *family.Rows) family.Hashes {
	return m.HashColumns(rows.Len(), nil, rows.Targets)
}

func (m median) Queries(t *data.Table, _ family.Request) (*family.Rows, error) {
	rows, _, err := m.FindInputs(t)
	return rows, err
}

func (m median) Labelled(t *data.Table) (*family.Rows, error) {
	rows, err := m.Queries(t, family.Request{})
	if err == nil {
		rows.Targets, err = m.Targets.Codes(t)
	}
	return rows, err
}

func (m median) Plan(rows *family.Rows, _ family.Settings) (*family.Plan, error) {
	var held []int32
	for row := range int32(rows.Len() / 5) {
		held = append(held, row)
	}
	return &family.Plan{
		Objective: objective,
		Pack:      func(batch []float32, row, _ int) []float32 { return m.Targets.Append(batch, rows.Targets, row) },
		Steps:     []int{1},
		Turns:     func(int) int { return 0 },
		HeldOut:   [][]int32{held},
		Batch:     256,
		Updates:   300,
		Conclude: func(ctx context.Context, _ [][]float32) (_ family.Model, err error) {
			m.HeldOut, err = m.Score(ctx, rows.InFolds([][]int32{held}, family.ScoredRows), family.Request{})
			return m, err
		},
	}, nil
}

func (m median) Predict(
	_ context.Context, rows *family.Rows, _ family.Request, visit func(int, family.Prediction),
) error {
	target := m.Targets[0]
	own := law.Law{Centres: []float64{target.Restore(float64(m.Members[0][0]))}, Width: target.Scale}
	for row := range rows.Len() {
		visit(row, family.Prediction{Laws: []law.Law{own}})
	}
	return nil
}

func (m median) Score(ctx context.Context, rows *family.Rows, r family.Request) (*family.Scores, error) {
	sheet := family.NewSheet(rows)
	err := m.Predict(ctx, rows, r, sheet.Mark)
	return sheet.Scores(m.Targets.Names()), err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAThirdFamilyNeedsNoChangeElsewhere(t *testing.T) {
	defer func(known family.List) { predict.Families = known }(predict.Families)
	predict.Families = append(family.List{medians{}}, predict.Families...)

	rows := datatest.Table(1, 5000, func(rng *rand.Rand) []float64 { return []float64{rng.ExpFloat64()} }, "y")
	o := train.Options{Dir: t.TempDir(), KeepRows: true}
	must(train.Fit(t.Context(), rows, train.Settings{Target: []string{"y"}, Loss: "median"}, o))
	contest := experiment.Contest{Models: []string{model.SDE}, Splits: [][]int{{0, 1, 2}}}
	further := must(train.Resume(t.Context(), rows, 40, o))
	must(experiment.Compare(t.Context(), rows, further.Settings, contest, train.Options{}))
	must(report.Write(t.Context(), o.Dir, "", predict.Options{}))
	path := filepath.Join(t.TempDir(), "model.safetensors")
	must(0, export.Safetensors(path, further.Model))

	predictions := must(must(predict.Load(path, predict.Options{})).Predict(rows, predict.Request{}))
	expect.Within(t, "median of an exponential law", predictions[0].Laws[0].Quantile(0.5), 0.6, 0.8)
}
