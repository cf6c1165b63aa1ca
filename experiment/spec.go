package experiment

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/nsde/nsde/internal/tomlfile"
	"github.com/nsde/nsde/train"
)

// maxRuns limits a sweep.
const maxRuns = 100_000

type values = map[string]any

// spec is a sweep's file. Its other keys are settings that all runs share.
type spec struct {
	Data  string           `toml:"data"`
	Seeds []int            `toml:"seeds"`
	Grid  map[string][]any `toml:"grid"`
	// Random has a list of choices or a range for each setting, drawn Samples times.
	Random  values `toml:"random"`
	Samples int    `toml:"samples"`
	// Slurm has options of sbatch.
	Slurm values `toml:"slurm"`

	shared values
}

// convert decodes TOML values into a struct.
func convert(from values, to any) error {
	text, err := toml.Marshal(from)
	if err != nil {
		return err
	}
	return tomlfile.Decode(string(text), to)
}

func readSpec(path string) (*spec, error) {
	s := new(spec)
	own := values{}
	if err := tomlfile.Read(path, &s.shared); err != nil {
		return nil, err
	}
	for _, key := range []string{"data", "seeds", "grid", "random", "samples", "slurm"} {
		if value, ok := s.shared[key]; ok {
			own[key] = value
			delete(s.shared, key)
		}
	}
	err := convert(own, s)
	switch {
	case err != nil:
	case s.Data == "":
		err = errors.New(`it needs data = "FILE"`)
	case (len(s.Random) > 0) != (s.Samples > 0):
		err = errors.New("[random] and samples = N go together")
	case !filepath.IsAbs(s.Data):
		s.Data, err = filepath.Abs(filepath.Join(filepath.Dir(path), s.Data))
	}
	if seeds, ok := s.Grid["seed"]; ok && err == nil {
		delete(s.Grid, "seed")
		err = convert(values{"seeds": seeds}, s)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// points crosses the grid with the random draws. More samples keep the earlier draws.
func (s *spec) points() ([]values, error) {
	count := float64(max(1, s.Samples) * max(1, len(s.Seeds)))
	for _, choices := range s.Grid {
		count *= float64(len(choices))
	}
	if count < 1 || count > maxRuns {
		return nil, fmt.Errorf("it makes %.0f runs, and a sweep has from 1 to %d", count, maxRuns)
	}
	points := make([]values, max(1, s.Samples))
	rng := rand.New(rand.NewPCG(0, 0))
	for i := range points {
		points[i] = values{}
		for _, name := range slices.Sorted(maps.Keys(s.Random)) {
			var err error
			if points[i][name], err = draw(s.Random[name], rng); err != nil {
				return nil, fmt.Errorf("random.%s: %w", name, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Grid)) {
		var crossed []values
		for _, point := range points {
			for _, choice := range s.Grid[name] {
				crossed = append(crossed, maps.Clone(point))
				crossed[len(crossed)-1][name] = choice
			}
		}
		points = crossed
	}
	return points, nil
}

func draw(from any, rng *rand.Rand) (any, error) {
	if choices, ok := from.([]any); ok && len(choices) > 0 {
		return choices[rng.IntN(len(choices))], nil
	}
	var span struct {
		Min, Max float64
		Log      bool
	}
	table, _ := from.(values)
	if convert(table, &span) != nil || !(span.Min < span.Max) || span.Log && span.Min <= 0 {
		return nil, errors.New("expected a list of choices, or {min = …, max = …, log = true or false}")
	}
	v := span.Min + rng.Float64()*(span.Max-span.Min)
	if span.Log {
		v = span.Min * math.Pow(span.Max/span.Min, (v-span.Min)/(span.Max-span.Min))
	}
	_, wholeMin := table["min"].(int64)
	if _, wholeMax := table["max"].(int64); wholeMin && wholeMax {
		return int64(math.Round(v)), nil
	}
	return strconv.ParseFloat(fmt.Sprintf("%.3g", v), 64)
}

// settingsOf merges layers of settings, of which the later win.
func settingsOf(layers ...values) (s train.Settings, err error) {
	merged := values{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	for _, name := range []string{"target", "state", "covariates", "ignore", "category", "log", "missing"} {
		if value, ok := merged[name]; ok {
			merged[name] = tomlfile.Words(value)
		}
	}
	if columns, ok := merged["time"].([]any); ok {
		merged["time"] = strings.Join(tomlfile.Words(columns), ",")
	}
	for name, value := range merged {
		if err := convert(values{name: value}, &s); err != nil {
			return s, fmt.Errorf("%s = %#v: fit has no such setting, or takes another type of value for it",
				name, value)
		}
	}
	return s, nil
}
