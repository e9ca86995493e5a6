package telemetry

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gpudyno/gpudyno/schemas"
)

// allLinks is the scope of a field that is summed over a GPU's links.
const allLinks = math.MaxUint32

// traffic is a reading of two counters.
type traffic struct {
	at             time.Time
	sent, received uint64
}

// readLinks takes the state of PCIe and NVLink, and their traffic where GPM does not give it.
func (g *gpu) readLinks(s *schemas.GPUSample) {
	s.PCIeGeneration = number[int32](get(g, "nvmlDeviceGetCurrPcieLinkGeneration", g.device.GetCurrPcieLinkGeneration))
	s.PCIeWidth = number[int32](get(g, "nvmlDeviceGetCurrPcieLinkWidth", g.device.GetCurrPcieLinkWidth))
	s.PCIeReplays = number[int64](get(g, "nvmlDeviceGetPcieReplayCounter", g.device.GetPcieReplayCounter))
	// The PCIe byte counts may wrap, unseen, many times between rows. This call watches them
	// over a sleep of 20 ms, and reads too high if that lasts longer.
	if !g.activity.givesPCIe {
		rate := func(counter nvml.PcieUtilCounter) schemas.Opt[float64] {
			kib, ok := getOf(g, "nvmlDeviceGetPcieThroughput", g.device.GetPcieThroughput, counter)
			return number[float64](uint64(kib)<<10, ok)
		}
		punctually(func() {
			s.PCIeTxBytesPerS, s.PCIeRxBytesPerS = rate(nvml.PCIE_UTIL_TX_BYTES), rate(nvml.PCIE_UTIL_RX_BYTES)
		})
	}
	for link := range int(g.nvLinks) {
		if state, ok := getOf(g, "nvmlDeviceGetNvLinkState", g.device.GetNvLinkState, link); ok {
			s.NVLinksUp = schemas.Some(s.NVLinksUp.V + flag(state == nvml.FEATURE_ENABLED, ok).V)
		}
	}
	if g.nvLinks > 0 && !g.activity.givesNVLink {
		g.countNVLink(s)
	}
}

func (g *gpu) countNVLink(s *schemas.GPUSample) {
	sent, hasSent := g.field(nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX, allLinks)
	received, hasReceived := g.field(nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX, allLinks)
	if !hasSent || !hasReceived {
		return
	}
	before := g.nvLinkKiB
	g.nvLinkKiB = traffic{s.TS, sent, received}
	// A count that fell has wrapped or been reset, and tells nothing.
	if seconds := s.TS.Sub(before.at).Seconds(); !before.at.IsZero() && seconds > 0 && sent >= before.sent && received >= before.received {
		s.NVLinkTxBytesPerS = schemas.Some(float64(sent-before.sent) * 1024 / seconds)
		s.NVLinkRxBytesPerS = schemas.Some(float64(received-before.received) * 1024 / seconds)
	}
}
