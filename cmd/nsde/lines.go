package main

import (
	"bytes"
	"io"
	"os"
	"time"
)

// pipeBuffer is the most that Linux writes to a pipe in one piece, or not at all.
const pipeBuffer = 4096

// lineWriter writes only whole lines, so that output never ends in mid-line, however the process ends.
type lineWriter struct {
	file *os.File
	// before is called ahead of each write.
	before  func()
	pending []byte
	// turn is held while pending or the file is in use. Unlike a mutex, it can be waited for with a limit.
	turn chan struct{}
}

func newLineWriter(file *os.File, before func()) *lineWriter {
	return &lineWriter{file: file, before: before, turn: make(chan struct{}, 1)}
}

// Write takes whole lines. A quoted cell may hold line breaks, so they are never parted.
func (w *lineWriter) Write(lines []byte) (int, error) {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	if len(w.pending)+len(lines) > pipeBuffer {
		if err := w.send(); err != nil {
			return 0, err
		}
	}
	w.pending = append(w.pending, lines...)
	return len(lines), nil
}

// Flush writes the lines so far.
func (w *lineWriter) Flush() error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	return w.send()
}

func (w *lineWriter) send() error {
	if len(w.pending) == 0 {
		return nil
	}
	w.before()
	written, err := w.file.Write(w.pending)
	if broken := written - bytes.LastIndexByte(w.pending[:written], '\n') - 1; err != nil && broken > 0 {
		if end, err := w.file.Seek(0, io.SeekCurrent); err == nil {
			_ = w.file.Truncate(end - int64(broken)) // the disk is full
		}
	}
	w.pending = w.pending[:0]
	return err
}

// abandon ends the output after the write in progress, unless that waits for a reader.
func (w *lineWriter) abandon() {
	select {
	case w.turn <- struct{}{}:
	case <-time.After(grace / 2):
	}
}
