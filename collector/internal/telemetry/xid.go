package telemetry

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gpudyno/gpudyno/schemas"
)

// xidsPerRound bounds the time spent on a storm. The rest wait in the driver for the next round.
const xidsPerRound = 1000

// watchXIDs has the driver queue this GPU's XIDs, if it does not yet.
func (g *gpu) watchXIDs() {
	if g.xidSet != nil {
		return
	}
	set, ok := get(g, "nvmlEventSetCreate", g.lib.EventSetCreate)
	if !ok {
		return
	}
	if g.call("nvmlDeviceRegisterEvents", func() nvml.Return { return g.device.RegisterEvents(nvml.EventTypeXidCriticalError, set) }) == nvml.SUCCESS {
		g.xidSet = set
	} else {
		_ = g.call("nvmlEventSetFree", set.Free)
	}
}

// drainXIDs gives an event for each number that has come since the last round.
func (g *gpu) drainXIDs(now time.Time) (events []schemas.GPUEvent) {
	for n := 0; g.xidSet != nil && n < xidsPerRound; n++ {
		data, ok := getOf(g, "nvmlEventSetWait_v2", g.xidSet.Wait, 0)
		if !ok {
			break
		}
		xid := schemas.Some(int32(data.EventData))
		if i := slices.IndexFunc(events, func(e schemas.GPUEvent) bool { return e.XID == xid }); i >= 0 {
			events[i].Count++
		} else {
			events = append(events, schemas.GPUEvent{TS: now, UUID: g.uuid, Device: schemas.Some(g.index), Kind: schemas.EventXID, XID: xid, Count: 1})
		}
	}
	return events
}
