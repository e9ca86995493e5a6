package cuda

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/gpudyno/gpudyno/schemas"
)

// Values of CUfunction_attribute.
const (
	staticSharedBytes     = 1
	localBytes            = 3
	registers             = 4
	maxDynamicSharedBytes = 8
)

// CachePreference is a CUfunc_cache: how an SM divides its on-chip memory between L1 cache and shared memory.
type CachePreference int32

// The values of CachePreference.
const (
	PreferNone CachePreference = iota
	PreferShared
	PreferL1
	PreferEqual
)

// LaunchConfig says how a kernel is launched.
type LaunchConfig struct {
	Grid, Block [3]int32
	// SharedBytes is the dynamic shared memory.
	SharedBytes int32
	Cache       CachePreference
}

// Module is a loaded binary.
type Module struct {
	gpu    *GPU
	handle uintptr
}

// Load loads machine code. The caller unloads it.
func (g *GPU) Load(cubin []byte) (*Module, error) {
	m := &Module{gpu: g}
	return m, g.check("load the kernel", g.loadModule(&m.handle, &cubin[0]))
}

// Unload frees the module.
func (m *Module) Unload() { m.gpu.unloadModule(m.handle) }

// Variable finds a __constant__ or __device__ variable.
func (m *Module) Variable(name string) (pointer uint64, bytes int64, found bool) {
	var size uint64
	found = m.gpu.getGlobal(&pointer, &size, m.handle, name) == 0
	return pointer, int64(size), found
}

// Kernel is a function that is ready to launch with one LaunchConfig.
type Kernel struct {
	gpu      *GPU
	function uintptr
	config   LaunchConfig

	// These are the resources that the kernel uses. SharedBytes is static plus dynamic shared memory.
	Registers, SharedBytes, LocalBytes int32
}

// Kernel looks up a function, and allows it the configured dynamic shared memory, even above the default limit
// of 48 KiB.
func (m *Module) Kernel(symbol string, config LaunchConfig) (*Kernel, error) {
	g := m.gpu
	k := &Kernel{gpu: g, config: config}
	err := g.check("find the kernel", g.getFunction(&k.function, m.handle, symbol))
	if err == nil && config.SharedBytes > 0 {
		err = g.check(fmt.Sprintf("ask for %d bytes of shared memory", config.SharedBytes), g.setFuncAttribute(k.function, maxDynamicSharedBytes, config.SharedBytes))
	}
	if err == nil && config.Cache != PreferNone {
		err = g.check("set the cache preference", g.setCache(k.function, config.Cache))
	}
	for attribute, value := range map[int32]*int32{registers: &k.Registers, staticSharedBytes: &k.SharedBytes, localBytes: &k.LocalBytes} {
		if err == nil {
			err = g.check("describe the kernel", g.getFuncAttribute(value, attribute, k.function))
		}
	}
	k.SharedBytes += config.SharedBytes
	return k, err
}

// OccupancyPct returns the theoretical occupancy: the share of an SM's warps that can be resident at once.
func (k *Kernel) OccupancyPct() schemas.Opt[float64] {
	var blocks int32
	threads, device := k.config.Block[0]*k.config.Block[1]*k.config.Block[2], k.gpu.Device
	if k.gpu.residentBlocks(&blocks, k.function, threads, uint64(k.config.SharedBytes)) != 0 {
		return schemas.Opt[float64]{}
	}
	warps := (threads + device.WarpSize.V - 1) / device.WarpSize.V
	return schemas.Some(100 * float64(blocks*warps*device.WarpSize.V) / float64(device.ThreadsPerSM.V))
}

// ParameterSizes returns the size in bytes of each parameter. known is false if the driver is too old to
// report them.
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

// Launch queues the kernel. An argument that is smaller than 8 bytes is read from the low bytes of its uint64.
func (k *Kernel) Launch(stream Stream, arguments ...uint64) error {
	pointers := make([]unsafe.Pointer, len(arguments)+1)
	for i := range arguments {
		pointers[i] = unsafe.Pointer(&arguments[i])
	}
	return k.launch(stream, pointers)
}

// LaunchWithBytes is like Launch, for arguments of any size but 0.
func (k *Kernel) LaunchWithBytes(stream Stream, arguments [][]byte) error {
	pointers := make([]unsafe.Pointer, len(arguments)+1)
	for i := range arguments {
		pointers[i] = unsafe.Pointer(&arguments[i][0])
	}
	return k.launch(stream, pointers)
}

func (k *Kernel) launch(stream Stream, pointers []unsafe.Pointer) error {
	defer runtime.KeepAlive(pointers)
	grid, block := k.config.Grid, k.config.Block
	return k.gpu.check("launch", k.gpu.launch(k.function, grid[0], grid[1], grid[2], block[0], block[1], block[2], k.config.SharedBytes, stream, &pointers[0], 0))
}
