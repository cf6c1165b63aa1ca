//go:build nsde_cuda && linux

// Package cuda calls NVIDIA's driver, libcuda.so.1, without cgo or the toolkit.
//
// Its build tag is nsde_cuda, since the tag cuda makes Gorgonia need both.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Device is the first GPU.
type Device struct {
	// Multiprocessors counts them, and SharedLimit is the shared memory that a block may have.
	Multiprocessors, SharedLimit int

	library, context uintptr
	symbols          sync.Map
	modules          sync.Map
}

// Values of cuda.h.
const (
	errorOutOfMemory = 2

	attributeMultiprocessors = 16
	attributeMajor           = 75
	attributeMinor           = 76
	attributeSharedOptIn     = 97

	functionMaxDynamicShared = 8
	jitErrorLog              = 5
	jitErrorLogSize          = 6
	streamNonBlocking        = 1
	hostDeviceMap            = 2
)

// call keeps the pointers among its arguments alive and in place.
//
//go:uintptrescapes
func (d *Device) call(name string, args ...uintptr) error {
	symbol, ok := d.symbols.Load(name)
	if !ok {
		found, err := purego.Dlsym(d.library, name)
		if err != nil {
			return fmt.Errorf("the NVIDIA driver is too old: it has no %s", name)
		}
		symbol = found
		d.symbols.Store(name, found)
	}
	switch status, _, _ := purego.SyscallN(symbol.(uintptr), args...); uint32(status) {
	case 0:
		return nil
	case errorOutOfMemory:
		return errors.New("the GPU has too little free memory; lower --batch, --paths or --steps, or use --engine fast")
	default:
		var text *byte
		_ = d.call("cuGetErrorString", status, uintptr(unsafe.Pointer(&text))) // for an unknown status, text stays nil
		return fmt.Errorf("the GPU failed in %s: %s (%d)", name, unix.BytePtrToString(text), uint32(status))
	}
}

// Open finds the driver and the card, once.
var Open = sync.OnceValues(func() (*Device, error) {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return nil, errors.New("--engine cuda needs NVIDIA's driver, and libcuda.so.1 was not found")
	}
	d := &Device{library: library}
	if err := d.call("cuInit", 0); err != nil {
		return nil, err
	}
	attribute := func(which uintptr) int {
		var value int32
		err = cmp.Or(err, d.call("cuDeviceGetAttribute", uintptr(unsafe.Pointer(&value)), which, 0))
		return int(value)
	}
	d.Multiprocessors, d.SharedLimit = attribute(attributeMultiprocessors), attribute(attributeSharedOptIn)
	err = cmp.Or(err, Supported(attribute(attributeMajor), attribute(attributeMinor)))
	if err != nil {
		return nil, err
	}
	return d, d.call("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&d.context)), 0)
})

// Supported refuses a compute capability that the kernels do not run on.
func Supported(major, minor int) error {
	if major < 8 {
		return fmt.Errorf("the GPU has compute capability %d.%d, and --engine cuda needs 8.0 (Ampere) or later", major, minor)
	}
	return nil
}

// Do runs work on a thread that has the device's context. All other methods need that.
func (d *Device) Do(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.call("cuCtxSetCurrent", d.context); err != nil {
		return err
	}
	return work()
}

// Kernel is a compiled kernel.
type Kernel uintptr

// Compile returns the named kernels of some PTX. Equal text is compiled once.
func (d *Device) Compile(text string, names ...string) ([]Kernel, error) {
	compile, _ := d.modules.LoadOrStore(text, sync.OnceValues(func() ([]Kernel, error) { return d.compile(text, names) }))
	return compile.(func() ([]Kernel, error))()
}

func (d *Device) compile(text string, names []string) ([]Kernel, error) {
	var module uintptr
	var pinned runtime.Pinner
	defer pinned.Unpin()
	source, log := append([]byte(text), 0), make([]byte, 2048)
	pinned.Pin(&log[0])
	options, values := [2]int32{jitErrorLog, jitErrorLogSize}, [2]uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))}
	err := d.call("cuModuleLoadDataEx", uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&source[0])), 2, uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if err != nil {
		return nil, fmt.Errorf("%w %s", err, unix.ByteSliceToString(log))
	}
	kernels := make([]Kernel, len(names))
	for i, name := range names {
		terminated := append([]byte(name), 0)
		err = cmp.Or(err, d.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&kernels[i])), module, uintptr(unsafe.Pointer(&terminated[0]))),
			d.call("cuFuncSetAttribute", uintptr(kernels[i]), functionMaxDynamicShared, uintptr(d.SharedLimit)))
	}
	return kernels, err
}
