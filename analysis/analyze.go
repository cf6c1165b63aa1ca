package analysis

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/family"
	"github.com/nsde/nsde/predict"
	"github.com/nsde/nsde/series"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/table"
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
	// Unfinished is set if the model has a [family.Core.Caveat].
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

	TimeUnit string `json:"time_unit,omitempty"`
	// Stable is nil if stable states were not looked for.
	Stable []StableState `json:"stable_states,omitempty"`
	Check  *Check        `json:"check,omitempty"`
}

// specialist is the part of an analysis that is particular to a family of models.
type specialist interface {
	// check refuses a request that does not apply.
	check(r Request) error
	coordinates() coordinates
	// state standardises one that a setting gives.
	state(a *analyst, name setting.Name, values []float64) ([]float64, error)
	// covariates completes the encoded ones to those of the equation.
	covariates(encoded []float32) []float32
	// analyse fills in the result.
	analyse(a *analyst, r Request) error
	// checkModel is nil for a family that has no [Check].
	checkModel(ctx context.Context) (*Check, error)
}

func specialistFor(m *predict.Model) (specialist, error) {
	switch own := m.Own.(type) {
	case *table.Model:
		return tables{own}, nil
	case *series.Model:
		return timeSeries{own}, nil
	}
	return nil, fmt.Errorf("there is no analysis of the family %s", m.Family)
}

// analyst is one analysis in progress.
type analyst struct {
	*System
	*Result
	specialist  specialist
	options     predict.Options
	member      int
	coordinates coordinates
	// restore converts a state to the data's units.
	restore func(x []float64) []float64
	// towards moves the end of a path to the nearest state that is the same.
	towards func(end, start []float64) []float64
	// timeUnit is the model's unit of time in the data's.
	timeUnit float64
}

// Analyze analyses a fitted SDE. It needs rows of the training data: see [predict.Model.UseData].
func Analyze(m *predict.Model, request Request) (*Result, error) {
	return AnalyzeContext(context.Background(), m, request)
}

func (r Request) check() error {
	switch {
	case (r.From == nil) != (r.To == nil):
		return setting.Refusef("{from} and {to} go together")
	case !(r.Horizon >= 0) || !(r.Tolerance >= 0):
		return setting.Refusef("{horizon} and {tolerance} must be above 0")
	}
	return nil
}

func newAnalyst(ctx context.Context, m *predict.Model, request Request) (*analyst, error) {
	own, err := specialistFor(m)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(request.check(), own.check(request)); err != nil {
		return nil, err
	}
	covariates := make([]float32, m.Inputs.Width())
	if request.Covariates != nil {
		codes, err := m.Inputs.Named(request.Covariates)
		if err != nil {
			return nil, err
		}
		covariates = m.Inputs.Append(nil, codes, 0)
	}
	a := &analyst{
		specialist:  own,
		options:     m.Options,
		member:      request.Member,
		coordinates: own.coordinates(),
		restore:     own.coordinates().restore,
		towards:     func(end, _ []float64) []float64 { return end },
		timeUnit:    1,
	}
	a.System, err = newLearned(ctx, m.Core, request.Member, own.covariates(covariates))
	return a, err
}

// AnalyzeContext is [Analyze], and stops when ctx ends.
func AnalyzeContext(ctx context.Context, m *predict.Model, request Request) (*Result, error) {
	a, err := newAnalyst(ctx, m, request)
	if err != nil {
		return nil, err
	}
	if err := m.ReadData(ctx, ""); err != nil {
		return nil, err
	}
	m.Options.Begin("bounding the model's constants")
	a.Result = &Result{
		Unfinished: m.Caveat() != "", Member: a.member + 1, Coordinates: data.Encoder(a.coordinates).Names(),
		Constants: certify(m.Core, a.member), Pairs: []Pair{},
	}
	if a.Constants.Growth.Known() && a.Constants.Lambda1.Known() {
		a.Lambda1 = float64(a.Constants.Lambda1)
		a.Growth = float64(a.Constants.Growth)
	}
	if err := a.specialist.analyse(a, request); err != nil {
		return nil, err
	}
	if a.Check, err = a.specialist.checkModel(ctx); err != nil {
		return nil, err
	}
	ratios := []float64{}
	for _, p := range a.Pairs {
		ratios = append(ratios, p.Action.Action/p.Lower)
	}
	slices.Sort(ratios)
	a.Tightness = unknown
	if len(ratios) > 0 {
		a.Tightness = Figure(ratios[len(ratios)/2])
	}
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
		action.Path[k] = a.restore(x)
	}
	for _, u := range action.Control {
		floats.Scale(1/math.Sqrt(a.timeUnit), u)
	}
	last := len(action.Path) - 1
	return Pair{Action: *action, From: action.Path[0], To: action.Path[last], Horizon: action.Times[last]}, nil
}

// pairs solves several problems side by side.
func (a *analyst) pairs(count int, solve func(i int) (Pair, error)) ([]Pair, error) {
	pairs := make([]Pair, count)
	return pairs, a.options.InBlocks(a.ctx, "minimising actions", count, 1, func(i, _ int) (err error) {
		pairs[i], err = solve(i)
		return err
	})
}

func (a *analyst) askedPair(request Request, horizon float64) error {
	x, errFrom := a.specialist.state(a, "from", request.From)
	y, errTo := a.specialist.state(a, "to", request.To)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return err
	}
	p, err := a.pair(a.Action(x, a.towards(y, x), cmp.Or(request.Horizon/a.timeUnit, horizon)))
	a.Pairs = []Pair{p}
	return err
}

const (
	typicalRows    = 15
	surprisingRows = 5
)

// rowPairs solves for rows spread over the sample, unless there are pairs already, and
// for those that a cheap score, where it is above 0, suspects most.
func (a *analyst) rowPairs(rows *family.Rows, suspicion []float64, solve func(row int) (Pair, error)) error {
	chosen := make([]int, rows.Len())
	floats.Argsort(suspicion, chosen)
	slices.Reverse(chosen)
	suspected := slices.DeleteFunc(suspicion, func(score float64) bool { return score <= 0 })
	suspects := min(len(suspected), a.affordable(2*surprisingRows, 2))
	chosen = chosen[:suspects] // they take longest, so they go first
	for i, count := 0, min(rows.Len(), a.affordable(typicalRows, 3)); i < count && len(a.Pairs) == 0; i++ {
		chosen = append(chosen, i*rows.Len()/count)
	}
	pairs, err := a.pairs(len(chosen), func(i int) (Pair, error) {
		p, err := solve(chosen[i])
		p.Line = int(rows.Line[chosen[i]])
		p.Times = nil
		p.Path = nil
		p.Control = nil
		return p, err
	})
	a.Surprising = pairs[:suspects]
	a.Pairs = append(a.Pairs, pairs[suspects:]...)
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
