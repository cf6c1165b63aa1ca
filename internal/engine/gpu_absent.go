//go:build !(nsde_cuda && linux)

package engine

import (
	"errors"

	"github.com/nsde/nsde/internal/kernel"
)

func newGPU[T kernel.Float](*Compiled) (Engine[T], error) {
	return nil, errors.New("this build has no --engine cuda; on Linux, build it with: go build -tags nsde_cuda ./cmd/nsde")
}
