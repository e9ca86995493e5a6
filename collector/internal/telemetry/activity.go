package telemetry

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gpudyno/gpudyno/schemas"
)

// gpmGap keeps two GPM samples over 100 ms apart, which is how often the GPU refreshes them.
const gpmGap = 110 * time.Millisecond

// activity holds the GPM samples of a GPU or MIG instance. Metrics are the difference of two.
type activity struct {
	older, newer           nvml.GpmSample
	at                     time.Time // of older; zero while it holds nothing
	givesPCIe, givesNVLink bool
}

func (g *gpu) supportsGPM() bool {
	support, _ := get(g, "nvmlGpmQueryDeviceSupport", g.device.GpmQueryDeviceSupport)
	return support.IsSupportedDevice != 0
}

func (g *gpu) readActivity(s *schemas.GPUSample, a *activity, symbol string, take func(nvml.GpmSample) nvml.Return) {
	if !g.hasGPM || s.TS.Sub(a.at) < gpmGap {
		return
	}
	for _, sample := range []*nvml.GpmSample{&a.older, &a.newer} {
		if *sample == nil {
			if *sample, _ = get(g, "nvmlGpmSampleAlloc", g.lib.GpmSampleAlloc); *sample == nil {
				return
			}
		}
	}
	if g.call(symbol, func() nvml.Return { return take(a.newer) }) != nvml.SUCCESS {
		a.at, a.givesPCIe, a.givesNVLink = time.Time{}, false, false
		return
	}
	if !a.at.IsZero() {
		g.compare(s, a)
	}
	a.older, a.newer, a.at = a.newer, a.older, s.TS
}

func (g *gpu) compare(s *schemas.GPUSample, a *activity) {
	const mib = 1 << 20
	wanted := []struct {
		id     nvml.GpmMetricId
		scale  float64
		column *schemas.Opt[float64]
	}{
		{nvml.GPM_METRIC_GRAPHICS_UTIL, 1, &s.GraphicsActivePct},
		{nvml.GPM_METRIC_SM_UTIL, 1, &s.SMActivePct},
		{nvml.GPM_METRIC_SM_OCCUPANCY, 1, &s.SMOccupancyPct},
		{nvml.GPM_METRIC_ANY_TENSOR_UTIL, 1, &s.TensorActivePct},
		{nvml.GPM_METRIC_DRAM_BW_UTIL, 1, &s.DRAMActivePct},
		{nvml.GPM_METRIC_PCIE_TX_PER_SEC, mib, &s.PCIeTxBytesPerS},
		{nvml.GPM_METRIC_PCIE_RX_PER_SEC, mib, &s.PCIeRxBytesPerS},
		{nvml.GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, mib, &s.NVLinkTxBytesPerS},
		{nvml.GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, mib, &s.NVLinkRxBytesPerS},
	}
	request := &nvml.GpmMetricsGetType{NumMetrics: uint32(len(wanted)), Sample1: a.older, Sample2: a.newer}
	for i, w := range wanted {
		request.Metrics[i].MetricId = uint32(w.id)
	}
	status := g.call("nvmlGpmMetricsGet", func() nvml.Return { return g.lib.GpmMetricsGet(request) })
	for i, w := range wanted {
		// Two samples of the same refresh make the driver divide by zero.
		if m := request.Metrics[i]; status == nvml.SUCCESS && nvml.Return(m.NvmlReturn) == nvml.SUCCESS && m.Value >= 0 && !math.IsInf(m.Value, 0) {
			*w.column = schemas.Some(m.Value * w.scale)
		}
	}
	a.givesPCIe, a.givesNVLink = s.PCIeTxBytesPerS.Valid, s.NVLinkTxBytesPerS.Valid
}

func (g *gpu) free(a *activity) {
	for _, sample := range []nvml.GpmSample{a.older, a.newer} {
		if sample != nil {
			_ = g.call("nvmlGpmSampleFree", sample.Free)
		}
	}
	*a = activity{}
}
