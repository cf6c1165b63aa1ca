package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/nsde/nsde/internal/prose"
	"github.com/nsde/nsde/train"
)

// console sends results to standard output, and messages and progress to standard error.
type console struct {
	*bufio.Writer
	json bool

	mutex     sync.Mutex
	bar       *progressbar.ProgressBar
	before    int // what a resumed run had done, which must not count towards its speed
	lastPlain time.Time
}

func newConsole(asJSON bool) *console {
	return &console{Writer: bufio.NewWriterSize(os.Stdout, 1<<16), json: asJSON, lastPlain: time.Now()}
}

func (c *console) close() error {
	c.endProgress()
	return c.Flush()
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

func (c *console) notify(message string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	fmt.Fprintln(os.Stderr, printable(message))
}

// progress draws a bar on a terminal, and otherwise prints a line now and then.
func (c *console) progress(p train.Progress) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		if time.Since(c.lastPlain) > 10*time.Second {
			c.lastPlain = time.Now()
			fmt.Fprintf(os.Stderr, "%d%%, %s\n", 100*p.Done/p.Total, p.Note)
		}
		return
	}
	if c.bar == nil {
		c.before = p.Done
		c.bar = progressbar.NewOptions(max(1, p.Total-c.before), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(20), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	c.bar.Describe(p.Note)
	_ = c.bar.Set(p.Done - c.before) // a bar that cannot be drawn must not stop the job
}

func (c *console) endProgress() {
	if c.bar != nil {
		_ = c.bar.Finish()
		c.bar = nil
	}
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
	if c.endProgress(); c.json {
		return json.NewEncoder(c).Encode(value)
	}
	for i, s := range sections {
		if i > 0 {
			fmt.Fprintln(c)
		}
		if s.Title != "" {
			fmt.Fprintln(c, printable(s.Title))
		}
		table := tabwriter.NewWriter(c, 0, 0, 2, ' ', 0)
		for _, row := range s.Table {
			for _, cell := range row {
				fmt.Fprint(table, "\t", printable(cell))
			}
			fmt.Fprintln(table)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		for _, sentence := range s.Text {
			fmt.Fprintln(c, wordwrap.WrapString(printable(sentence), lineWidth()))
		}
	}
	return c.Flush()
}
