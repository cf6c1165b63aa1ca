package train

import (
	"math"
	"strings"
	"testing"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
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

func lawAt(m *Result, x float64) predict.Law {
	return must(m.Predict(datatest.Points([]string{"x"}, x), predict.Request{}))[0].Laws[0]
}

func csv(text string) *data.Table {
	return must(must(data.NewReader(strings.NewReader(text), "data.csv", data.Options{})).Next(math.MaxInt))
}
