package chrometrace

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// XLA's events have no category. Their pid stands for the host or a device, which XLA calls a plane, and their tid for
// a thread or a stream, which it calls a line. Events at the start of the file name both.

// ReadXLA refuses a trace without work on a GPU with one of these.
var (
	ErrTPU      = errors.New("it is a trace of TPUs, and gpudyno analyzes GPUs")
	ErrNoGPUOps = errors.New("it has no work on a GPU")
)

// XLA's exporter keeps only the earliest events of a long trace, and does not say so. The limit depends on its version.
var xlaEventLimits = []int{1_000_000, 5_000_000}

const (
	// GPU n has the pid n+1, up to lastGPUPID. The host's pid is above that.
	lastGPUPID = 500
	// The lines that XLA's tools derive from the streams, such as "XLA Ops" and "Steps", have ids from firstDerivedLine.
	firstDerivedLine, derivedLines = 0xdeadbeef, 1024
	// maxNamedLines keeps the names of planes and lines from growing with a damaged file.
	maxNamedLines = 100_000
)

// XLATrace is a Trace that XLA's profiler wrote. Its times count from the start of the profile, whose date it lacks.
type XLATrace struct {
	Trace
	// EventLimit is the exporter's limit on events if the trace reached it, and otherwise 0.
	EventLimit int
}

// plane is the host, a GPU, or neither.
type plane struct {
	host bool
	gpu  schemas.Opt[int32]
}

type lineID struct{ pid, tid int64 }

// xlaConverter turns XLA's events into ops.
type xlaConverter struct {
	*converter
	planes    map[int64]plane
	lineNames map[lineID]string
	hasTPU    bool
	events    int
	// unknownOnGPUs counts the events on streams that are of no known kind.
	unknownOnGPUs int

	// These wait for the end of the file. operators has the operator's name for each correlation id.
	calls     []xlaCall
	threads   map[lineID]*xlaThread
	operators map[int64]string
	ranges    map[string]*rangeName
}

// xlaCall is a call of the CUDA or HIP API.
type xlaCall struct {
	startNS, endNS, correlation int64
	name                        string
	thread                      *xlaThread
}

// ReadXLA passes each op of a trace of JAX or TensorFlow to the sink, once it has read the whole trace.
func ReadXLA(file io.Reader, sink timeline.Sink) (XLATrace, error) {
	r := newReader(file)
	x := &xlaConverter{
		converter: &r.ops, planes: map[int64]plane{}, lineNames: map[lineID]string{},
		threads: map[lineID]*xlaThread{}, operators: map[int64]string{}, ranges: map[string]*rangeName{},
	}
	r.convert = x.convert
	err := r.read()
	switch {
	case err != nil && !errors.Is(err, ErrNotTrace):
		return XLATrace{Trace: r.trace}, err
	case len(r.ops.buffered.ops) == 0 && x.hasTPU:
		return XLATrace{Trace: r.trace}, ErrTPU
	case len(r.ops.buffered.ops) == 0:
		return XLATrace{Trace: r.trace}, ErrNoGPUOps
	}
	if x.unknownOnGPUs > 0 {
		r.trace.UnknownKinds = map[string]int{"events without details": x.unknownOnGPUs}
	}
	x.addRanges()
	x.addCalls()
	var trace XLATrace
	if slices.Contains(xlaEventLimits, x.events) {
		trace.EventLimit = x.events
	}
	trace.Trace, err = r.finish(sink)
	return trace, err
}

func (x *xlaConverter) convert(e *event) (bool, error) {
	pid, tid := optInt64(e.pid), optInt64(e.tid)
	line := lineID{pid.V, tid.V}
	if string(e.phase) == `"M"` {
		x.readName(e, line)
	}
	if string(e.phase) != `"X"` {
		return false, nil
	}
	x.events++
	start, end, ok := e.interval()
	if !ok || !pid.Valid || !tid.Valid {
		return false, errDamaged
	}
	t, err := x.processes.track(e.pid)
	if err != nil {
		return false, err
	}
	on, named := x.planes[pid.V]
	if !named {
		on = plane{host: pid.V > lastGPUPID, gpu: schemas.Opt[int32]{V: int32(pid.V - 1), Valid: pid.V > 0 && pid.V <= lastGPUPID}}
	}
	switch {
	case on.gpu.Valid && uint32(tid.V)-firstDerivedLine >= derivedLines:
		x.addGPUOp(e, t, line, schemas.GPUOp{Device: on.gpu.V, Stream: tid, StartNS: start, EndNS: end, TimedBy: "profiler"})
	case !on.host:
	case e.arg("correlation_id") != nil:
		if id := optInt64(e.arg("correlation_id")); id.Valid {
			x.calls = append(x.calls, xlaCall{start, end, id.V, x.callName(e), x.thread(line, t)})
			break
		}
		return false, errDamaged
	default:
		x.keepRange(e, x.thread(line, t), start, end)
	}
	return true, nil
}

var gpuPlane = regexp.MustCompile(`/device:GPU:(\d+)`)

// readName notes the name of a plane or a line.
func (x *xlaConverter) readName(e *event, line lineID) {
	if len(x.planes)+len(x.lineNames) >= maxNamedLines {
		return
	}
	switch name := e.arg("name").Text(); string(e.name) {
	case `"process_name"`:
		p := plane{host: strings.Contains(name, "/host:CPU")}
		if match := gpuPlane.FindStringSubmatch(name); match != nil {
			p.gpu = optInt32(loosejson.Value(match[1]))
		}
		x.planes[line.pid], x.hasTPU = p, x.hasTPU || strings.Contains(name, "/device:TPU")
	case `"thread_name"`:
		x.lineNames[line] = strings.Clone(name[:min(len(name), maxLabelBytes)])
	}
}
