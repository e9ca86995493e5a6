package inject

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unsafe"

	"github.com/gpudyno/gpudyno/collector/internal/stacks"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// frame is the header of each message in the stream. It mirrors struct frame in src/tracer.h.
type frame struct {
	textBytes       uint32
	kind, bodyWords uint8
	name            uint16
}

const (
	// The kinds of frame, as in enum frame_type in src/tracer.h.
	frameName = iota
	frameRecord
	frameCall
	frameRange
	frameStack
	frameSample
	frameCaller
	frameSetting
	frameDropped
	framePause
	frameClock
	frameCode
	frameRelease
	frameNotice
	frameEnd
)

const (
	maxTextBytes = 64 << 10
	// maxWaitingOps and launchWait limit how long a GPU op is held back to be matched with its launch call. A call
	// arrives when it has returned, which may be after its op.
	maxWaitingOps = 1 << 16
	launchWait    = 20 * time.Second
	// keptLaunches is how many launch calls are remembered for ops still to come. It is far more than a GPU's queue
	// holds.
	keptLaunches = 1 << 16
)

// ErrCutOff means that a stream has no end frame, because the process was killed or called _exit.
var ErrCutOff = errors.New("cut off")

// Handler receives the decoded records of a process. The ops are reused, so a handler must copy any op that it keeps.
type Handler struct {
	timeline.Sink
	// Device is called before the first op on a device. For a MIG instance, ParentUUID names the whole GPU.
	Device func(schemas.Device) error
	// Stack is called for each sample of a call stack. It may be nil.
	Stack func(stacks.Sample) error
	// Setting is called for "pid", for "cupti" (that library's path), and for each variable in which a launcher
	// describes a job.
	Setting func(name, value string)
	// Dropped is called with the number of records that were lost.
	Dropped func(records int64)
	// Notice is called with a warning for the user.
	Notice func(text string)
}

type reader struct {
	Handler
	launches *timeline.Launches
	ranges   ranges
	events   events
	clock    clock
	names    names
	python   pythonStacks
	compiled stacks.Compiled
	// releases counts how often the library has finalized CUPTI.
	releases int64
	pid      schemas.Opt[int64]
	// devices holds the devices that CUPTI has described. uuids holds the devices that have had an op.
	devices map[uint32]schemas.Device
	uuids   map[uint32]string
	gpuOp   schemas.GPUOp
	hostOp  schemas.HostOp
}

// Read decodes one process's stream until the stream ends.
func Read(stream io.Reader, handler Handler) error {
	r := &reader{
		Handler: handler, launches: timeline.NewLaunches(handler.GPUOp, maxWaitingOps),
		devices: map[uint32]schemas.Device{}, uuids: map[uint32]string{}, names: names{}, ranges: newRanges(),
	}
	err := r.readFrames(bufio.NewReaderSize(stream, 4*maxTextBytes))
	return errors.Join(err, r.launches.GiveUp(timeline.MaxTimeNS))
}

func (r *reader) readFrames(in *bufio.Reader) error {
	const headerBytes = int(unsafe.Sizeof(frame{}))
	for {
		if in.Buffered() < headerBytes {
			if err := r.launches.GiveUp(time.Now().Add(-launchWait).UnixNano()); err != nil {
				return err
			}
		}
		bytes, err := in.Peek(headerBytes)
		if err != nil {
			return ErrCutOff
		}
		f := decodeStruct[frame](bytes)
		if f.textBytes > maxTextBytes {
			return fmt.Errorf("the tracer sent a text of %d bytes", f.textBytes)
		}
		textAt := headerBytes + 8*int(f.bodyWords)
		if bytes, err = in.Peek(textAt + int(f.textBytes)); err != nil {
			return ErrCutOff
		}
		if f.kind == frameEnd {
			return nil
		}
		if err := r.handle(f, bytes[headerBytes:textAt], bytes[textAt:]); err != nil {
			return err
		}
		_, _ = in.Discard(len(bytes)) // cannot fail after Peek
	}
}

func (r *reader) handle(f frame, body, text []byte) error {
	switch f.kind {
	case frameName:
		r.names[f.name] = &name{text: string(text)}
	case frameRecord:
		return r.record(body, r.names.get(f.name))
	case frameCall:
		return r.addCall(decodeStruct[call](body), r.names.get(f.name).apiCall())
	case frameRange:
		if done, ok := r.ranges.addEdge(decodeStruct[edge](body), text); ok {
			return r.emitHostOp(done)
		}
	case frameStack:
		r.python.define(decodeStruct[uint16](body), text)
	case frameSample:
		return r.pythonSample(decodeStruct[pythonSample](body))
	case frameSetting:
		name, value, _ := strings.Cut(string(text), "=")
		if name == "pid" {
			_, err := fmt.Sscan(value, &r.pid.V)
			r.pid.Valid = err == nil
		}
		r.python.code.Set(name, value)
		r.Setting(name, value)
	case frameDropped:
		r.Dropped(decodeStruct[[1]int64](body)[0])
	case framePause:
		times := decodeStruct[[2]int64](body)
		r.ranges.dropOpen(times[0])
		r.events = events{} // the pause hides where they are recorded next
		return r.emitHostOp(schemas.HostOp{Kind: schemas.HostPause, Name: "pause", StartNS: times[0], EndNS: times[1]})
	case frameClock:
		r.clock.add(decodeStruct[clockReading](body))
	case frameCode:
		r.compiled.Map(decodeStruct[stacks.Segment](body), string(text))
	case frameCaller:
		return r.addCaller(body)
	case frameRelease:
		r.releases++
		return r.launches.GiveUp(timeline.MaxTimeNS)
	case frameNotice:
		r.Notice(string(text))
	}
	return nil
}

// emitHostOp passes op to the handler, and leaves a copy in r.hostOp.
func (r *reader) emitHostOp(op schemas.HostOp) error {
	r.hostOp = op
	r.hostOp.PID = r.pid
	return r.HostOp(&r.hostOp)
}

// decodeStruct copies the start of bytes into a T, which must mirror a C struct and hold no pointers. If bytes is too
// short, the remaining fields are zero.
func decodeStruct[T any](bytes []byte) (value T) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value)), bytes)
	return value
}
