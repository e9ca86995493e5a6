package telemetry

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gpudyno/gpudyno/schemas"
)

// readGauges takes the readings that cost microseconds.
func (g *gpu) readGauges(s *schemas.GPUSample) {
	d := g.device
	g.readMemory(s, func() (nvml.Memory_v2, nvml.Return) {
		memory, status := d.GetMemoryInfo_v2()
		return memory, vital(status)
	})
	use, ok := get(g, "nvmlDeviceGetUtilizationRates", d.GetUtilizationRates)
	s.UtilPct, s.MemoryUtilPct = number[float64](use.Gpu, ok), number[float64](use.Memory, ok)
	s.EncoderPct = number[float64](get(g, "nvmlDeviceGetEncoderUtilization", first(d.GetEncoderUtilization)))
	s.DecoderPct = number[float64](get(g, "nvmlDeviceGetDecoderUtilization", first(d.GetDecoderUtilization)))
	s.PowerW = thousandths(get(g, "nvmlDeviceGetPowerUsage", d.GetPowerUsage))
	s.PowerLimitW = thousandths(get(g, "nvmlDeviceGetEnforcedPowerLimit", d.GetEnforcedPowerLimit))
	s.TemperatureC = number[float64](getOf(g, "nvmlDeviceGetTemperature", d.GetTemperature, nvml.TEMPERATURE_GPU))
	// Saying that there is no fan takes the driver 0.4 ms.
	if !g.noFan {
		s.FanPct = number[float64](get(g, "nvmlDeviceGetFanSpeed", func() (uint32, nvml.Return) {
			speed, status := d.GetFanSpeed()
			g.noFan = status == nvml.ERROR_NOT_SUPPORTED
			return speed, status
		}))
	}
	s.SMClockMHz = number[int32](getOf(g, "nvmlDeviceGetClockInfo", d.GetClockInfo, nvml.CLOCK_SM))
	s.GraphicsClockMHz = number[int32](getOf(g, "nvmlDeviceGetClockInfo", d.GetClockInfo, nvml.CLOCK_GRAPHICS))
	s.MemoryClockMHz = number[int32](getOf(g, "nvmlDeviceGetClockInfo", d.GetClockInfo, nvml.CLOCK_MEM))
	// Drivers before 535 know event reasons only as throttle reasons.
	if symbol := "nvmlDeviceGetCurrentClocksEventReasons"; g.lib.has(symbol) {
		s.EventReasons = number[int64](get(g, symbol, d.GetCurrentClocksEventReasons))
	} else {
		s.EventReasons = number[int64](get(g, "nvmlDeviceGetCurrentClocksThrottleReasons", d.GetCurrentClocksThrottleReasons))
	}
	volatile := func(kind nvml.MemoryErrorType) (uint64, nvml.Return) {
		return d.GetTotalEccErrors(kind, nvml.VOLATILE_ECC)
	}
	s.ECCCorrected = number[int64](getOf(g, "nvmlDeviceGetTotalEccErrors", volatile, nvml.MEMORY_ERROR_TYPE_CORRECTED))
	s.ECCUncorrected = number[int64](getOf(g, "nvmlDeviceGetTotalEccErrors", volatile, nvml.MEMORY_ERROR_TYPE_UNCORRECTED))
}

// readMemory does without the call's first version, which unlike nvidia-smi counts the driver's reserve as used.
func (g *gpu) readMemory(s *schemas.GPUSample, info func() (nvml.Memory_v2, nvml.Return)) {
	m, ok := get(g, "nvmlDeviceGetMemoryInfo_v2", info)
	s.MemoryUsedBytes, s.MemoryFreeBytes = number[int64](m.Used, ok), number[int64](m.Free, ok)
	s.MemoryReservedBytes, s.MemoryTotalBytes = number[int64](m.Reserved, ok), number[int64](m.Total, ok)
}

// powerRing is a little less than the time for which the driver keeps its own power samples.
const powerRing = 2*time.Second + tickJitter

// readPowerPeak has to wait for the GPU. At one round a second it leaves out every other, which the next one covers.
func (g *gpu) readPowerPeak(s *schemas.GPUSample) {
	interval := s.TS.Sub(g.roundAt)
	if g.roundAt = s.TS; interval > time.Second-tickJitter && g.peakAt.Add(powerRing).After(s.TS.Add(interval)) {
		return
	}
	seen := g.powerSeen
	g.peakAt = s.TS
	samples, _ := get(g, "nvmlDeviceGetSamples", func() ([]nvml.Sample, nvml.Return) { return g.power.since(g.device, seen) })
	var peak uint32
	for _, sample := range samples {
		if sample.TimeStamp > seen { // the driver may leave entries blank
			peak, g.powerSeen = max(peak, binary.NativeEndian.Uint32(sample.SampleValue[:])), max(g.powerSeen, sample.TimeStamp)
		}
	}
	// The first call's samples are from before the first row.
	if seen > 0 && g.powerSeen > seen {
		s.PowerPeakW = thousandths(peak, true)
	}
}

func (g *gpu) readCostly(s *schemas.GPUSample) {
	d := g.device
	s.EnergyJ = thousandths(get(g, "nvmlDeviceGetTotalEnergyConsumption", d.GetTotalEnergyConsumption))
	// Boards without that sensor may give 0.
	celsius, ok := g.field(nvml.FI_DEV_MEMORY_TEMP, 0)
	s.MemoryTemperatureC = number[float64](celsius, ok && celsius > 0)
	_ = g.call("nvmlDeviceGetRemappedRows", func() nvml.Return {
		corrected, uncorrected, pending, failed, status := d.GetRemappedRows()
		ok := status == nvml.SUCCESS
		s.RemappedCorrected, s.RemappedUncorrected = number[int32](corrected, ok), number[int32](uncorrected, ok)
		s.RemapPending, s.RemapFailed = flag(pending, ok), flag(failed, ok)
		return status
	})
	// Saying that there is no vGPU takes the driver as long as saying that there is no fan.
	if !g.noVGPU {
		licences, ok := get(g, "nvmlDeviceGetGridLicensableFeatures_v4", d.GetGridLicensableFeatures)
		licensed := slices.ContainsFunc(licences.GridLicensableFeatures[:], func(f nvml.GridLicensableFeature) bool { return f.FeatureState != 0 })
		s.VGPULicensed, g.noVGPU = flag(licensed, licences.IsGridLicenseSupported != 0), ok && licences.IsGridLicenseSupported == 0
	}
	mode, _ := get(g, "nvmlDeviceGetComputeMode", d.GetComputeMode)
	g.use.Exclusive = mode != nvml.COMPUTEMODE_DEFAULT
	g.readLinks(s)
}

// field reads one of NVML's fields that is a whole number.
func (g *gpu) field(id, scope uint32) (value uint64, ok bool) {
	fields := []nvml.FieldValue{{FieldId: id, ScopeId: scope}}
	status := g.call("nvmlDeviceGetFieldValues", func() nvml.Return { return g.device.GetFieldValues(fields) })
	if status != nvml.SUCCESS || nvml.Return(fields[0].NvmlReturn) != nvml.SUCCESS {
		return 0, false
	}
	switch bytes := fields[0].Value[:]; nvml.ValueType(fields[0].ValueType) {
	case nvml.VALUE_TYPE_DOUBLE:
		return uint64(math.Float64frombits(binary.NativeEndian.Uint64(bytes))), true
	case nvml.VALUE_TYPE_UNSIGNED_SHORT:
		return uint64(binary.NativeEndian.Uint16(bytes)), true
	case nvml.VALUE_TYPE_UNSIGNED_INT, nvml.VALUE_TYPE_SIGNED_INT:
		return uint64(binary.NativeEndian.Uint32(bytes)), true
	default:
		return binary.NativeEndian.Uint64(bytes), true
	}
}
