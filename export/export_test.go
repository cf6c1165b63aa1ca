package export

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsde/nsde/analysis"
	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func csv(text string) *data.Table {
	return must(must(data.NewReader(strings.NewReader(text), "data.csv", data.Options{})).Next(math.MaxInt))
}

// training has missing cells, a category, and positive columns.
func training() *data.Table {
	rng := rand.New(rand.NewPCG(1, 1))
	text := "x,size,site,y,z\n"
	for row := range 150 {
		x := rng.NormFloat64()
		size := math.Exp(rng.NormFloat64())
		site := rng.IntN(3)
		y := math.Sin(x) + float64(site) + 0.2*rng.NormFloat64()
		if row%10 == 0 {
			x = math.NaN()
		}
		text += fmt.Sprintf("%v,%v,%c,%v,%v\n", x, size, 'a'+site, y, size*math.Exp(y/2))
	}
	return csv(text)
}

// queries have a missing cell and a level that training lacks.
var queries = csv("x,size,site,y,z\n0.3,2,a,1,2\n,0.5,c,2,1\n-1,1,unseen,0,3\n")

func fitted(t *testing.T, s train.Settings) *predict.Model {
	s.Epochs = 15
	s.Width = 5
	s.Members = 2
	return must(train.Fit(t.Context(), training(), s, train.Options{})).Model
}

func outputs(t *testing.T, m *predict.Model, columns data.Encoder, paths int) map[string]array {
	path := filepath.Join(t.TempDir(), "model.onnx")
	must(0, ONNX(t.Context(), path, m, paths))
	codes := must(columns.Codes(queries))
	input := fill([]int{queries.Rows, len(columns)}, func(i []int) float64 { return codes[i[1]][i[0]] })
	return runONNX(must(os.ReadFile(path)), input)
}

func agree(t *testing.T, what string, got array, want []float64) {
	t.Helper()
	if len(got.values) != len(want) {
		t.Fatalf("%s has the shape %v, want %d values", what, got.shape, len(want))
	}
	var worst float64
	for i, v := range want {
		worst = max(worst, math.Abs(got.values[i]-v)/max(1, math.Abs(v)))
	}
	expect.Within(t, "error of "+what, worst, 0, 1e-4)
}

func TestONNXGivesTheMomentsOfTheLaw(t *testing.T) {
	for _, s := range []train.Settings{
		{Steps: 3},
		{Steps: 2, Noise: model.Full, Augment: new(0)},
		{Steps: 2, MaxGrowth: new(0.5), Activation: model.ReLU},
		{Model: model.ODE, Solver: "rk4"},
		{Model: model.ResNet},
		{Model: model.Linear},
	} {
		s.Target = []string{"y", "z"}
		s.Log = []string{"size", "z"}
		m := fitted(t, s)
		var means, deviations []float64
		for _, p := range must(m.Predict(queries, predict.Request{})) {
			for _, law := range p.Laws {
				mean, deviation := law.Moments()
				means = append(means, mean)
				deviations = append(deviations, deviation)
			}
		}
		got := outputs(t, m, m.Inputs, 0)
		agree(t, "the mean", got["mean"], means)
		agree(t, "the deviation", got["std"], deviations)
	}
}

func TestONNXGivesTheProbabilitiesOfClasses(t *testing.T) {
	m := fitted(t, train.Settings{Target: []string{"site"}, Steps: 2})
	var want []float64
	for _, p := range must(m.Predict(queries, predict.Request{})) {
		want = append(want, p.Probabilities...)
	}
	agree(t, "the probabilities", outputs(t, m, m.Inputs, 0)["probabilities"], want)
}

func TestONNXGivesTheMeanOverChosenPaths(t *testing.T) {
	m := fitted(t, train.Settings{Target: []string{"y"}, Steps: 2})
	paths := must(analysis.ChoosePaths(t.Context(), m, 4))
	want := must(analysis.MeanOver(t.Context(), m, queries, paths, predict.Request{}))
	agree(t, "the mean", outputs(t, m, m.Inputs, 4)["mean"], slices.Concat(want...))
}

func TestONNXGivesTheFieldsOfASeries(t *testing.T) {
	m := fitted(t, train.Settings{
		State:      []string{"y", "z"},
		Log:        []string{"z"},
		Covariates: []string{"x", "site"},
		Dt:         0.5,
	})
	var drifts, diffusions []float64
	for _, local := range must(m.Field(queries)) {
		drifts = append(drifts, local.Drift...)
		diffusions = append(diffusions, local.Diffusion...)
	}
	got := outputs(t, m, slices.Concat(m.Targets, m.Inputs), 0)
	agree(t, "the drift", got["drift"], drifts)
	agree(t, "the diffusion", got["diffusion"], diffusions)
}
