// Package train fits models, resumes runs and compares kinds of model.
package train

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/predict"
)

// The losses of a table model for numbers. Classes take the log loss, and series their likelihood.
const (
	CRPS = "crps"
	Mean = "mean"
)

// Settings say what to fit and how. They are also the flags of nsde fit and the keys
// of its TOML files. A zero or nil setting takes a default that depends only on the
// table's size and columns, or for a series on its increments.
type Settings struct {
	Target     []string `toml:"target,omitempty" json:"target,omitempty" group:"Columns" placeholder:"COL" help:"Columns of a table to predict."`
	State      []string `toml:"state,omitempty" json:"state,omitempty" group:"Columns" placeholder:"COL" help:"Columns that are the state of a time series."`
	Time       string   `toml:"time,omitempty" json:"time,omitempty" group:"Columns" placeholder:"COL" help:"Column of times: numbers or dates. Or several: year,month,day,hour,minute, or date,clock."`
	Dt         float64  `toml:"dt,omitempty" json:"dt,omitempty" group:"Columns" placeholder:"STEP" help:"Time between evenly spaced rows, in place of --time."`
	ID         string   `toml:"id,omitempty" json:"id,omitempty" group:"Columns" placeholder:"COL" help:"Column that tells several series apart."`
	Covariates []string `toml:"covariates,omitempty" json:"covariates,omitempty" group:"Columns" placeholder:"COL" help:"Further inputs of a series' drift and noise."`
	Ignore     []string `toml:"ignore,omitempty" json:"ignore,omitempty" group:"Columns" placeholder:"COL" help:"Columns not to use as inputs."`
	Category   []string `toml:"category,omitempty" json:"category,omitempty" group:"Columns" placeholder:"COL" help:"Columns whose values are labels, even if they look like numbers."`
	Log        []string `toml:"log,omitempty" json:"log,omitempty" group:"Columns" placeholder:"COL" help:"Positive columns to model on a log scale."`

	Model      string   `toml:"model,omitempty" json:"model,omitempty" group:"Model" placeholder:"KIND" oneof:"sde ode resnet shallow linear" help:"sde (default), ode, resnet, shallow or linear."`
	Noise      string   `toml:"noise,omitempty" json:"noise,omitempty" group:"Model" placeholder:"KIND" oneof:"additive diagonal full" help:"additive, diagonal or full. Default: diagonal; full for a series of 2 to 6 states."`
	Solver     string   `toml:"solver,omitempty" json:"solver,omitempty" group:"Model" placeholder:"NAME" oneof:"euler rk4" help:"euler (default), or rk4 for --model ode."`
	Activation string   `toml:"activation,omitempty" json:"activation,omitempty" group:"Model" placeholder:"NAME" oneof:"silu tanh relu" help:"silu (default), tanh or relu. A series takes tanh."`
	Width      int      `toml:"width,omitempty" json:"width,omitempty" group:"Model" placeholder:"N" range:"1 8192" help:"Units in each hidden layer of the drift."`
	Depth      int      `toml:"depth,omitempty" json:"depth,omitempty" group:"Model" placeholder:"N" range:"1 32" help:"Hidden layers of the drift."`
	Steps      int      `toml:"steps,omitempty" json:"steps,omitempty" group:"Model" placeholder:"L" range:"1 100000" help:"Solver steps, or a ResNet's blocks. For a series: per transition."`
	Augment    *int     `toml:"augment,omitempty" json:"augment,omitempty" group:"Model" placeholder:"N" range:"0 1024" help:"Extra state coordinates of a table model; 0 is the paper's model."`
	Bins       *int     `toml:"bins,omitempty" json:"bins,omitempty" group:"Model" placeholder:"N" range:"0 1024" help:"Pieces of each input's learned encoding, which starts the extra coordinates; 0 starts them at zero."`
	MaxGrowth  *float64 `toml:"max-growth,omitempty" json:"max-growth,omitempty" group:"Model" placeholder:"M" range:"-100 100" help:"Cap on the drift's certified growth, which makes the lower bound on the action useful."`
	Members    int      `toml:"members,omitempty" json:"members,omitempty" group:"Model" placeholder:"N" range:"1 256" help:"Networks to train and average."`

	Loss   string   `toml:"loss,omitempty" json:"loss,omitempty" group:"Training" placeholder:"NAME" oneof:"crps mean" help:"crps (default) fits the whole law; mean fits F(x) alone."`
	Epochs int      `toml:"epochs,omitempty" json:"epochs,omitempty" group:"Training" placeholder:"N" range:"1 100000000" help:"Passes over the data, unless training stops early."`
	Batch  int      `toml:"batch,omitempty" json:"batch,omitempty" group:"Training" placeholder:"N" range:"1 1000000" help:"Rows in each update."`
	Paths  int      `toml:"paths,omitempty" json:"paths,omitempty" group:"Training" placeholder:"N" range:"1 4096" help:"Noise paths per row in training."`
	Rate   float64  `toml:"rate,omitempty" json:"rate,omitempty" group:"Training" placeholder:"R" range:"1e-9 10" help:"Peak learning rate."`
	Decay  *float64 `toml:"decay,omitempty" json:"decay,omitempty" group:"Training" placeholder:"W" range:"0 100" help:"Weight decay."`
	Seed   *int     `toml:"seed,omitempty" json:"seed,omitempty" group:"Training" placeholder:"N" help:"Seed of the weights, the held-out rows and the noise. Default: 0."`

	// Options say how the data file is read, so that a resume reads it alike.
	data.Options `embed:"" group:"Reading"`
}

// each visits the settings that are set, by name.
func (s Settings) each(visit func(name string, tag reflect.StructTag, value reflect.Value)) {
	for _, field := range reflect.VisibleFields(reflect.TypeOf(s)) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		value := reflect.ValueOf(s).FieldByIndex(field.Index)
		if unset := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0; name != "" && name != "-" && !unset {
			visit(name, field.Tag, reflect.Indirect(value))
		}
	}
}

// checkValues checks each setting by itself.
func (s Settings) checkValues() error {
	err := s.Validate()
	s.each(func(name string, tag reflect.StructTag, value reflect.Value) {
		var low, high float64
		if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 && !slices.Contains(choices, value.String()) {
			err = fmt.Errorf("--%s is one of %s, not %q", name, strings.Join(choices, ", "), value)
		} else if n, _ := fmt.Sscan(tag.Get("range"), &low, &high); n == 2 {
			if v := value.Convert(reflect.TypeFor[float64]()).Float(); !(low <= v && v <= high) {
				err = fmt.Errorf("--%s must be from %s, not %v", name, strings.Replace(tag.Get("range"), " ", " to ", 1), value)
			}
		}
	})
	if err != nil {
		return predict.Refusef("%w", err)
	}
	return nil
}

// Check refuses impossible settings with a [predict.Refusal].
func (s Settings) Check() error {
	if err := s.checkValues(); err != nil {
		return err
	}
	series, sde := len(s.State) > 0, s.Model == "" || s.Model == model.SDE
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{series == (len(s.Target) > 0), "say either --target, for a table, or --state, for a time series"},
		{series && (s.Time != "") == (s.Dt != 0), "a time series needs either --time or --dt"},
		{!(s.Dt >= 0) || math.IsInf(s.Dt, 0), "--dt must be above 0"},
		{!series && (s.Time != "" || s.Dt != 0 || s.ID != "" || len(s.Covariates) > 0), "--time, --dt, --id and --covariates go with --state"},
		{series && (valueOr(s.Augment, 0) > 0 || valueOr(s.Bins, 0) > 0 || s.Loss != ""), "--augment, --bins and --loss apply to tables; a series is fitted by its likelihood"},
		{series && s.Activation != "" && s.Activation != model.Tanh, "a series model takes --activation tanh, which keeps long simulations finite"},
		{s.Solver == model.RK4 && s.Model != model.ODE, "--solver rk4 goes with --model ode"},
		{s.MaxGrowth != nil && (!sde || s.Depth > 1), "--max-growth needs --model sde with --depth 1"},
		{sde && !series && s.Paths == 1, "an SDE's loss needs --paths of at least 2"},
		{s.Model == model.ResNet && s.Steps > 256, "a ResNet has at most 256 blocks (--steps)"},
		{valueOr(s.Augment, 1) == 0 && valueOr(s.Bins, 0) > 0, "--bins needs --augment above 0"},
	} {
		if rule.broken {
			return predict.Refusef("%s", rule.message)
		}
	}
	return nil
}

func valueOr[T any](setting *T, fallback T) T {
	if setting == nil {
		return fallback
	}
	return *setting
}

// conflicts names what is set here, and differently in a run's resolved settings.
func (s Settings) conflicts(run Settings) (found []string) {
	theirs := map[string]string{}
	run.each(func(name string, _ reflect.StructTag, value reflect.Value) { theirs[name] = fmt.Sprint(value) })
	s.each(func(name string, _ reflect.StructTag, value reflect.Value) {
		if mine := fmt.Sprint(value); name != "epochs" && !strings.EqualFold(mine, theirs[name]) {
			found = append(found, fmt.Sprintf("--%s is %s here and %s in the run", name, mine, cmp.Or(theirs[name], "not set")))
		}
	})
	return found
}

// ReadOptions are the options with which to read the data for these settings.
func (s Settings) ReadOptions() data.Options {
	o := s.Options
	if o.Verbatim = slices.Clone(s.Category); s.ID != "" {
		o.Verbatim = append(o.Verbatim, s.ID)
	}
	return o
}

func (s Settings) saysHowToRead() bool {
	said := false
	Settings{Options: s.Options}.each(func(string, reflect.StructTag, reflect.Value) { said = true })
	return said
}
