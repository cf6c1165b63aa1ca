package family

import (
	"cmp"
	"math"
	"sort"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/graph"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/solver"
)

// Draft is a fit that is being designed. A family resolves its Settings as it goes.
type Draft struct {
	Table    *data.Table
	Settings Settings
	Options  Options
	// Info is the model's so far.
	Info Info

	parameters                                 int
	targets, covariates, ignore, category, log []*data.Column
}

// Brief is what a fit asks of a design, beyond its settings.
type Brief struct {
	// Subset has the rows to fit on, if not all.
	Subset Subset
	// Parameters, if above 0, sets the width of a baseline's network, so that it has about as many.
	Parameters int
	// ReadsLike, if set, is a model whose way of reading cells this one is to share.
	ReadsLike *Core
}

// Design makes a model of a table, with starting weights. It returns the model's rows, and its
// settings with no default left open but the batch and the epochs, which depend on its [Plan].
func (l List) Design(t *data.Table, s Settings, b Brief, o Options) (Model, *Rows, Settings, error) {
	chosen, err := l.For(s, o.Custom)
	if err != nil {
		return nil, nil, s, err
	}
	s.Seed = cmp.Or(s.Seed, new(0))
	if !s.saysHowToRead() { // so that the run can read the file again
		s.Options = t.Options
	}
	d := &Draft{Table: b.Subset.Of(t), Settings: s, Options: o, parameters: b.Parameters}
	d.Info = Info{Family: chosen.Name(), Missing: s.Missing, Key: predictionStream.Key(*s.Seed)}
	if b.ReadsLike != nil && b.ReadsLike.CellsAsStored {
		d.Table, _ = b.ReadsLike.view(d.Table)
		d.Info.CellsAsStored = true
	}
	if err := d.findColumns(); err != nil {
		return nil, nil, s, err
	}
	if d.Info.CellsAsStored {
		d.keepLabels(b.ReadsLike.columnsOf(data.Category))
	}
	m, rows, err := chosen.Design(d)
	if err != nil {
		return nil, nil, s, err
	}
	source := &m.Shared().Source
	source.Reading, source.Subset = s.Options, b.Subset
	source.Hashes = m.Hash(rows)
	return m, rows, d.Settings, nil
}

// NewCore starts the shared part of a model from the draft as it stands.
func (d *Draft) NewCore() *Core {
	return &Core{Info: d.Info, Options: d.Options, Source: Source{Seed: *d.Settings.Seed}}
}

// Defaults are those of a family's SDE, from which the other kinds of model derive theirs.
type Defaults struct {
	Width, Steps, Paths int
	// Stochastic says whether noise drives the paths of the kind of model in hand.
	Stochastic bool
	// Count is the number of parameters that a model of some spec would have.
	Count func(model.Spec) (int, error)
}

// Resolve settles the settings that all families share, and fills them into a spec.
func (d *Draft) Resolve(spec *model.Spec, defaults Defaults) (err error) {
	s := &d.Settings
	s.Model = s.Kind()
	s.Solver = cmp.Or(s.Solver, solver.Euler.Name)
	s.Depth = cmp.Or(s.Depth, 1)
	scheme, _ := solver.SchemeNamed(s.Solver) // it has been checked
	switch {
	case s.Model == model.ResNet:
		defaults.Steps = 4
	case !defaults.Stochastic && s.Model != model.ODE:
		s.Steps = 1
	case scheme.Order > 1:
		defaults.Steps = (defaults.Steps + 1) / 2
	}
	s.Steps = cmp.Or(s.Steps, defaults.Steps)
	s.Paths = cmp.Or(s.Paths, defaults.Paths)
	if !defaults.Stochastic {
		s.Paths = 1
	}

	spec.Kind = s.Model
	spec.Noise = s.Noise
	spec.Solver = s.Solver
	spec.Steps = s.Steps
	spec.MaxGrowth = s.MaxGrowth
	spec.Drift = model.MLP{Width: cmp.Or(s.Width, defaults.Width), Depth: s.Depth, Activation: s.Activation}
	sde := *spec
	sde.Kind = model.SDE
	switch s.Model {
	case model.Linear:
		spec.Drift.Depth, spec.Diffusion.Depth = 0, 0
	case model.Shallow:
		spec.Drift.Depth = 1
		fallthrough
	case model.ODE, model.ResNet:
		if (s.Width == 0 || d.parameters > 0) && d.Options.Custom.Drift == nil {
			spec.Drift.Width, err = d.matchedWidth(*spec, sde, defaults.Count)
		}
	}
	s.Width = spec.Drift.Width
	return err
}

// matchedWidth is the width at which a baseline has about as many parameters as were asked for, or else as the SDE.
func (d *Draft) matchedWidth(baseline, sde model.Spec, count func(model.Spec) (int, error)) (int, error) {
	var failure error
	size := func(spec model.Spec, width int) float64 {
		spec.Drift.Width = width
		parameters, err := count(spec)
		if err != nil {
			failure = err
			return math.Inf(1)
		}
		return float64(parameters)
	}
	wanted := float64(d.parameters)
	if wanted == 0 {
		wanted = size(sde, sde.Drift.Width)
	}
	limit := 1
	for size(baseline, limit) < wanted {
		limit *= 2
	}
	width := 1 + sort.Search(limit, func(i int) bool { return size(baseline, i+1) >= wanted })
	if width > 1 && wanted-size(baseline, width-1) < size(baseline, width)-wanted {
		width--
	}
	return width, failure
}

// DrawWeights gives a model its members, with their starting weights.
func (d *Draft) DrawWeights(c *Core) error {
	if total := c.Parameters() * d.Settings.Members; total > graph.MaxParameters {
		const format = "the members have %d parameters in all, above the limit of %d; lower {members} or {width}"
		return setting.Refusef(format, total, graph.MaxParameters)
	}
	for member := range d.Settings.Members {
		c.Members = append(c.Members, c.StartingWeights(member))
	}
	return nil
}

// StartingWeights are those that the seed gives a member.
func (c *Core) StartingWeights(member int) []float32 {
	return c.Layout.Initial(weightStream.Key(c.Source.Seed, member))
}
