package timeline

import (
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

type bufferedMemoryEvent struct {
	timeNS, bytes                int64
	address, allocated, reserved schemas.Opt[int64]
	device, thread, parent       int32
}

// AddMemoryEvent keeps an event. Finish sets its number, parent and operator.
func (b *HostBuffer) AddMemoryEvent(e *schemas.MemoryEvent) {
	b.memory.Add(bufferedMemoryEvent{
		timeNS: e.TimeNS, bytes: e.Bytes, address: e.Address, allocated: e.AllocatedBytes, reserved: e.ReservedBytes,
		device: e.Device, thread: b.threads.indexOf(thread{e.PID, e.Thread}),
	})
}

func (b *HostBuffer) emitMemoryEvents(emit func(*schemas.MemoryEvent) error) error {
	var event schemas.MemoryEvent
	for i := range b.memory.Len() {
		e := b.memory.At(i)
		on := b.threads.values[e.thread]
		event = schemas.MemoryEvent{
			Number: int64(i + 1), TimeNS: e.timeNS, Device: e.device, PID: on.pid, Thread: on.id, Bytes: e.bytes, Address: e.address,
			AllocatedBytes: e.allocated, ReservedBytes: e.reserved, ParentID: optionalID(e.parent), Operator: b.operatorAround(e.parent),
		}
		if err := emit(&event); err != nil {
			return err
		}
	}
	return nil
}

// operatorAround names the operator that a user would hold responsible for what happened in an op. The innermost is
// nearly always aten::empty, and the outermost may be a whole compiled or checkpointed model. So it is the outermost of
// PyTorch's own operators, or else the innermost other operator.
func (b *HostBuffer) operatorAround(id int32) string {
	var name, allocator string
	for ; id != 0; id = b.op(id).parent {
		switch about := &b.descriptions.values[b.op(id).description]; {
		case about.kind != schemas.HostOperator:
		case strings.HasPrefix(about.name, "aten::empty"):
			allocator = about.name
		case name == "" || strings.HasPrefix(about.name, "aten::"):
			name = about.name
		}
	}
	if name == "" {
		return allocator
	}
	return name
}
