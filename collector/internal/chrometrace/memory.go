package chrometrace

import (
	"github.com/gpudyno/gpudyno/schemas"
)

// deviceTypeCPU is c10::DeviceType::CPU.
const deviceTypeCPU = 0

// convertMemoryEvent keeps a [memory] event, unless it is about the host's memory.
func (c *converter) convertMemoryEvent(e *event) error {
	var event schemas.MemoryEvent
	var deviceType, device schemas.Opt[int32]
	var bytes schemas.Opt[int64]
	for _, arg := range e.args {
		switch string(arg.key) {
		case "Device Type":
			deviceType = optInt32(arg.value)
		case "Device Id":
			device = optInt32(arg.value)
		case "Bytes":
			bytes = optInt64(arg.value)
		case "Addr":
			event.Address = optInt64(arg.value)
		case "Total Allocated":
			event.AllocatedBytes = optInt64(arg.value)
		case "Total Reserved":
			event.ReservedBytes = optInt64(arg.value)
		}
	}
	if deviceType.V == deviceTypeCPU || device.V < 0 {
		return nil
	}
	at, hasTime := nanoseconds(e.ts)
	if !hasTime || !device.Valid || !bytes.Valid {
		return errDamaged
	}
	t, err := c.processes.track(e.pid)
	if err != nil {
		return err
	}
	event.TimeNS, event.Device, event.Bytes, event.PID, event.Thread = at, device.V, bytes.V, t.pid, trackNumber(e.tid)
	if known := t.rank.processes; len(known) > 0 && known[0].pid.Valid {
		event.PID = known[0].pid
	}
	c.hostOps.AddMemoryEvent(&event)
	return nil
}
