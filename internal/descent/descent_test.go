package descent

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/optimize/functions"

	"github.com/nsde/nsde/internal/expect"
)

func TestAValleyIsFollowedThroughRoundingAndPastNaN(t *testing.T) {
	var valley functions.ExtendedRosenbrock
	p := Problem{Iterations: 200, Tolerance: 1e-7, Evaluate: func(x, gradient []float64) (float64, error) {
		if x[1] < -0.3 {
			return math.NaN(), nil
		}
		valley.Grad(gradient, x)
		return float64(float32(1 + valley.Func(x))), nil
	}}
	best, value, _ := p.Minimise([]float64{-1.2, 1})
	expect.Within(t, "value", value, 1, 1+1e-5)
	expect.Within(t, "x", best[0], 0.99, 1.01)

	_, value, _ = p.Minimise([]float64{0, -1})
	if !math.IsInf(value, 1) {
		t.Errorf("a start without a value gives %v", value)
	}
}
