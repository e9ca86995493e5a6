package cuda

import (
	"runtime"
	"unsafe"
)

// Values of CUfunction_attribute.
const (
	staticSharedBytes     = 1
	localBytes            = 3
	registers             = 4
	maxDynamicSharedBytes = 8
)

// Kernel is a loaded function.
type Kernel struct {
	gpu              *GPU
	module, function uintptr

	Registers, SharedBytes, LocalBytes int32
}

// Load loads a binary, and lets it use that much dynamic shared memory. The caller unloads it.
func (g *GPU) Load(binary Binary, dynamicShared int32) (*Kernel, error) {
	k := &Kernel{gpu: g}
	if err := g.check("load the kernel", g.loadModule(&k.module, &binary.Cubin[0])); err != nil {
		return nil, err
	}
	err := g.check("find the kernel", g.getFunction(&k.function, k.module, binary.Symbol))
	if err == nil && dynamicShared > 0 {
		err = g.check("ask for shared memory", g.setFuncProperty(k.function, maxDynamicSharedBytes, dynamicShared))
	}
	for attribute, value := range map[int32]*int32{registers: &k.Registers, staticSharedBytes: &k.SharedBytes, localBytes: &k.LocalBytes} {
		if err == nil {
			err = g.check("describe the kernel", g.getFuncProperty(value, attribute, k.function))
		}
	}
	if err != nil {
		k.Unload()
		return nil, err
	}
	return k, nil
}

// Unload frees the kernel's module.
func (k *Kernel) Unload() { k.gpu.unloadModule(k.module) }

// ParameterSizes returns the bytes of each parameter, unless the driver is too old to tell.
func (k *Kernel) ParameterSizes() (sizes []int, known bool) {
	if k.gpu.parameterInfo == nil {
		return nil, false
	}
	for {
		var offset, size uint64
		if k.gpu.parameterInfo(k.function, uint64(len(sizes)), &offset, &size) != 0 {
			return sizes, true
		}
		sizes = append(sizes, int(size))
	}
}

// Launch queues the kernel in the default stream. Each argument is the low bytes of its word.
func (k *Kernel) Launch(grid, block [3]int32, dynamicShared int32, arguments []uint64) error {
	pointers := make([]unsafe.Pointer, len(arguments)+1)
	for i := range arguments {
		pointers[i] = unsafe.Pointer(&arguments[i])
	}
	defer runtime.KeepAlive(pointers)
	return k.gpu.check("launch", k.gpu.launch(k.function, grid[0], grid[1], grid[2], block[0], block[1], block[2], dynamicShared, 0, &pointers[0], 0))
}

// Event marks a point in the default stream.
type Event uintptr

// NewEvent creates an event that keeps time.
func (g *GPU) NewEvent() (Event, error) {
	var event uintptr
	err := g.check("create an event", g.createEvent(&event, 0))
	return Event(event), err
}

// Record queues an event.
func (g *GPU) Record(e Event) error { return g.check("record an event", g.recordEvent(uintptr(e), 0)) }

// Await blocks until the GPU has reached an event. This is where a kernel's fault shows.
func (g *GPU) Await(e Event) error { return g.check("run", g.awaitEvent(uintptr(e))) }

// ElapsedMS is the time between two events that have been reached.
func (g *GPU) ElapsedMS(from, to Event) (float64, error) {
	var ms float32
	err := g.check("read an event", g.elapsed(&ms, uintptr(from), uintptr(to)))
	return float64(ms), err
}
