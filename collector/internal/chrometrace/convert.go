package chrometrace

import (
	"errors"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/redact"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

var errDamaged = errors.New("damaged event")

// converter turns events into ops.
type converter struct {
	processes processes
	buffered  gpuOpBuffer
	hostOps   timeline.HostBuffer
	syncs     syncRecords
	unknown   unknownEvents

	names, values, objects internCache
	metadata               jsonObject
	hostOp                 schemas.HostOp
	// trimmed counts the texts that were over timeline.MaxFieldBytes.
	trimmed int
}

// convert turns an event into an op, and reports whether the event was one. Flow arrows, instants and counters are not
// ops. Nor are the records on GPU tracks that are not work, such as cuda_sync and gpu_user_annotation.
func (c *converter) convert(e *event) (bool, error) {
	if string(e.name) == `"[memory]"` && string(e.phase) == `"i"` {
		return false, c.convertMemoryEvent(e)
	}
	if string(e.phase) != `"X"` && string(e.phase) != `"B"` {
		return false, nil
	}
	t, err := c.processes.track(e.pid)
	if err != nil {
		return false, err
	}
	if string(e.phase) == `"B"` { // the profiler never writes an interval as two events
		c.unknown.add(e, t)
		return false, nil
	}
	// The capitalised categories were used until 2022.
	switch string(e.category.Bare()) {
	case "kernel", "Kernel":
		err = c.convertGPUOp(e, t, schemas.OpKernel)
	case "gpu_memcpy", "Memcpy":
		err = c.convertGPUOp(e, t, schemas.OpMemcpy)
	case "gpu_memset", "Memset":
		err = c.convertGPUOp(e, t, schemas.OpMemset)
	case "cuda_runtime", "cuda_driver", "Runtime":
		err = c.convertHostOp(e, t, schemas.HostAPI)
	case "cpu_op", "Operator":
		err = c.convertHostOp(e, t, schemas.HostOperator)
	case "user_annotation":
		err = c.convertHostOp(e, t, schemas.HostAnnotation)
	case "python_function":
		err = c.convertHostOp(e, t, schemas.HostPython)
	case "overhead":
		err = c.convertHostOp(e, t, schemas.HostOverhead)
	case "cuda_sync":
		c.syncs.add(e)
		return false, nil
	default:
		c.unknown.add(e, t)
		return false, nil
	}
	return err == nil, err
}

func (c *converter) convertGPUOp(e *event, t *track, kind schemas.OpKind) error {
	start, end, ok := e.interval()
	op := schemas.GPUOp{Kind: kind, Name: c.name(e.name), StartNS: start, EndNS: end, TimedBy: "profiler", Stream: trackNumber(e.tid)}
	device := schemas.Opt[int32]{V: int32(t.pid.V), Valid: t.pid.Valid && t.pid.V == int64(int32(t.pid.V))}
	c.metadata = c.metadata[:0]
	for _, arg := range e.args {
		switch string(arg.key) {
		case "device":
			device = optInt32(arg.value)
		case "stream":
			if stream := optInt64(arg.value); stream.Valid {
				op.Stream = stream
			}
		case "correlation":
			op.Correlation = optInt64(arg.value)
		case "External id", "external id":
			op.ExternalID = externalID(arg.value)
		case "grid":
			op.GridX, op.GridY, op.GridZ = dimensions(arg.value)
		case "block":
			op.BlockX, op.BlockY, op.BlockZ = dimensions(arg.value)
		case "registers per thread":
			op.Registers = optInt32(arg.value)
		case "shared memory":
			op.SharedBytes = optInt32(arg.value)
		case "bytes":
			op.Bytes = optInt64(arg.value)
		case "blocks per SM", "warps per SM", "memory bandwidth (GB/s)": // these can be computed from the columns
		default:
			c.addToMetadata(arg)
		}
	}
	if !ok || !device.Valid {
		return errDamaged
	}
	op.Device, op.Metadata = device.V, c.finishMetadata()
	if kind == schemas.OpMemcpy {
		op.Direction, op.HostMemory = describeCopy(op.Name)
	}
	c.buffered.add(timeline.NewBufferedOp(op), t)
	return nil
}

func (c *converter) convertHostOp(e *event, t *track, kind schemas.HostKind) error {
	start, end, ok := e.interval()
	if !ok {
		return errDamaged
	}
	op := &c.hostOp
	*op = schemas.HostOp{Kind: kind, Name: c.name(e.name), Thread: trackNumber(e.tid), StartNS: start, EndNS: end}
	c.metadata = c.metadata[:0]
	for _, arg := range e.args {
		switch string(arg.key) {
		case "correlation":
			op.Correlation = optInt64(arg.value)
		case "External id", "external id":
			op.ExternalID = externalID(arg.value)
		case "Input Dims", "Input dims":
			op.InputDims = c.value(arg.value)
		case "Input Strides":
			op.InputStrides = c.value(arg.value)
		case "Input type":
			op.InputTypes = c.value(arg.value)
		case "Ev Idx", "Profiler Event Index", "Record function id", "Python id", "Python parent id",
			"Trace name", "Trace iteration", "cbid", "cid", "external ts": // the profiler's own bookkeeping
		default:
			c.addToMetadata(arg)
		}
	}
	op.Metadata = c.finishMetadata()
	c.processes.assign(op, t, len(c.buffered.ops))
	c.hostOps.Add(op)
	return nil
}

// finish passes all ops and memory events to the sink, and completes the header.
func (c *converter) finish(header *timeline.Header, sink timeline.Sink) error {
	owners := c.buffered.owners(&c.processes)
	renumbered := c.buffered.renumberMergedGPUs(owners, header)
	slices.SortFunc(c.syncs, compareSyncRecords)
	err := c.hostOps.Finish(timeline.Sink{
		HostOp: func(op *schemas.HostOp) error {
			c.syncs.describe(op, header.MergedGPUs != nil)
			return sink.HostOp(op)
		},
		MemoryEvent: func(e *schemas.MemoryEvent) error {
			if number, found := renumbered[processDevice{e.PID, e.Device}]; found {
				e.Device = number
			}
			return sink.MemoryEvent(e)
		},
	})
	if err != nil {
		return err
	}
	return c.buffered.finish(&c.processes, owners, header, sink.GPUOp)
}

// externalID treats 0 as missing, because the profiler writes 0 if there is no operator.
func externalID(value loosejson.Value) schemas.Opt[int64] {
	id := optInt64(value)
	id.Valid = id.V != 0
	return id
}

func dimensions(value loosejson.Value) (x, y, z schemas.Opt[int32]) {
	c := loosejson.Over(value)
	c.Expect('[')
	for _, size := range []*schemas.Opt[int32]{&x, &y, &z} {
		if c.More(']') {
			*size = optInt32(c.Value())
		}
	}
	return x, y, z
}

// describeCopy parses a name such as "Memcpy HtoD (Pageable -> Device)". The trace records the direction and the kind
// of host memory nowhere else.
func describeCopy(name string) (direction, hostMemory string) {
	if at := strings.Index(name, "to"); at > 0 && at+3 <= len(name) && strings.Trim(name[at-1:at]+name[at+2:at+3], "HDAP") == "" {
		direction = name[at-1 : at+3]
	}
	switch {
	case strings.Contains(name, "Pageable"):
		hostMemory = "pageable"
	case strings.Contains(name, "Pinned"):
		hostMemory = "pinned"
	}
	return direction, hostMemory
}

func (c *converter) addToMetadata(arg member) {
	if len(c.metadata)+len(arg.key)+len(arg.value) > timeline.MaxFieldBytes {
		c.trimmed++
	} else if len(arg.value) > 0 && string(arg.value) != `""` && string(arg.value) != "[]" {
		c.metadata.add(arg.key, arg.value)
	}
}

// finishMetadata returns the current op's metadata as valid JSON, with secrets redacted.
func (c *converter) finishMetadata() schemas.JSON {
	if len(c.metadata) == 0 {
		return ""
	}
	return schemas.JSON(c.objects.get(c.metadata.close(), func(text loosejson.Value) string {
		if schemas.JSON(text).Valid() {
			return string(redact.JSON(schemas.JSON(text)))
		}
		var repaired jsonObject
		for key, value := range text.Members() {
			repaired.addStrict([]byte(key), value)
		}
		return string(redact.JSON(schemas.JSON(repaired.close())))
	}))
}

func (c *converter) value(value loosejson.Value) schemas.JSON {
	if len(value) > timeline.MaxFieldBytes {
		c.trimmed++
		return ""
	}
	if len(value) == 0 {
		return ""
	}
	return schemas.JSON(c.values.get(value, func(text loosejson.Value) string {
		return string(redact.JSON(schemas.JSON(text.AppendStrict(nil))))
	}))
}

func (c *converter) name(text loosejson.Value) string {
	if len(text) > timeline.MaxFieldBytes {
		c.trimmed++
		return storedName(text[:timeline.MaxFieldBytes])
	}
	if name := c.names.get(text, storedName); name != "" {
		return name
	}
	return "(unnamed)"
}

func storedName(name loosejson.Value) string { return redact.Text(name.Text()) }

// internCache caches the results of converting texts, because a trace repeats the same few texts very often.
type internCache struct {
	known map[string]string
	bytes int
}

// maxInternedBytes is the size at which a cache is cleared, so that memory does not grow with the trace.
const maxInternedBytes = 8 << 20

func (in *internCache) get(text loosejson.Value, convert func(loosejson.Value) string) string {
	if result, ok := in.known[string(text)]; ok {
		return result
	}
	if in.bytes += len(text) + 64; in.known == nil || in.bytes > maxInternedBytes {
		in.known, in.bytes = map[string]string{}, 0
	}
	result := convert(text)
	in.known[string(text)] = result
	return result
}
