package analysis

import (
	"math"
	"testing"
)

// kramers is a particle whose velocity alone is noisy. To climb to a height of the potential costs
// 2·friction·height/g².
func kramers(friction, noise float64, force func(x float64) float64) *System {
	return NewSystem(2, func(x vec) vec {
		return vec{x[1], force(x[0]) - friction*x[1]}
	}, func(vec) vec { return vec{0, noise} })
}

func TestSingularNoiseIsSteeredByControls(t *testing.T) {
	free := must(kramers(0, 1, func(float64) float64 { return 0 }).Action(vec{0, 0}, vec{1, 0}, 2))
	near(t, "the action of a free particle", free.Action, 6./8, 0.002)
	near(t, "its first control", free.Control[0][1], 1.5*(1-free.Times[1]/2), 0.01)
	if free.Upper.Known() {
		t.Errorf("a straight line has the action %v", free.Upper)
	}
	for _, friction := range []float64{0.7, 3} {
		well := kramers(friction, 0.5, func(x float64) float64 { return x - x*x*x })
		near(t, "the action over the barrier", must(well.Action(vec{-1, 0}, vec{1, 0}, 50)).Action,
			2*friction*0.25/0.25, 0.02)
	}
}

func TestHiddenCoordinatesAreFreeAtTheEnd(t *testing.T) {
	s := kramers(0, 1, func(float64) float64 { return 0 })
	s.Hidden = 1
	a := must(s.Action(vec{0, 0}, vec{1, 0}, 2))
	near(t, "the action", a.Action, 1.5/8, 0.002)
	near(t, "the Gramian's", a.Gramian, 1.5/8, 0.002)
	near(t, "the last velocity", a.Path[len(a.Path)-1][1], 0.75, 0.01)
}

func TestControlsAgreeWithPathsUnderMultiplicativeNoise(t *testing.T) {
	s := NewSystem(1, func(x vec) vec { return vec{x[0] - x[0]*x[0]*x[0]} }, func(x vec) vec {
		return vec{0.5 * math.Sqrt(1+x[0]*x[0])}
	})
	byControls := must(shooting{s, 3, 1}.solve(must(s.linearise(vec{-1}, 3)), vec{1}))
	near(t, "the action", byControls.Action, must(s.Action(vec{-1}, vec{1}, 3)).Action, 0.005)
}

func TestAStateThatNoControlReachesIsRefused(t *testing.T) {
	s := NewSystem(2, func(x vec) vec { return vec{-x[0], -x[1]} }, func(vec) vec { return vec{0, 1} })
	if a, err := s.Action(vec{0, 0}, vec{1, 0}, 1); err == nil {
		t.Errorf("the action is %v", a.Action)
	}
}
