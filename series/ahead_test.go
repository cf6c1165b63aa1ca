package series_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/data/datatest"
	"github.com/nsde/nsde/internal/expect"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/train"
)

var driven = train.Settings{State: []string{"y"}, Covariates: []string{"u"}, Dt: 1}

// cascade has an input u that fills an unseen store, whose outflow fills y. The logarithm of the
// noise's variance wanders with some spread.
func cascade(seed uint64, rows int, outflow func(float64) float64, noise, spread float64) *data.Table {
	var pace, u, store, y, level float64
	return datatest.Table(seed, rows, func(rng *rand.Rand) []float64 {
		const steps = 10
		scale := noise * math.Exp(level/2) / math.Sqrt(steps)
		for range steps {
			y += 0.1 * (outflow(store) - y) / steps
			store += 0.1*(u-store)/steps + scale*rng.NormFloat64()
		}
		pace = 0.8*pace + 0.6*rng.NormFloat64()
		u = 0.9*u + 0.2*pace
		level = 0.97*level + spread*math.Sqrt(1-0.97*0.97)*rng.NormFloat64()
		return []float64{u, y + 0.003*rng.NormFloat64()}
	}, "u", "y")
}

func TestADrivenModelRunsFreeOnNewInputs(t *testing.T) {
	overflow := func(store float64) float64 { return store + 3*max(0, store-0.3) }
	s := driven
	s.Hidden = new(1)
	m := fit(t, cascade(1, 1000, overflow, 0.01, 0), s)
	scores := must(m.Evaluate(cascade(2, 600, overflow, 0.01, 0), predict.Request{Given: 30}))
	expect.Within(t, "RMSE against the linear model's", scores.RMSE/scores.Linear.RMSE, 0, 0.5)
	expect.Within(t, "coverage", scores.Coverage90, 0.75, 1)
}

func TestADrivenModelKeepsAVolatilityThatIsReal(t *testing.T) {
	s := driven
	s.Nonlinear = "off"
	m := fit(t, cascade(1, 3000, func(store float64) float64 { return store }, 0.1, 1.2), s)
	if got := m.Structure(); !got.Volatility || got.Hidden != 1 {
		t.Errorf("the model has %+v", got)
	}
}
