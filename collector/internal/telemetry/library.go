package telemetry

import (
	"errors"
	"fmt"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

const libraryName = "libnvidia-ml.so.1"

// library is NVML, and what is known of its functions. Calling one that the driver lacks ends the
// process, so each is looked up first. Where go-nvml chooses among versions of a function it takes
// the newest, which is therefore the one to look up. A library is safe for concurrent use.
type library struct {
	nvml.Interface
	// file is never closed, since a call that hangs may yet return into it.
	file *dl.DynamicLibrary

	mu      sync.Mutex
	found   map[string]bool
	missing []string // needed, and not yet reported
}

// load starts NVML, and counts the GPUs.
func load() (*library, int, error) {
	l := &library{Interface: nvml.New(), file: dl.New(libraryName, dl.RTLD_LAZY|dl.RTLD_GLOBAL), found: map[string]bool{}}
	if l.file.Open() != nil {
		return nil, 0, errors.New("no NVIDIA driver found: " + libraryName + " is not on the loader's path; install the driver, or start the container with --gpus all")
	}
	for _, symbol := range []string{"nvmlInit_v2", "nvmlShutdown", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetUUID"} {
		if !l.has(symbol) {
			return nil, 0, fmt.Errorf("%s lacks %s; install the driver again", libraryName, symbol)
		}
	}
	if status := l.Init(); status != nvml.SUCCESS {
		return nil, 0, fmt.Errorf("start NVML: %s; check that nvidia-smi works", l.explain(status))
	}
	count, status := l.DeviceGetCount()
	if status != nvml.SUCCESS || count == 0 {
		_ = l.Shutdown() // nothing is left to do with a driver that objects
		return nil, 0, errors.New("NVML shows no usable GPU; check that nvidia-smi lists one")
	}
	return l, count, nil
}

func (l *library) has(symbol string) bool { return l.lookUp(symbol, false) }

// needs is has for a symbol without an alternative, whose absence is reported.
func (l *library) needs(symbol string) bool { return l.lookUp(symbol, true) }

func (l *library) lookUp(symbol string, report bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, known := l.found[symbol]
	if !known {
		found = l.file.Lookup(symbol) == nil
		if l.found[symbol] = found; report && !found {
			l.missing = append(l.missing, symbol)
		}
	}
	return found
}

// newlyMissing returns each symbol that was needed in vain, once.
func (l *library) newlyMissing() (symbols []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	symbols, l.missing = l.missing, nil
	return symbols
}

// explain is the only safe way to print a status, as its String method calls the driver.
func (l *library) explain(status nvml.Return) string {
	if l.has("nvmlErrorString") {
		return status.String()
	}
	return fmt.Sprintf("error %d", int32(status))
}
