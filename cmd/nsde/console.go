package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"github.com/nsde/nsde/report/prose"
)

// console sends results to standard output, and messages and progress to standard error.
type console struct {
	*meter
	lines *lineWriter
	json  bool
}

func newConsole(asJSON bool) *console {
	m := newMeter()
	return &console{meter: m, lines: newLineWriter(os.Stdout, m.makeWay), json: asJSON}
}

// printable keeps a file's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func lineWidth() uint {
	const readable = 100
	if columns, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && columns > 0 {
		return uint(min(columns, readable))
	}
	return readable
}

// result prints a value as JSON, or else as sections for people.
func (c *console) result(value any, sections ...prose.Section) error {
	var text bytes.Buffer
	if c.json {
		if err := json.NewEncoder(&text).Encode(value); err != nil {
			return err
		}
	} else {
		writeSections(&text, sections)
	}
	if _, err := c.lines.Write(text.Bytes()); err != nil {
		return err
	}
	return c.lines.Flush()
}

func writeSections(text *bytes.Buffer, sections []prose.Section) {
	for i, s := range sections {
		if i > 0 {
			fmt.Fprintln(text)
		}
		if s.Title != "" {
			fmt.Fprintln(text, printable(s.Title))
		}
		table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
		for _, row := range s.Table {
			for _, cell := range row {
				fmt.Fprint(table, "\t", printable(cell))
			}
			fmt.Fprintln(table)
		}
		_ = table.Flush() // a buffer takes everything
		for _, sentence := range s.Text {
			fmt.Fprintln(text, wordwrap.WrapString(printable(sentence), lineWidth()))
		}
	}
}
