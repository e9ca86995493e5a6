package inject

import "github.com/gpudyno/gpudyno/schemas"

// keptEvents is how many CUDA events are remembered at least.
const keptEvents = 1 << 17

// What a call has to do with streams and events, as in enum wait in src/callbacks.c.
const (
	recordsEvent = iota + 1
	streamWaitsForEvent
	waitsForEvent
	waitsForStream
)

// call is a call of the CUDA runtime or driver. It mirrors struct call in src/callbacks.c.
type call struct {
	startNS, endNS                    int64
	thread, correlation, stream, wait uint32
	event                             uint64
}

// addCall passes on a call, and remembers it as a possible launch.
func (r *reader) addCall(c call, name string) error {
	if !validTimes(c.startNS, c.endNS) {
		return nil
	}
	enclosing := r.ranges.innermostAt(c.thread, c.startNS)
	op := schemas.HostOp{
		Kind: schemas.HostAPI, Name: name, Thread: schemas.Some(int64(c.thread)), StartNS: c.startNS, EndNS: c.endNS,
		Correlation: r.correlation(c.correlation), ExternalID: enclosing, ParentID: enclosing,
	}
	if c.wait == recordsEvent {
		r.events.add(c)
	}
	if c.wait == streamWaitsForEvent || c.wait == waitsForStream {
		op.Stream = schemas.Some(int64(c.stream))
	}
	if c.wait == streamWaitsForEvent || c.wait == waitsForEvent {
		// Another thread may have recorded the event again during the wait.
		if recorded, ok := r.events.latest(c.event); ok && recorded.startNS <= c.startNS {
			op.WaitStream, op.WaitCorrelation = schemas.Some(int64(recorded.stream)), r.correlation(recorded.correlation)
		}
	}
	if err := r.emitHostOp(op); err != nil {
		return err
	}
	r.launches.Forget(keptLaunches)
	return r.launches.Call(&r.hostOp)
}

// events holds the call that last recorded each event, in two generations.
type events struct{ recent, older map[uint64]call }

func (e *events) add(c call) {
	if e.recent == nil || len(e.recent) >= keptEvents {
		e.older, e.recent = e.recent, map[uint64]call{}
	}
	e.recent[c.event] = c
}

func (e *events) latest(event uint64) (call, bool) {
	if c, ok := e.recent[event]; ok {
		return c, true
	}
	c, ok := e.older[event]
	return c, ok
}
