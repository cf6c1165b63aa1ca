package analysis

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func near[T ~float64](t *testing.T, what string, got T, want, share float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= share*math.Abs(want)) {
		t.Errorf("%s is %v, want %v within %v%%", what, float64(got), want, 100*share)
	}
}

type vec = []float64

func constant(g ...float64) func(vec) vec { return func(vec) vec { return g } }

func doubleWell(noise float64) *System {
	return NewSystem(1, func(x vec) vec { return vec{x[0] - x[0]*x[0]*x[0]} }, constant(noise))
}

func shear() *System {
	s := NewSystem(2, func(x vec) vec { return vec{-x[0] + 4*x[1], -2 * x[1]} }, constant(0.5, 0, 0.3, 0.4))
	s.Lambda1, s.Growth = 0.4, 0.561553
	return s
}

var maierStein = NewSystem(2, func(x vec) vec {
	u, v := x[0], x[1]
	return vec{u - u*u*u - 10*u*v*v, -(1 + u*u) * v}
}, constant(1, 1))

// straightCost is the action of the straight line from x to y, by the midpoint rule and a general linear solver.
func straightCost(s *System, x, y vec, horizon float64) (cost float64) {
	const points = 500
	move := floats.SubTo(make(vec, s.dim), y, x)
	for i := range points {
		f, root, _ := s.at(floats.AddScaledTo(make(vec, s.dim), x, (float64(i)+0.5)/points, move))
		floats.AddScaled(f, -1/horizon, move)
		miss := mat.NewVecDense(s.dim, f)
		var solved mat.VecDense
		must(0, solved.SolveVec(root.covariance(0), miss))
		cost += mat.Dot(miss, &solved) / 2 * horizon / points
	}
	return cost
}

// controlCost is ½∫|u|² dt for the control that an action reports.
func controlCost(a *Action) (cost float64) {
	for _, u := range a.Control {
		cost += floats.Dot(u, u) / 2 * a.Times[1]
	}
	return cost
}

func TestReferenceValues(t *testing.T) {
	decay := NewSystem(1, func(x vec) vec { return vec{-1.5 * x[0]} }, constant(0.5))
	decay.Lambda1, decay.Growth = 0.25, -1.5
	growth := NewSystem(1, func(x vec) vec { return vec{0.1 * x[0]} }, func(x vec) vec { return vec{0.3 * x[0]} })
	for _, c := range []struct {
		name                                   string
		system                                 *System
		from, to                               vec
		horizon, action, lower, gramian, upper float64
	}{
		{"decay", decay, vec{1}, vec{-0.5}, 2, 1.818102, 1.818102, 1.818102, 2.25},
		{"shear", shear(), vec{1, 1}, vec{0, -1}, 1, 12.597838, 2.012669, 12.597838, 35.208},
		{"geometric", growth, vec{1}, vec{2}, 1, 1.954575, 0, 0, 0},
		{"well, T = 2", doubleWell(1), vec{-1}, vec{1}, 2, 1.07551, 0, 0, 0},
		{"well, T = 5", doubleWell(1), vec{-1}, vec{1}, 5, 0.57986, 0, 0, 0},
		{"well, T = 20", doubleWell(1), vec{-1}, vec{1}, 20, 0.50002, 0, 0, 0},
		{"uphill", doubleWell(1), vec{-1}, vec{0}, 20, 0.5, 0, 0, 0},
		{"uphill with half the noise", doubleWell(0.5), vec{-1}, vec{0}, 20, 2, 0, 0, 0},
		{"Maier–Stein", maierStein, vec{-1, 0}, vec{1, 0}, 10, 0.3441, 0, 0, 0},
	} {
		a := must(c.system.Action(c.from, c.to, c.horizon))
		near(t, c.name+": action", a.Action, c.action, 0.005)
		near(t, c.name+": lower bound", a.Lower, c.lower, 0.005)
		if c.upper > 0 {
			near(t, c.name+": Gramian estimate", a.Gramian, c.gramian, 0.005)
			near(t, c.name+": straight line", a.Upper, c.upper, 0.005)
		}
		near(t, c.name+": cost of the straight line", a.Upper, straightCost(c.system, c.from, c.to, c.horizon), 0.005)
		if !a.Converged {
			t.Errorf("%s: the search did not converge", c.name)
		}
	}
	q := must(shear().linearise(vec{1, 1}, 1)).gramian()
	if !mat.EqualApprox(q, mat.NewSymDense(2, vec{0.42390939, 0.1188272, 0.1188272, 0.06135527}), 1e-6) {
		t.Errorf("Q = %v", mat.Formatted(q))
	}
}

func TestDownhillIsFree(t *testing.T) {
	if a := must(doubleWell(1).Action(vec{0}, vec{-1}, 20)); a.Action > 0.001 {
		t.Errorf("the action is %v", a.Action)
	}
}

func TestMaierSteinLeavesTheAxis(t *testing.T) {
	a := must(maierStein.Action(vec{-1, 0}, vec{0, 0}, 20))
	near(t, "action", a.Action, 0.34, 0.01/0.34)
	near(t, "distance from the axis", math.Abs(slices.MaxFunc(a.Path, func(p, q vec) int {
		return int(1e9 * (math.Abs(p[1]) - math.Abs(q[1])))
	})[1]), 0.31, 0.05)
}

func TestSurpriseOfALinearSystem(t *testing.T) {
	s := shear()
	alpha := vec{1, -2}
	l := must(s.linearise(vec{1, 1}, 1))
	direction := mat.NewVecDense(2, alpha)
	miss := 3 - floats.Dot(alpha, l.end())
	a := must(s.Surprise(vec{1, 1}, alpha, 3, 1))
	near(t, "action", a.Action, miss*miss/2/mat.Inner(direction, l.gramian(), direction), 0.002)
	near(t, "lower bound", a.Lower, miss*miss/(2*0.4*reach(s.Growth, 1)*5), 1e-9)
	near(t, "read-out at the end", floats.Dot(alpha, a.Path[len(a.Path)-1]), 3, 1e-9)
}

func TestLinearDensityAndIntegral(t *testing.T) {
	const steps = 200
	s := shear()
	x := vec{1, 1}
	alpha := vec{1, -2}
	l := must(s.linearise(x, 1))
	exact, _ := distmv.NewNormal(l.end(), l.gramian(), nil)
	y := vec{l.end()[0] + 0.5, l.end()[1] + 0.2}
	logDensity, ess, err := s.logDensity(straight(x, y), 1, steps, 64, rand.New(rand.NewPCG(1, 1)))
	if err != nil || ess < 63.9 || math.Abs(logDensity-exact.LogProb(y)) > 0.02 {
		t.Errorf("log-density %v with ESS %v and error %v, want %v", logDensity, ess, err, exact.LogProb(y))
	}

	r := must(s.Represent(x, alpha, 1, Sampling{Steps: 64}))
	f := floats.Dot(alpha, l.end())
	near(t, "slope", r.Slope, -1, 0.04)
	near(t, "R²", r.R2, 1, 0.005)
	near(t, "Gaussian F", r.Gaussian.Value, 1/math.E+4*(1/math.E-1/math.E/math.E)-2/math.E/math.E, 1e-6)
	for name, e := range map[string]Estimate{"integral": r.Integral, "Monte Carlo": r.MonteCarlo} {
		if math.Abs(float64(e.Value)-f) > 3*float64(e.Error)+0.02 || !(e.Error < 0.04) {
			t.Errorf("%s F = %v ± %v, want %v", name, e.Value, e.Error, f)
		}
	}
}

func TestBadRequests(t *testing.T) {
	for mention, call := range map[string]func() (*Action, error){
		"2 finite value(s)": func() (*Action, error) { return shear().Action(vec{1}, vec{1, 2}, 1) },
		"horizon":           func() (*Action, error) { return shear().Action(vec{1, 1}, vec{1, 2}, 0) },
		"singular":          func() (*Action, error) { return doubleWell(0).Action(vec{-1}, vec{1}, 1) },
		"blows up": func() (*Action, error) {
			return NewSystem(1, func(x vec) vec { return vec{x[0] * x[0]} }, constant(1)).Action(vec{1}, vec{0}, 5)
		},
	} {
		if _, err := call(); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("the error is %v, want one that mentions %q", err, mention)
		}
	}
}
