package inject

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unsafe"

	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// frame is the header in tracer.h.
type frame struct {
	textBytes       uint32
	kind, bodyWords uint8
	name            uint16
}

const (
	frameName = iota
	frameRecord
	frameRange
	frameSetting
	frameDropped
	framePause
	frameNotice
	frameEnd
)

const (
	maxTextBytes = 64 << 10
	// maxWaitingOps and launchWait bound how long an op waits for its launch, which comes in the
	// same buffer of CUPTI's or in the next.
	maxWaitingOps = 1 << 16
	launchWait    = 20 * time.Second
	// keptLaunches is far more than a GPU's queue holds.
	keptLaunches = 1 << 16
)

// ErrCutOff is a stream that lacks its end, as the process was killed or left through _exit.
var ErrCutOff = errors.New("cut off")

// Handler receives what a process sends. It must copy the ops that it keeps.
type Handler struct {
	timeline.Sink
	// Device comes before the first op on it, and names the whole GPU as the parent of a MIG instance.
	Device func(schemas.Device) error
	// Setting gives "pid", the path of "cupti", and the variables in which launchers describe a job.
	Setting func(name, value string)
	Dropped func(records int64)
	Notice  func(text string)
}

type reader struct {
	Handler
	launches *timeline.Launches
	ranges   ranges
	names    names
	pid      schemas.Opt[int64]
	// devices holds those that CUPTI has described, and uuids those that have had an op.
	devices map[uint32]schemas.Device
	uuids   map[uint32]string
	gpuOp   schemas.GPUOp
	hostOp  schemas.HostOp
}

// Read handles one process's stream until it ends.
func Read(stream io.Reader, handler Handler) error {
	r := &reader{
		Handler: handler, launches: timeline.NewLaunches(handler.GPUOp, maxWaitingOps),
		devices: map[uint32]schemas.Device{}, uuids: map[uint32]string{}, names: names{}, ranges: newRanges(),
	}
	err := r.frames(bufio.NewReaderSize(stream, 4*maxTextBytes))
	return errors.Join(err, r.launches.GiveUp(timeline.MaxTimeNS))
}

func (r *reader) frames(in *bufio.Reader) error {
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
		f := view[frame](bytes)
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
		_, _ = in.Discard(len(bytes)) // they are buffered
	}
}

func (r *reader) handle(f frame, body, text []byte) error {
	switch f.kind {
	case frameName:
		r.names[f.name] = &name{text: string(text)}
	case frameRecord:
		return r.record(body, r.names.get(f.name))
	case frameRange:
		if done, ok := r.ranges.edge(view[edge](body), text); ok {
			return r.onHost(done)
		}
	case frameSetting:
		name, value, _ := strings.Cut(string(text), "=")
		if name == "pid" {
			_, err := fmt.Sscan(value, &r.pid.V)
			r.pid.Valid = err == nil
		}
		r.Setting(name, value)
	case frameDropped:
		r.Dropped(view[[1]int64](body)[0])
	case framePause:
		times := view[[2]int64](body)
		r.ranges.interrupt(times[0])
		return r.onHost(schemas.HostOp{Kind: schemas.HostPause, Name: "pause", StartNS: times[0], EndNS: times[1]})
	case frameNotice:
		r.Notice(string(text))
	}
	return nil
}

func (r *reader) onHost(op schemas.HostOp) error {
	r.hostOp = op
	r.hostOp.PID = r.pid
	return r.HostOp(&r.hostOp)
}

// layout lists the C structs that come as they lie in memory.
type layout interface {
	frame | edge | [1]int64 | [2]int64 | kernelRecord | transfer | peerCopyRecord | memsetRecord | callRecord | overheadRecord | deviceRecord
}

// view reads a struct from the start of bytes. What they lack is zero.
func view[T layout](bytes []byte) (value T) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value)), bytes)
	return value
}
