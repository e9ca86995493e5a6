// Package telemetry reads a host's GPUs through NVML.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// Readings is what one round of sampling found.
type Readings struct {
	// Devices lists the GPUs that are new: in the first round, all.
	Devices   []schemas.Device
	Samples   []schemas.GPUSample
	Processes []schemas.GPUProcess
	Events    []schemas.GPUEvent
}

// Sampler reads the host's GPUs. It is not safe for concurrent use.
type Sampler struct {
	lib    nvml.Interface
	all    []gpu
	listed bool
	// symbols remembers which functions the driver has. Calling one that it lacks ends the process.
	symbols map[string]bool
}

type gpu struct {
	nvml.Device
	index int32
	uuid  string
}

// Open starts NVML.
func Open(log *slog.Logger) (*Sampler, error) {
	g := &Sampler{lib: nvml.New(), symbols: map[string]bool{}}
	switch status := g.lib.Init(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, errors.New("no NVIDIA driver found: libnvidia-ml.so.1 is not on the loader's path; install the driver, or start the container with --gpus all")
	default:
		return nil, fmt.Errorf("start NVML: %w; check that nvidia-smi works", status)
	}
	count, _ := g.lib.DeviceGetCount() // a failure counts none
	for index := range count {
		var uuid string
		device, status := g.lib.DeviceGetHandleByIndex(index)
		if status == nvml.SUCCESS {
			uuid, status = device.GetUUID()
		}
		if status != nvml.SUCCESS {
			log.Warn(fmt.Sprintf("GPU %d is not sampled: %v", index, status))
			continue
		}
		g.all = append(g.all, gpu{device, int32(index), uuid})
	}
	if len(g.all) == 0 {
		g.Close()
		return nil, errors.New("NVML shows no usable GPU; check that nvidia-smi lists one")
	}
	return g, nil
}

// Close stops NVML.
func (g *Sampler) Close() { _ = g.lib.Shutdown() } // nothing is left to do with a driver that objects

func (g *Sampler) has(symbol string) bool {
	found, known := g.symbols[symbol]
	if !known {
		found = g.lib.Extensions().LookupSymbol(symbol) == nil
		g.symbols[symbol] = found
	}
	return found
}

// reading lists what NVML's functions return.
type reading interface {
	int | uint32 | uint64 | string | nvml.Utilization | nvml.Memory_v2 | [2]int
}

// read calls a function if the driver has it, and reports whether it gave a value.
func read[T reading](g *Sampler, symbol string, call func() (T, nvml.Return)) (value T, ok bool) {
	if !g.has(symbol) {
		return value, false
	}
	value, status := call()
	return value, status == nvml.SUCCESS
}

func number[O int32 | int64 | float64, T int | uint32 | uint64](value T, ok bool) schemas.Opt[O] {
	if !ok {
		return schemas.Opt[O]{}
	}
	return schemas.Some(O(value))
}

func watts(milliwatts uint32, ok bool) schemas.Opt[float64] {
	return schemas.Opt[float64]{V: float64(milliwatts) / 1000, Valid: ok}
}

func (g *Sampler) clock(symbol string, get func(nvml.ClockType) (uint32, nvml.Return), clock nvml.ClockType) schemas.Opt[int32] {
	return number[int32](read(g, symbol, func() (uint32, nvml.Return) { return get(clock) }))
}

// Sample reads every GPU once.
func (g *Sampler) Sample() Readings {
	r := Readings{Samples: g.sample()}
	if !g.listed {
		r.Devices, g.listed = g.inventory(), true
	}
	return r
}

// Publish queues the readings.
func (r Readings) Publish(ctx context.Context, s *collector.Source) error {
	return cmp.Or(collector.Publish(ctx, s, r.Devices...), collector.Publish(ctx, s, r.Samples...),
		collector.Publish(ctx, s, r.Processes...), collector.Publish(ctx, s, r.Events...))
}

func (g *Sampler) sample() []schemas.GPUSample {
	samples := make([]schemas.GPUSample, len(g.all))
	for i, d := range g.all {
		s := &samples[i]
		s.TS, s.UUID, s.Device = time.Now(), d.uuid, schemas.Some(d.index)
		use, ok := read(g, "nvmlDeviceGetUtilizationRates", d.GetUtilizationRates)
		s.UtilPct, s.MemoryUtilPct = number[float64](use.Gpu, ok), number[float64](use.Memory, ok)
		// The first version of this call counts the driver's reserve as used, unlike nvidia-smi.
		memory, ok := read(g, "nvmlDeviceGetMemoryInfo_v2", d.GetMemoryInfo_v2)
		s.MemoryUsedBytes, s.MemoryTotalBytes = number[int64](memory.Used, ok), number[int64](memory.Total, ok)
		s.PowerW = watts(read(g, "nvmlDeviceGetPowerUsage", d.GetPowerUsage))
		s.PowerLimitW = watts(read(g, "nvmlDeviceGetEnforcedPowerLimit", d.GetEnforcedPowerLimit))
		s.TemperatureC = number[float64](read(g, "nvmlDeviceGetTemperature", func() (uint32, nvml.Return) { return d.GetTemperature(nvml.TEMPERATURE_GPU) }))
		s.FanPct = number[float64](read(g, "nvmlDeviceGetFanSpeed", d.GetFanSpeed))
		s.SMClockMHz = g.clock("nvmlDeviceGetClockInfo", d.GetClockInfo, nvml.CLOCK_SM)
		s.MemoryClockMHz = g.clock("nvmlDeviceGetClockInfo", d.GetClockInfo, nvml.CLOCK_MEM)
		// Drivers before 535 know event reasons only as throttle reasons.
		if s.EventReasons = number[int64](read(g, "nvmlDeviceGetCurrentClocksEventReasons", d.GetCurrentClocksEventReasons)); !s.EventReasons.Valid {
			s.EventReasons = number[int64](read(g, "nvmlDeviceGetCurrentClocksThrottleReasons", d.GetCurrentClocksThrottleReasons))
		}
	}
	return samples
}

func (g *Sampler) inventory() []schemas.Device {
	driver, _ := read(g, "nvmlSystemGetDriverVersion", g.lib.SystemGetDriverVersion)
	devices := make([]schemas.Device, len(g.all))
	for i, d := range g.all {
		name, _ := read(g, "nvmlDeviceGetName", d.GetName)
		memory, hasMemory := read(g, "nvmlDeviceGetMemoryInfo_v2", d.GetMemoryInfo_v2)
		compute, hasCompute := read(g, "nvmlDeviceGetCudaComputeCapability", func() ([2]int, nvml.Return) {
			major, minor, status := d.GetCudaComputeCapability()
			return [2]int{major, minor}, status
		})
		devices[i] = schemas.Device{
			Device: d.index, UUID: d.uuid, Name: name, DriverVersion: driver,
			ComputeMajor: number[int32](compute[0], hasCompute), ComputeMinor: number[int32](compute[1], hasCompute),
			MemoryBytes:       number[int64](memory.Total, hasMemory),
			MemoryBusBits:     number[int32](read(g, "nvmlDeviceGetMemoryBusWidth", d.GetMemoryBusWidth)),
			MaxSMClockMHz:     g.clock("nvmlDeviceGetMaxClockInfo", d.GetMaxClockInfo, nvml.CLOCK_SM),
			MaxMemoryClockMHz: g.clock("nvmlDeviceGetMaxClockInfo", d.GetMaxClockInfo, nvml.CLOCK_MEM),
		}
	}
	return devices
}
