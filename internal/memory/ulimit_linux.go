package memory

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// fromUlimit is what ulimit -v and -d leave. The runtime reserves much address space that it does not use.
func fromUlimit() (uint64, error) {
	var space, data unix.Rlimit
	if err := cmp.Or(unix.Getrlimit(unix.RLIMIT_AS, &space), unix.Getrlimit(unix.RLIMIT_DATA, &data)); err != nil {
		return 0, err
	}
	sizes, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var reserved, resident uint64
	if _, err := fmt.Sscan(string(sizes), &reserved, &resident); err != nil {
		return 0, err
	}
	idle := (reserved - resident) * uint64(os.Getpagesize())
	return min(data.Cur, space.Cur-min(idle, space.Cur-1)), nil
}
