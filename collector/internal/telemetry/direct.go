package telemetry

/*
#cgo linux LDFLAGS: -Wl,--unresolved-symbols=ignore-in-object-files
#cgo darwin LDFLAGS: -Wl,-undefined,dynamic_lookup
int nvmlDeviceGetSamples(void *device, int kind, unsigned long long seen, int *type, unsigned *count, void *samples);
int nvmlGpmMetricsGet(void *request);
*/
import "C"

import (
	"reflect"
	"unsafe"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Two calls go past go-nvml, which asks the driver twice for the power samples, and copies 19 kB
// three times for each GPM request. Each buffer is an allocation of its own, as cgo demands.

// handle is the driver's pointer, which is all that a device or a GPM sample of go-nvml holds.
func handle(of reflect.Value) unsafe.Pointer { return of.FieldByName("Handle").UnsafePointer() }

// powerSamples has room for ten times the driver's ring.
type powerSamples [1200]nvml.Sample

func (p *powerSamples) since(device nvml.Device, seen uint64) ([]nvml.Sample, nvml.Return) {
	kind, count := C.int(0), C.uint(len(p))
	status := C.nvmlDeviceGetSamples(handle(reflect.ValueOf(device)), C.int(nvml.TOTAL_POWER_SAMPLES), C.ulonglong(seen), &kind, &count, unsafe.Pointer(p))
	return p[:min(int(count), len(p))], nvml.Return(status)
}

// gpmRequest is NVML's nvmlGpmMetricsGet_t. Its pointers are to the driver's memory, and as numbers spare cgo a scan.
type gpmRequest struct {
	version, count uint32
	older, newer   uintptr
	metrics        [nvml.GPM_METRIC_MAX]gpmMetric
}

type gpmMetric struct {
	id     nvml.GpmMetricId
	status nvml.Return
	value  float64
	_      [3]uintptr // its names and unit
}

// get fills in the first count metrics.
func (r *gpmRequest) get(count int, older, newer nvml.GpmSample) nvml.Return {
	r.version, r.count = nvml.GPM_METRICS_GET_VERSION, uint32(count)
	r.older, r.newer = uintptr(handle(reflect.ValueOf(older))), uintptr(handle(reflect.ValueOf(newer)))
	return nvml.Return(C.nvmlGpmMetricsGet(unsafe.Pointer(r)))
}
