package family

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nsde/nsde/data"
	"github.com/nsde/nsde/internal/kernel"
	"github.com/nsde/nsde/model"
	"github.com/nsde/nsde/setting"
	"github.com/nsde/nsde/solver"
)

// Settings say what to fit and how. They are also the flags of nsde fit and the keys
// of its TOML files. A zero or nil setting takes a default that depends only on the
// table's size and columns, or for a series on its increments.
type Settings struct {
	// Target names the columns of a table to predict, and State those that are the state of a time series.
	Target []string `toml:"target,omitempty" json:"target,omitempty"`
	State  []string `toml:"state,omitempty" json:"state,omitempty"`
	// Time names the column of times, or several with commas between them. Dt is the step of evenly spaced rows.
	Time string  `toml:"time,omitempty" json:"time,omitempty"`
	Dt   float64 `toml:"dt,omitempty" json:"dt,omitempty"`
	// ID names the column that tells series apart, and Covariates further inputs of their drift and noise.
	ID         string   `toml:"id,omitempty" json:"id,omitempty"`
	Covariates []string `toml:"covariates,omitempty" json:"covariates,omitempty"`
	// These name columns to leave out, to take as labels, and to model on a log scale.
	Ignore   []string `toml:"ignore,omitempty" json:"ignore,omitempty"`
	Category []string `toml:"category,omitempty" json:"category,omitempty"`
	Log      []string `toml:"log,omitempty" json:"log,omitempty"`
	// Angle names states that wrap around, and Impulse columns, such as doses, that act on the state at once.
	Angle   []string `toml:"angle,omitempty" json:"angle,omitempty"`
	Impulse []string `toml:"impulse,omitempty" json:"impulse,omitempty"`

	// Parts settle what a fit of a series would choose from the data.
	Parts `embed:""`

	// Model, Noise and Activation take the constants of package model, and Solver the name of a [solver.Scheme].
	Model      string `toml:"model,omitempty" json:"model,omitempty"`
	Noise      string `toml:"noise,omitempty" json:"noise,omitempty"`
	Solver     string `toml:"solver,omitempty" json:"solver,omitempty"`
	Activation string `toml:"activation,omitempty" json:"activation,omitempty"`
	// Width and Depth size the drift's hidden layers. Steps are the solver's, or a ResNet's blocks.
	Width int `toml:"width,omitempty" json:"width,omitempty" range:"1 8192"`
	Depth int `toml:"depth,omitempty" json:"depth,omitempty" range:"1 32"`
	Steps int `toml:"steps,omitempty" json:"steps,omitempty" range:"1 100000"`
	// Augment adds coordinates to a table model's state. They start from an encoding of each input in Bins pieces.
	Augment *int `toml:"augment,omitempty" json:"augment,omitempty" range:"0 1024"`
	Bins    *int `toml:"bins,omitempty" json:"bins,omitempty" range:"0 1024"`
	// MaxGrowth caps the drift's certified growth.
	MaxGrowth *float64 `toml:"max-growth,omitempty" json:"max-growth,omitempty" range:"-100 100"`
	// Members are the networks to train and average.
	Members int `toml:"members,omitempty" json:"members,omitempty" range:"1 256"`

	// Loss, for a table of numbers, is "crps" to fit the whole law, or "mean".
	Loss   string `toml:"loss,omitempty" json:"loss,omitempty"`
	Epochs int    `toml:"epochs,omitempty" json:"epochs,omitempty" range:"1 100000000"`
	// An update takes Batch rows, and Paths noise paths from each.
	Batch int `toml:"batch,omitempty" json:"batch,omitempty" range:"1 1000000"`
	Paths int `toml:"paths,omitempty" json:"paths,omitempty" range:"1 4096"`
	// Rate is the peak learning rate, and Decay the weight decay.
	Rate  float64  `toml:"rate,omitempty" json:"rate,omitempty" range:"1e-9 10"`
	Decay *float64 `toml:"decay,omitempty" json:"decay,omitempty" range:"0 100"`
	// Seed gives the weights, the held-out rows and the noise.
	Seed *int `toml:"seed,omitempty" json:"seed,omitempty"`

	// Options say how the data file is read, so that a resume reads it alike.
	data.Options `embed:""`
}

// Parts are those of a series' model. Each that is zero or nil is chosen from the data; the words are [On] and [Off].
type Parts struct {
	// Hidden counts the states that are not measured. Components is how many the columns are read out
	// from, or 0 for no read-out.
	Hidden     *int `toml:"hidden,omitempty" json:"hidden,omitempty" range:"0 16"`
	Components *int `toml:"components,omitempty" json:"components,omitempty" range:"0 64"`
	// Period lists those of the seasons. A single 0 means none.
	Period           []float64 `toml:"period,omitempty" json:"period,omitempty"`
	MeasurementNoise string    `toml:"measurement-noise,omitempty" json:"measurement-noise,omitempty" switch:""`
	Volatility       string    `toml:"volatility,omitempty" json:"volatility,omitempty" switch:""`
	HeavyTails       string    `toml:"heavy-tails,omitempty" json:"heavy-tails,omitempty" switch:""`
	Reversion        string    `toml:"reversion,omitempty" json:"reversion,omitempty" switch:""`
	Trend            string    `toml:"trend,omitempty" json:"trend,omitempty" switch:""`
	Levels           string    `toml:"levels,omitempty" json:"levels,omitempty" switch:""`
	Nonlinear        string    `toml:"nonlinear,omitempty" json:"nonlinear,omitempty" switch:""`
	Interpolate      string    `toml:"interpolate,omitempty" json:"interpolate,omitempty" switch:""`
	Weekdays         string    `toml:"weekdays,omitempty" json:"weekdays,omitempty" switch:""`
}

// The values of a switch among the [Parts].
const (
	On  = "on"
	Off = "off"
)

// Names lists the settings that are set.
func (s Settings) Names() (names []setting.Name) {
	s.each(func(name setting.Name, _ reflect.StructTag, _ reflect.Value) { names = append(names, name) })
	return names
}

// choices lists the values that a setting can take, if those are words.
func choices(name setting.Name, tag reflect.StructTag) (words []string) {
	if _, isSwitch := tag.Lookup("switch"); isSwitch {
		return []string{On, Off}
	}
	switch name {
	case "model":
		return model.Kinds
	case "noise":
		return []string{model.Additive, model.Diagonal, model.Full}
	case "activation":
		return []string{model.SiLU, model.Tanh, model.ReLU}
	case "solver":
		for _, scheme := range solver.Schemes {
			words = append(words, scheme.Name)
		}
	}
	return words
}

// each visits the settings that are set.
func (s Settings) each(visit func(name setting.Name, tag reflect.StructTag, value reflect.Value)) {
	for _, field := range reflect.VisibleFields(reflect.TypeOf(s)) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		value := reflect.ValueOf(s).FieldByIndex(field.Index)
		unset := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
		if name != "" && name != "-" && !unset {
			visit(setting.Name(name), field.Tag, reflect.Indirect(value))
		}
	}
}

// CheckValues checks each setting by itself. [List.For] also checks them together.
func (s Settings) CheckValues() error {
	err := s.Validate()
	s.each(func(name setting.Name, tag reflect.StructTag, value reflect.Value) {
		if words := choices(name, tag); words != nil && !slices.Contains(words, value.String()) {
			err = setting.Refusef("%s is one of %s, not %q", name, strings.Join(words, ", "), value.String())
		}
		var low, high float64
		if _, none := fmt.Sscan(tag.Get("range"), &low, &high); none != nil {
			return
		}
		if v := value.Convert(reflect.TypeFor[float64]()).Float(); !(low <= v && v <= high) {
			span := strings.Replace(tag.Get("range"), " ", " to ", 1)
			err = setting.Refusef("%s must be from %s, not %v", name, span, value.Interface())
		}
	})
	return err
}

// Kind is the kind of model, with its default.
func (s Settings) Kind() string { return cmp.Or(s.Model, model.SDE) }

func (s Settings) checkTogether(custom model.Custom) error {
	switch {
	case s.Solver != "" && s.Solver != solver.Euler.Name && s.Kind() != model.ODE:
		return setting.Refusef("{solver %s} goes with {model ode}", s.Solver)
	case s.MaxGrowth != nil && (s.Kind() != model.SDE || s.Depth > 1):
		return setting.Refusef("{max-growth} needs {model sde} with {depth 1}")
	case s.MaxGrowth != nil && custom.Drift != nil:
		return setting.Refusef("{max-growth} is a form of drift, so it cannot cap Custom.Drift")
	case s.Kind() == model.ResNet && s.Steps > 256:
		return setting.Refusef("a ResNet has at most 256 blocks ({steps})")
	}
	return nil
}

// Conflicts names what is set here, and differently in a run's resolved settings, but for the epochs.
func (s Settings) Conflicts(run Settings, spelling setting.Spelling) (found []string) {
	theirs := map[setting.Name]string{}
	run.each(func(name setting.Name, _ reflect.StructTag, value reflect.Value) { theirs[name] = fmt.Sprint(value) })
	s.each(func(name setting.Name, _ reflect.StructTag, value reflect.Value) {
		mine := fmt.Sprint(value)
		if name != "epochs" && !strings.EqualFold(mine, theirs[name]) {
			const format = "%s is %s here and %s in the run"
			found = append(found, spelling.Sprintf(format, name, mine, cmp.Or(theirs[name], "not set")))
		}
	})
	return found
}

// ReadOptions are the options with which to read the data for these settings.
func (s Settings) ReadOptions() data.Options {
	o := s.Options
	o.Verbatim = slices.Clone(s.Category)
	if s.ID != "" {
		o.Verbatim = append(o.Verbatim, s.ID)
	}
	return o
}

func (s Settings) saysHowToRead() bool { return Settings{Options: s.Options}.Names() != nil }

// Stream is one use of a run's seed.
type Stream int

// The streams. Their numbers are part of what a run folder means.
const (
	weightStream Stream = iota
	SplitStream
	OrderStream
	NoiseStream
	HeldOutStream
	predictionStream
)

// Key is that of the stream's randomness for a seed and some labels, such as a member and an update.
func (s Stream) Key(seed int, labels ...int) uint64 {
	return kernel.Key(kernel.Key(uint64(seed), int(s)), labels...)
}
