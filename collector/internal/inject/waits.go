package inject

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// A call that waits is held back for waitDelay, because another thread may have recorded its event, and each thread
	// has its own CUPTI buffer. At most maxHeldWaits are held.
	waitDelay    = 2 * time.Second
	maxHeldWaits = 1 << 15
	// keptWaitRecords is how many event and sync records are remembered at least.
	keptWaitRecords = 1 << 17
	// invalidID is CUPTI_SYNCHRONIZATION_INVALID_VALUE.
	invalidID = 1<<32 - 1
)

// The tracer writes these records itself, in the layout of CUPTI's.
type (
	// eventRecord says on which stream a call recorded an event.
	eventRecord struct {
		_           uint32
		Correlation uint32 `c:"correlationId"`
		_           uint32
		Stream      uint32 `c:"streamId"`
		Event       uint32 `c:"eventId"`
	}
	// syncRecord says which stream and event a call waited for.
	syncRecord struct {
		_           [3]int64
		Correlation uint32 `c:"correlationId"`
		_           uint32
		Stream      uint32 `c:"streamId"`
		Event       uint32 `c:"cudaEventId"`
	}
)

// waits adds to the calls that wait for a stream or an event what they waited for.
type waits struct {
	emit func(*schemas.HostOp) error
	held []heldWait
	// recent and older are two generations of records.
	recent, older waitRecords
}

type heldWait struct {
	call    schemas.HostOp
	untilNS int64
}

type waitRecords struct {
	// events lists the records of each event in the order of their calls. syncs is keyed by correlation id.
	events map[uint32][]eventRecord
	syncs  map[uint32]syncRecord
	count  int
}

// waitsForStreamOrEvent reports whether an API call has a sync record that names a stream or an event.
func waitsForStreamOrEvent(call string) bool {
	return strings.HasSuffix(call, "StreamSynchronize") || strings.HasSuffix(call, "EventSynchronize") || strings.HasSuffix(call, "StreamWaitEvent")
}

func (w *waits) makeRoom() {
	if w.recent.count == 0 || w.recent.count >= keptWaitRecords {
		w.older, w.recent = w.recent, waitRecords{events: map[uint32][]eventRecord{}, syncs: map[uint32]syncRecord{}}
	}
	w.recent.count++
}

func (w *waits) addSync(s syncRecord) {
	w.makeRoom()
	w.recent.syncs[s.Correlation] = s
}

func (w *waits) addEvent(e eventRecord) {
	w.makeRoom()
	records := w.recent.events[e.Event]
	w.recent.events[e.Event] = slices.Insert(records, countBefore(records, e.Correlation), e)
}

// countBefore counts the records of calls that were made before the call with a correlation id. The ids wrap around.
func countBefore(records []eventRecord, correlation uint32) int {
	return sort.Search(len(records), func(i int) bool { return int32(records[i].Correlation-correlation) >= 0 })
}

// hold keeps a call until release passes it on. nowNS is the time of its arrival.
func (w *waits) hold(call schemas.HostOp, nowNS int64) error {
	w.held = append(w.held, heldWait{call, nowNS + int64(waitDelay)})
	return w.release(nowNS)
}

// release emits the calls that have been held long enough at nowNS.
func (w *waits) release(nowNS int64) error {
	for len(w.held) > maxHeldWaits || len(w.held) > 0 && w.held[0].untilNS <= nowNS {
		call := &w.held[0].call
		w.held = w.held[1:]
		w.describe(call)
		if err := w.emit(call); err != nil {
			return err
		}
	}
	return nil
}

func (w *waits) describe(call *schemas.HostOp) {
	s, found := w.recent.syncs[uint32(call.Correlation.V)]
	if !found {
		if s, found = w.older.syncs[uint32(call.Correlation.V)]; !found {
			return
		}
	}
	if s.Stream != invalidID {
		call.Stream = schemas.Some(int64(s.Stream))
	}
	for _, generation := range []waitRecords{w.recent, w.older} {
		records := generation.events[s.Event]
		if n := countBefore(records, s.Correlation); n > 0 {
			e := records[n-1]
			call.WaitStream, call.WaitCorrelation = schemas.Some(int64(e.Stream)), schemas.Some(call.Correlation.V-int64(s.Correlation-e.Correlation))
			return
		}
	}
}
