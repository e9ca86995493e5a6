package inject

import (
	"encoding/binary"
	"unsafe"

	"github.com/gpudyno/gpudyno/collector/internal/stacks"
	"github.com/gpudyno/gpudyno/schemas"
)

// callerHeader mirrors struct caller in src/tracer.h, up to its addresses.
type callerHeader struct {
	atNS, periodNS      int64
	thread, correlation uint32
	_                   uint64
}

// addCaller passes on the stack that a compiled program had in a blocking call.
func (r *reader) addCaller(body []byte) error {
	c := decodeStruct[callerHeader](body)
	var addresses []uint64
	for rest := body[min(len(body), int(unsafe.Sizeof(c))):]; len(rest) >= 8; rest = rest[8:] {
		addresses = append(addresses, binary.NativeEndian.Uint64(rest))
	}
	stack := r.compiled.Stack(addresses)
	if stack == nil || r.Stack == nil {
		return nil
	}
	return r.Stack(stacks.Sample{Stack: stack, StackSample: schemas.StackSample{
		TimeNS: c.atNS, PeriodNS: c.periodNS, PID: r.pid, Thread: schemas.Some(int64(c.thread)), Correlation: r.correlation(c.correlation),
	}})
}
