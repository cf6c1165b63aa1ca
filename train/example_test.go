package train_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

func squares() *data.Table {
	values := mat.NewDense(200, 2, nil)
	for i := range 200 {
		x := float64(i) / 100
		values.SetRow(i, []float64{x, x * x})
	}
	table, _ := data.FromMatrix(values, "x", "y")
	return table
}

// Fit a table that is in memory, and predict from it.
func ExampleFit() {
	fitted, err := train.Fit(context.Background(), squares(),
		train.Settings{Target: []string{"y"}, Members: 2, Epochs: 100}, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	query, _ := data.FromMatrix(mat.NewDense(1, 1, []float64{1.1}), "x")
	predictions, _ := fitted.Predict(query, predict.Request{})
	fmt.Printf("median %.1f\n", predictions[0].Laws[0].Quantile(0.5))
	// Output: median 1.2
}

// A drift that is known physics plus a network. It works in the data's own units.
func ExampleFit_physics() {
	correction := model.MLP{Width: 8, Depth: 1, Activation: model.Tanh}
	var options train.Options
	options.Custom.Drift = func(g *graph.Graph, x *graph.Node) *graph.Node {
		return g.Add(g.Scale(-1, x), correction.Apply(g, "correction", x, model.Head{Outputs: 1}))
	}

	rng := rand.New(rand.NewPCG(1, 1))
	path := make([]float64, 2000)
	for i := 1; i < len(path); i++ { // dX = −X dt + 0.5 dW
		path[i] = path[i-1] - path[i-1]*0.02 + 0.5*math.Sqrt(0.02)*rng.NormFloat64()
	}
	series, _ := data.FromMatrix(mat.NewDense(len(path), 1, path), "x")
	fitted, err := train.Fit(context.Background(), series,
		train.Settings{State: []string{"x"}, Dt: 0.02, Epochs: 20}, options)
	if err != nil {
		log.Fatal(err)
	}
	field, _ := fitted.Field(series)
	fmt.Printf("noise %.1f\n", field[0].Diffusion[0])
	// Output: noise 0.5
}

// Stop a fit through its context, and go on with it later.
func ExampleResume() {
	dir, _ := os.MkdirTemp("", "run")
	defer os.RemoveAll(dir)

	ctx, stop := context.WithCancel(context.Background())
	options := train.Options{Dir: dir, Progress: func(train.Progress) { stop() }}
	_, err := train.Fit(ctx, squares(), train.Settings{Target: []string{"y"}, Members: 1, Epochs: 10}, options)
	fmt.Println(err)

	fitted, _ := train.Resume(context.Background(), squares(), 0, train.Options{Dir: dir})
	fmt.Println(fitted.Status)
	// Output:
	// context canceled
	// completed
}
