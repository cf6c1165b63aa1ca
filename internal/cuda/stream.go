//go:build nsde_cuda && linux

package cuda

import "unsafe"

// Stream runs kernels in order, and owns numbered buffers. It is for one goroutine at a time.
type Stream struct {
	*Device
	handle  uintptr
	buffers map[int]buffer
}

type buffer struct {
	address unsafe.Pointer
	size    int
	onHost  bool
}

// NewStream makes a stream.
func (d *Device) NewStream() (*Stream, error) {
	s := &Stream{Device: d, buffers: map[int]buffer{}}
	return s, d.call("cuStreamCreate", uintptr(unsafe.Pointer(&s.handle)), streamNonBlocking)
}

func (s *Stream) free(number int) {
	// Freeing can only fail with an earlier error, which was reported then.
	if b := s.buffers[number]; b.onHost {
		_ = s.call("cuMemFreeHost", uintptr(b.address))
	} else if b.size > 0 {
		_ = s.call("cuMemFree_v2", uintptr(b.address))
	}
	delete(s.buffers, number)
}

// Reserve makes a buffer hold at least size floats, and returns its address. One on the
// host is mapped for the GPU too, which for a single pass is quicker than a copy.
func (s *Stream) Reserve(number, size int, onHost bool) (unsafe.Pointer, error) {
	if s.buffers[number].size < max(size, 1) {
		s.free(number)
		b := buffer{size: max(size, 1), onHost: onHost}
		name, address := "cuMemAlloc_v2", &b.address
		if onHost {
			name = "cuMemHostAlloc"
		}
		if err := s.call(name, uintptr(unsafe.Pointer(address)), uintptr(4*b.size), hostDeviceMap); err != nil {
			return nil, err
		}
		s.buffers[number] = b
	}
	return s.buffers[number].address, nil
}

// Launch starts a kernel whose one parameter is the array args.
func (s *Stream) Launch(k Kernel, blocks, threads, sharedBytes int, args []uint64) error {
	parameters := [1]*uint64{&args[0]}
	return s.call("cuLaunchKernel", uintptr(k), uintptr(blocks), 1, 1, uintptr(threads), 1, 1, uintptr(sharedBytes), s.handle, uintptr(unsafe.Pointer(&parameters)), 0)
}

// Wait returns when all that was launched has ended.
func (s *Stream) Wait() error { return s.call("cuStreamSynchronize", s.handle) }

// Close frees the stream and its buffers.
func (s *Stream) Close() {
	_ = s.Do(func() error {
		for number := range s.buffers {
			s.free(number)
		}
		return s.call("cuStreamDestroy_v2", s.handle)
	})
}
