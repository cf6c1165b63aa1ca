package train

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/synthetic"
	"github.com/nsde/nsde/predict"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fit(t *testing.T, table *data.Table, s Settings) *Result {
	t.Helper()
	if len(s.State) == 0 && len(s.Target) == 0 {
		s.Target = []string{"y"}
	}
	r, err := Fit(t.Context(), table, s, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// slow marks a test that trains a model in full.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("trains a model in full")
	}
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if t.Logf("%s: %.4g", what, got); !(low <= got && got <= high) {
		t.Errorf("%s is %.4g, want %.4g to %.4g", what, got, low, high)
	}
}

func refused(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("the error is %v, want one that mentions %q", err, mention)
	}
}

// curve is y = f(x) + noise, for x uniform on [−2, 2].
func curve(seed uint64, rows int, y func(x float64, rng *rand.Rand) float64) *data.Table {
	return synthetic.Table(seed, rows, func(rng *rand.Rand) []float64 {
		x := 4*rng.Float64() - 2
		return []float64{x, y(x, rng)}
	}, "x", "y")
}

func noisySine(x float64, rng *rand.Rand) float64 { return math.Sin(2*x) + 0.1*rng.NormFloat64() }

func lawAt(m *Result, x float64) predict.Law {
	return must(m.Predict(synthetic.Points([]string{"x"}, x), predict.Request{}))[0].Laws[0]
}

func csv(text string) *data.Table {
	return must(must(data.NewReader(strings.NewReader(text), "data.csv", data.Options{})).Next(math.MaxInt))
}
