// Package tomlfile reads the TOML files that users write, with errors that name the place.
package tomlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBytes = 1 << 20

// Read decodes a file into value, and refuses keys that value has no field for.
func Read(path string, value any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	if len(text) > maxBytes {
		err = errors.New("it is larger than the limit of 1 MB")
	}
	if err == nil {
		err = Decode(string(text), value)
	}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return fmt.Errorf("%s, line %d: %s", path, line, strings.TrimPrefix(err.Error(), "toml: "))
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Decode is [Read] for text.
func Decode(text string, value any) error {
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(value)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return fmt.Errorf("unknown key %q", strings.Join(unknown.Errors[0].Key(), "."))
	}
	return err
}

// Words is a value as the command line would give it: a list, or text with commas between the items.
func Words(value any) []string {
	items, isList := value.([]any)
	if !isList {
		return strings.Split(fmt.Sprint(value), ",")
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return words
}
