package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/nsde/nsde/internal/tomlfile"
)

// configFile is the flag that takes further flags from a TOML file.
type configFile string

// BeforeResolve is called by kong once the command line is read.
func (configFile) BeforeResolve(parsed *kong.Context, step *kong.Path) error {
	if parsed.Selected() == nil {
		return nil // kong goes on to ask for a command
	}
	path := string(parsed.FlagValue(step.Flag).(configFile))
	var values map[string]any
	if err := tomlfile.Read(path, &values); err != nil {
		return err
	}
	// A run's config.toml records its data, and can still serve fit.
	delete(values, "data-from-run")
	if !hasFlag(parsed, "data") {
		delete(values, "data")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !hasFlag(parsed, key) {
			return fmt.Errorf("%s: %q is not a flag of %s", path, key, parsed.Selected().Name)
		}
	}
	parsed.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		switch value := values[flag.Name].(type) {
		case int64, float64: // as text, so that 2.5 is refused for a whole number
			return fmt.Sprint(value), nil
		case []any:
			return kong.JoinEscaped(tomlfile.Words(value), ','), nil
		default:
			return value, nil
		}
	}))
	return nil
}

func hasFlag(parsed *kong.Context, name string) bool {
	return slices.ContainsFunc(parsed.Flags(), func(f *kong.Flag) bool { return f.Name == name })
}
