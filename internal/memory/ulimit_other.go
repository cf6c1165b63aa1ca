//go:build !linux

package memory

import "errors"

func fromUlimit() (uint64, error) { return 0, errors.ErrUnsupported }
