package telemetry

import (
	"math"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gpudyno/gpudyno/schemas"
)

// gpmGap keeps two GPM samples over 100 ms apart, which is how often the GPU refreshes them.
const gpmGap = 110 * time.Millisecond

// activity holds the GPM samples of a GPU or MIG instance. Metrics are the difference of two.
type activity struct {
	samples []nvml.GpmSample
	// last is the previous round's. anchor, which may be the same, is from the last reading of the costly metric.
	last, anchor           stamped
	anchored               bool // that metric has been read
	givesPCIe, givesNVLink bool
}

type stamped struct {
	nvml.GpmSample
	at time.Time
}

// metric is one of GPM's, and where it goes.
type metric struct {
	id     nvml.GpmMetricId
	scale  float64
	column *schemas.Opt[float64]
}

func (g *gpu) supportsGPM() bool {
	support, _ := get(g, "nvmlGpmQueryDeviceSupport", g.device.GpmQueryDeviceSupport)
	return support.IsSupportedDevice != 0
}

// readActivity takes the costly metric too when it is due, or always.
func (g *gpu) readActivity(s *schemas.GPUSample, a *activity, always bool, symbol string, take func(nvml.GpmSample) nvml.Return) {
	if !g.hasGPM || s.TS.Sub(a.last.at) < gpmGap {
		return
	}
	i := slices.IndexFunc(a.samples, func(one nvml.GpmSample) bool { return one != a.last.GpmSample && one != a.anchor.GpmSample })
	if i < 0 {
		sample, ok := get(g, "nvmlGpmSampleAlloc", g.lib.GpmSampleAlloc)
		if !ok {
			return
		}
		i, a.samples = len(a.samples), append(a.samples, sample)
	}
	now := stamped{a.samples[i], s.TS}
	if g.call(symbol, func() nvml.Return { return take(now.GpmSample) }) != nvml.SUCCESS {
		*a = activity{samples: a.samples}
		return
	}
	if a.last.GpmSample == nil {
		a.last, a.anchor = now, now
		return
	}
	const mib = 1 << 20
	g.compare(a.last, now, []metric{
		{nvml.GPM_METRIC_SM_UTIL, 1, &s.SMActivePct},
		{nvml.GPM_METRIC_SM_OCCUPANCY, 1, &s.SMOccupancyPct},
		{nvml.GPM_METRIC_ANY_TENSOR_UTIL, 1, &s.TensorActivePct},
		{nvml.GPM_METRIC_DRAM_BW_UTIL, 1, &s.DRAMActivePct},
		{nvml.GPM_METRIC_PCIE_TX_PER_SEC, mib, &s.PCIeTxBytesPerS},
		{nvml.GPM_METRIC_PCIE_RX_PER_SEC, mib, &s.PCIeRxBytesPerS},
		{nvml.GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, mib, &s.NVLinkTxBytesPerS},
		{nvml.GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, mib, &s.NVLinkRxBytesPerS},
	})
	a.last, a.givesPCIe, a.givesNVLink = now, s.PCIeTxBytesPerS.Valid, s.NVLinkTxBytesPerS.Valid
	// This one takes the driver 1.5 ms, a hundred times what the others do.
	if always || !a.anchored || s.TS.Sub(a.anchor.at) >= CostlyEvery-tickJitter {
		g.compare(a.anchor, now, []metric{{nvml.GPM_METRIC_GRAPHICS_UTIL, 1, &s.GraphicsActivePct}})
		a.anchor, a.anchored = now, true
	}
}

func (g *gpu) compare(older, newer stamped, wanted []metric) {
	request := g.gpmRequest
	for i, w := range wanted {
		request.metrics[i] = gpmMetric{id: w.id}
	}
	status := g.call("nvmlGpmMetricsGet", func() nvml.Return { return request.get(len(wanted), older.GpmSample, newer.GpmSample) })
	for i, w := range wanted {
		// Two samples of the same refresh make the driver divide by zero.
		if m := request.metrics[i]; status == nvml.SUCCESS && m.status == nvml.SUCCESS && m.value >= 0 && !math.IsInf(m.value, 0) {
			*w.column = schemas.Some(m.value * w.scale)
		}
	}
}

func (g *gpu) free(a *activity) {
	for _, sample := range a.samples {
		_ = g.call("nvmlGpmSampleFree", sample.Free)
	}
	*a = activity{}
}
