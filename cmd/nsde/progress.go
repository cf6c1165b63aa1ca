package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/nsde/nsde/family"
)

const (
	// A job shows progress once it has been silent for a while: on a terminal as a bar, and otherwise as a line.
	silenceBeforeBar  = 500 * time.Millisecond
	silenceBeforeLine = 5 * time.Second
	drawEvery         = 100 * time.Millisecond
)

// meter shows on standard error what a command is doing. It draws on its own clock, so no phase is silent.
type meter struct {
	// rowsWritten counts the rows of a command that streams.
	rowsWritten atomic.Int64

	mutex            sync.Mutex
	onTerminal, done bool
	start, lastShown time.Time
	now              family.Progress
	bar              *progressbar.ProgressBar
	// barFrom is where the bar began. What a resumed run had done must not count towards its speed.
	barFrom family.Progress
}

func newMeter() *meter {
	m := &meter{onTerminal: term.IsTerminal(int(os.Stderr.Fd())), start: time.Now(), lastShown: time.Now()}
	m.now.Phase = "starting"
	go func() {
		for range time.Tick(drawEvery) {
			m.draw()
		}
	}()
	return m
}

func (m *meter) set(p family.Progress) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.now = p
}

func (m *meter) draw() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	silent := time.Since(m.lastShown)
	switch {
	case m.done:
	case m.onTerminal && silent > silenceBeforeBar:
		m.drawBar()
	case !m.onTerminal && silent > silenceBeforeLine:
		share := ""
		if m.now.Total > 0 {
			share = fmt.Sprintf("%d%%, ", 100*m.now.Done/m.now.Total)
		}
		fmt.Fprintf(os.Stderr, "%s%s (%.0f s)\n", share, m.description(), time.Since(m.start).Seconds())
		m.lastShown = time.Now()
	}
}

func (m *meter) description() string {
	parts := []string{m.now.Phase}
	if m.now.Note != "" {
		parts = append(parts, m.now.Note)
	}
	if rows := m.rowsWritten.Load(); rows > 0 {
		parts = append(parts, fmt.Sprint(rows, " rows written"))
	}
	return printable(strings.Join(parts, ", "))
}

// drawBar ignores errors, as a bar that cannot be drawn must not stop the job.
func (m *meter) drawBar() {
	p := m.now
	if p.Done >= p.Total {
		p.Done, p.Total = 0, 0 // what follows has no known length
	}
	if m.bar == nil || p.Phase != m.barFrom.Phase || p.Total != m.barFrom.Total || p.Done < m.barFrom.Done {
		m.clearBar()
		m.barFrom = p
		const spinner = -1
		m.bar = progressbar.NewOptions(cmp.Or(p.Total-p.Done, spinner),
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(20),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	m.bar.Describe(m.description())
	_ = m.bar.Set(p.Done - m.barFrom.Done)
}

func (m *meter) clearBar() {
	if m.bar != nil {
		_ = m.bar.Clear()
	}
}

// notify prints a message in place of the bar.
func (m *meter) notify(message string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.clearBar()
	fmt.Fprintln(os.Stderr, printable(message))
	m.lastShown = time.Now()
}

// makeWay takes the bar off a terminal that results are about to go to.
func (m *meter) makeWay() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.onTerminal && term.IsTerminal(int(os.Stdout.Fd())) {
		m.clearBar()
		m.bar = nil
		m.lastShown = time.Now()
	}
}

func (m *meter) stop() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.clearBar()
	m.done = true
}
