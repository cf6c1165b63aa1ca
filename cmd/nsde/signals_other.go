//go:build !unix

package main

import (
	"os"
	"syscall"
)

var stoppingSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}
