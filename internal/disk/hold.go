package disk

import "sync"

// holds counts the work in progress that the process must not end in.
var holds = struct {
	count int
	*sync.Cond
}{Cond: sync.NewCond(new(sync.Mutex))}

// Hold keeps [Settle] waiting until release is called. Holds may nest.
func Hold() (release func()) {
	holds.L.Lock()
	defer holds.L.Unlock()
	holds.count++
	return func() {
		holds.L.Lock()
		defer holds.L.Unlock()
		holds.count--
		holds.Broadcast()
	}
}

// Settle waits for the saves in progress and blocks all later ones, so that the process can exit.
func Settle() {
	holds.L.Lock()
	for holds.count > 0 {
		holds.Wait()
	}
}
