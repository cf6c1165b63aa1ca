// Package memory says how much memory the process may take.
package memory

import (
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Limit is the least of the machine's memory, the limit of a container or a Slurm job, and that of ulimit, in bytes.
var Limit = sync.OnceValue(func() int64 {
	least := uint64(math.MaxInt64)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup, fromUlimit} {
		if limit, err := source(); err == nil && limit > 0 {
			least = min(least, limit)
		}
	}
	return int64(least)
})
