package analysis

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/predict"
)

// Request says what to analyse. States and times are in the data's units.
type Request struct {
	// Member, counted from 0, is the SDE that the constants, actions and density describe.
	Member int
	// From and To ask for one path. Without them, pairs come from the held-out rows, or
	// from a series' stable states.
	From, To []float64
	// Horizon is 1 by default for a table. For a series, the default is long enough to settle.
	Horizon float64
	// Covariates fixes a series' covariates by name. By default they are at their means.
	Covariates map[string]string
	// Tolerance, if above 0, asks how many paths give that error.
	Tolerance float64
}

// Pair is the action between two states, or from a row to its observed target.
type Pair struct {
	Action
	From    []float64 `json:"from"`
	To      []float64 `json:"to"`
	Horizon float64   `json:"horizon"`
	// Line is that of the data's row, if the pair came from one.
	Line int `json:"line,omitempty"`
	// Observed and Expected are the row's target and the member's noise-free output. For
	// classes they are unknown, and the action is that of reaching a tie with the nearest rival.
	Observed *float64 `json:"observed,omitempty"`
	Expected *float64 `json:"expected,omitempty"`
}

// Result is the analysis of a fitted model.
type Result struct {
	// Unfinished is set if the model has not finished training.
	Unfinished bool `json:"unfinished,omitempty"`
	// Member is counted from 1, as on the command line.
	Member      int       `json:"member"`
	Coordinates []string  `json:"coordinates"`
	Constants   Constants `json:"constants"`
	Pairs       []Pair    `json:"pairs"`
	// Tightness is the median of action ÷ lower over the pairs.
	Tightness Figure `json:"median_action_over_lower"`
	// Surprising are the held-out rows that cost the most action.
	Surprising []Pair `json:"surprising,omitempty"`

	// Density is from the first pair's start, in the first target's units.
	Density *Representation `json:"density,omitempty"`
	Maurey  *Maurey         `json:"maurey,omitempty"`

	TimeUnit string        `json:"time_unit,omitempty"`
	Stable   []StableState `json:"stable_states,omitempty"`
	Check    *Check        `json:"check,omitempty"`
}

type analyst struct {
	*System
	*Result
	model       *predict.Model
	member      int
	coordinates coordinates
	// timeUnit is the model's unit of time in the data's.
	timeUnit float64
}

// Analyze analyses a fitted SDE. It needs the model's sample: see [predict.Model.FindSample].
func Analyze(m *predict.Model, request Request) (*Result, error) {
	switch {
	case (request.From == nil) != (request.To == nil):
		return nil, predict.Refusef("--from and --to go together")
	case !(request.Horizon >= 0) || !(request.Tolerance >= 0):
		return nil, predict.Refusef("--horizon and --tolerance must be above 0")
	case m.Series == nil && (request.Covariates != nil || request.From == nil && request.Horizon != 0 && request.Horizon != 1):
		return nil, predict.Refusef("for a table model, --horizon goes with --from and --to, and --covariates does not apply")
	case m.Series != nil && request.Tolerance > 0:
		return nil, predict.Refusef("--tolerance applies to a model of a table")
	}
	covariates := make([]float32, m.Spec.Covariates())
	if request.Covariates != nil {
		codes, err := m.Inputs.Named(request.Covariates)
		if err != nil {
			return nil, err
		}
		covariates = m.Inputs.Append(nil, codes, 0)
	}
	system, err := newLearned(m, request.Member, covariates)
	if err != nil {
		return nil, err
	}
	if err := m.FindSample(""); err != nil {
		return nil, err
	}
	m.Options.Begin("bounding the model's constants")
	a := &analyst{System: system, model: m, member: request.Member, coordinates: coordinatesOf(m), timeUnit: 1}
	a.Result = &Result{Member: a.member + 1, Coordinates: data.Encoder(a.coordinates).Names(), Constants: certify(m, a.member), Pairs: []Pair{}}
	a.Unfinished = !m.Finished()
	if a.Constants.Growth.Known() && a.Constants.Lambda1.Known() {
		a.Lambda1, a.Growth = float64(a.Constants.Lambda1), float64(a.Constants.Growth)
	}
	analyse := a.table
	if m.Series != nil {
		analyse = a.series
	}
	if err := analyse(request); err != nil {
		return nil, err
	}
	ratios := []float64{}
	for _, p := range a.Pairs {
		ratios = append(ratios, p.Action.Action/p.Lower)
	}
	slices.Sort(ratios)
	a.Tightness = Figure(ratios[len(ratios)/2])
	return a.Result, nil
}

// affordable scales a count down for a state with more than 32 coordinates.
func (a *analyst) affordable(count, least int) int {
	return max(least, int(float64(count)*min(1, math.Pow(32/float64(a.dim), 3))))
}

// pair converts an action to the data's units.
func (a *analyst) pair(action *Action, err error) (Pair, error) {
	if err != nil {
		return Pair{}, err
	}
	floats.Scale(a.timeUnit, action.Times)
	for k, x := range action.Path {
		action.Path[k] = a.coordinates.restore(x)
	}
	for _, u := range action.Control {
		floats.Scale(1/math.Sqrt(a.timeUnit), u)
	}
	return Pair{Action: *action, From: action.Path[0], To: action.Path[len(action.Path)-1], Horizon: action.Times[len(action.Times)-1]}, nil
}

// pairs solves several problems side by side.
func (a *analyst) pairs(count int, solve func(i int) (Pair, error)) ([]Pair, error) {
	pairs := make([]Pair, count)
	return pairs, a.model.Options.Doing("minimising actions").Blocks(count, 1, func(i, _ int) (err error) {
		pairs[i], err = solve(i)
		return err
	})
}

func (a *analyst) askedPair(request Request, horizon float64) error {
	x, errFrom := a.state("--from", request.From)
	y, errTo := a.state("--to", request.To)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return err
	}
	p, err := a.pair(a.Action(x, y, cmp.Or(request.Horizon/a.timeUnit, horizon)))
	a.Pairs = []Pair{p}
	return err
}

const (
	typicalRows    = 15
	surprisingRows = 5
)

// rowPairs solves for rows spread over the sample, unless there are pairs already, and
// for those that a cheap score, where it is above 0, suspects most.
func (a *analyst) rowPairs(rows *predict.Rows, suspicion []float64, solve func(row int) (Pair, error)) error {
	chosen := make([]int, rows.Len())
	floats.Argsort(suspicion, chosen)
	slices.Reverse(chosen)
	suspects := min(len(slices.DeleteFunc(suspicion, func(score float64) bool { return score <= 0 })), a.affordable(2*surprisingRows, 2))
	chosen = chosen[:suspects] // they take longest, so they go first
	for i, count := 0, min(rows.Len(), a.affordable(typicalRows, 3)); i < count && len(a.Pairs) == 0; i++ {
		chosen = append(chosen, i*rows.Len()/count)
	}
	pairs, err := a.pairs(len(chosen), func(i int) (Pair, error) {
		p, err := solve(chosen[i])
		p.Line, p.Times, p.Path, p.Control = int(rows.Line[chosen[i]]), nil, nil, nil
		return p, err
	})
	a.Surprising, a.Pairs = pairs[:suspects], append(a.Pairs, pairs[suspects:]...)
	slices.SortStableFunc(a.Surprising, func(p, q Pair) int { return cmp.Compare(q.Action.Action, p.Action.Action) })
	a.Surprising = a.Surprising[:min(surprisingRows, len(a.Surprising))]
	return err
}

// observeAlong observes the constants at some starts and along paths from them.
func (a *analyst) observeAlong(starts []float64, horizon float64, steps int) error {
	starts = starts[:min(len(starts), a.affordable(100, 2)*a.dim)]
	visited, err := a.sample(starts, horizon, steps, rand.New(rand.NewPCG(5, 0)))
	if err != nil {
		return err
	}
	for _, step := range slices.Compact([]int{steps / 4, steps / 2, steps - 1}) {
		starts = slices.Concat(starts, visited[step])
	}
	return a.Constants.observe(a.System, starts)
}
