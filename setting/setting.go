// Package setting has the errors and messages that name a setting. Each front end spells
// those names in its own way: as a flag, as a key of a file, or as a field in Go.
//
// In a format, {max-growth} stands for a setting, and {decimal comma} for one with its value.
package setting

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Name is a setting as the argument of a format.
type Name string

// Spelling writes a setting's name and, unless that is empty, its value. The nil one writes fields of Go.
type Spelling func(name Name, value string) string

// goFields are the fields whose names do not follow from the setting's.
var goFields = map[Name]string{"out": "Dir", "data": "DataPath", "id": "ID"}

func (s Spelling) spell(name Name, value string) string {
	if s != nil {
		return s(name, value)
	}
	field := goFields[name]
	if field == "" {
		for word := range strings.SplitSeq(string(name), "-") {
			field += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	if value == "" {
		return field
	}
	return field + "=" + value
}

var mention = regexp.MustCompile(`\{([a-z]+(?:-[a-z]+)*)(?: ([^{}]+))?\}`)

// Sprintf is [fmt.Sprintf], with the settings spelled. Braces in the arguments stay text.
func (s Spelling) Sprintf(format string, args ...any) string {
	format = mention.ReplaceAllStringFunc(format, func(found string) string {
		parts := mention.FindStringSubmatch(found)
		return s.spell(Name(parts[1]), parts[2])
	})
	spelled := slices.Clone(args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Name:
			spelled[i] = s.spell(arg, "")
		case error:
			spelled[i] = s.Message(arg)
		}
	}
	return fmt.Sprintf(format, spelled...)
}

// Message is the text of any error, with the settings spelled.
func (s Spelling) Message(err error) string {
	inner, ok := errors.AsType[*Error](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), inner.Error(), s.Sprintf(inner.format, inner.args...), 1)
}

// Error is an error that names settings: as its cause, or as the way out.
type Error struct {
	// Names are the settings that it mentions, in order.
	Names []Name
	// Invalid is set if the settings are wrong whatever the data.
	Invalid bool

	format string
	args   []any
}

// Errorf formats an [Error]. It wraps each argument that is an error, which the verb %v prints.
func Errorf(format string, args ...any) error { return newError(false, format, args) }

// Refusef is [Errorf] for settings that are wrong whatever the data.
func Refusef(format string, args ...any) error { return newError(true, format, args) }

func newError(invalid bool, format string, args []any) *Error {
	e := &Error{Invalid: invalid, format: format, args: args}
	Spelling(func(name Name, _ string) string {
		e.Names = append(e.Names, name)
		return ""
	}).Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return Spelling(nil).Sprintf(e.format, e.args...) }

// Unwrap returns the arguments that are errors.
func (e *Error) Unwrap() (wrapped []error) {
	for _, arg := range e.args {
		if err, ok := arg.(error); ok {
			wrapped = append(wrapped, err)
		}
	}
	return wrapped
}
