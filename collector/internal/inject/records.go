package inject

import (
	"strings"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/ianlancetaylor/demangle"
)

// The kinds of record, as in records.h.
const (
	kindMemcpy   = 1
	kindMemset   = 2
	kindDriver   = 4
	kindRuntime  = 5
	kindDevice   = 8
	kindKernel   = 10
	kindOverhead = 17
	kindPeerCopy = 22
)

// These structs mirror the leading fields of CUPTI's activity records. A field's tag gives CUPTI's name for it, so that
// a test can check the layout against CUPTI's headers.
type (
	kernelRecord struct {
		_              [6]byte
		Registers      uint16 `c:"registersPerThread"`
		_              [8]byte
		Start          int64 `c:"start"`
		End            int64 `c:"end"`
		_              int64
		Device         uint32 `c:"deviceId"`
		_              uint32
		Stream         uint32 `c:"streamId"`
		GridX          int32  `c:"gridX"`
		GridY, GridZ   int32
		BlockX         int32 `c:"blockX"`
		BlockY, BlockZ int32
		StaticShared   int32 `c:"staticSharedMemory"`
		DynamicShared  int32 `c:"dynamicSharedMemory"`
		_              [2]uint32
		Correlation    uint32 `c:"correlationId"`
	}
	// transfer holds the fields that copies and memsets have in common.
	transfer struct {
		_           uint32
		Kinds       [4]uint8 // for a copy: its direction, and the memory kinds of source and target
		Bytes       int64    `c:"bytes"`
		Start       int64    `c:"start"`
		End         int64    `c:"end"`
		Device      uint32   `c:"deviceId"`
		_           uint32
		Stream      uint32 `c:"streamId"`
		Correlation uint32 `c:"correlationId"`
	}
	memsetRecord struct {
		transfer
		_      uint16
		Memory uint16 `c:"memoryKind"`
	}
	// peerCopyRecord has its correlation id at a later offset than other copies do.
	peerCopyRecord struct {
		_           [60]byte
		Correlation uint32 `c:"correlationId"`
	}
	callRecord struct {
		_           int64
		Start       int64 `c:"start"`
		End         int64 `c:"end"`
		_           uint32
		Thread      uint32 `c:"threadId"`
		Correlation uint32 `c:"correlationId"`
	}
	overheadRecord struct {
		_      uint32
		Kind   uint32 `c:"overheadKind"`
		_      [2]uint32
		Thread uint32 `c:"objectId.pt.threadId"`
		Start  int64  `c:"start"`
		End    int64  `c:"end"`
	}
	deviceRecord struct {
		_               int64
		KBPerS          int64 `c:"globalMemoryBandwidth"`
		MemoryBytes     int64 `c:"globalMemorySize"`
		_               uint32
		L2Bytes         uint32 `c:"l2CacheSize"`
		WarpSize        int32  `c:"numThreadsPerWarp"`
		ClockKHz        int32  `c:"coreClockRate"`
		_               uint32
		SMs             int32 `c:"numMultiprocessors"`
		_               uint32
		WarpsPerSM      int32 `c:"maxWarpsPerMultiprocessor"`
		BlocksPerSM     int32 `c:"maxBlocksPerMultiprocessor"`
		SharedPerSM     int32 `c:"maxSharedMemoryPerMultiprocessor"`
		RegistersPerSM  int32 `c:"maxRegistersPerMultiprocessor"`
		_               [2]uint32
		ThreadsPerBlock int32 `c:"maxThreadsPerBlock"`
		_               [6]uint32
		Major           int32  `c:"computeCapabilityMajor"`
		Minor           int32  `c:"computeCapabilityMinor"`
		ID              uint32 `c:"id"`
		_               uint32
		UUID            uuid.UUID `c:"uuid"`
		_               uint64
		_               uint8
		MIG             uint8 `c:"isMigEnabled"`
		_               [6]uint8
		Instance        int32 `c:"gpuInstanceId"`
		_               uint32
		MIGUUID         uuid.UUID `c:"migUuid"`
	}
)

// overheads names the kinds of CUPTI's own work that delay the program's threads. The other kinds are either the
// program's own costs, such as loading a kernel, or run on the tracer's thread.
var overheads = map[uint32]string{2 << 16: "Instrumentation", 3 << 16: "Resource", 7 << 16: "Activity Buffer Request"}

var some32 = schemas.Some[int32]

func (r *reader) record(body []byte, name *name) error {
	switch kind := uint32(decodeStruct[[1]int64](body)[0]); kind {
	case kindKernel:
		k := decodeStruct[kernelRecord](body)
		r.gpuOp = schemas.GPUOp{
			Kind: schemas.OpKernel, Name: name.kernel(), Registers: some32(int32(k.Registers)), SharedBytes: some32(k.StaticShared + k.DynamicShared),
			GridX: some32(k.GridX), GridY: some32(k.GridY), GridZ: some32(k.GridZ), BlockX: some32(k.BlockX), BlockY: some32(k.BlockY), BlockZ: some32(k.BlockZ),
		}
		return r.emitGPUOp(transfer{Start: k.Start, End: k.End, Device: k.Device, Stream: k.Stream, Correlation: k.Correlation})
	case kindMemcpy, kindPeerCopy:
		c := decodeStruct[transfer](body)
		if kind == kindPeerCopy {
			c.Correlation = decodeStruct[peerCopyRecord](body).Correlation
		}
		r.gpuOp = schemas.GPUOp{Kind: schemas.OpMemcpy, Bytes: schemas.Some(c.Bytes)}
		timeline.NameCopy(&r.gpuOp, int64(c.Kinds[0]), int64(c.Kinds[1]), int64(c.Kinds[2]))
		return r.emitGPUOp(c)
	case kindMemset:
		m := decodeStruct[memsetRecord](body)
		r.gpuOp = schemas.GPUOp{Kind: schemas.OpMemset, Bytes: schemas.Some(m.Bytes)}
		timeline.NameMemset(&r.gpuOp, int64(m.Memory))
		return r.emitGPUOp(m.transfer)
	case kindRuntime, kindDriver:
		c := decodeStruct[callRecord](body)
		return r.addCall(call{startNS: r.clock.unix(c.Start), endNS: r.clock.unix(c.End), thread: c.Thread, correlation: c.Correlation}, name.apiCall())
	case kindOverhead:
		o := decodeStruct[overheadRecord](body)
		if o.Start, o.End = r.clock.unix(o.Start), r.clock.unix(o.End); overheads[o.Kind] != "" && validTimes(o.Start, o.End) {
			return r.emitHostOp(schemas.HostOp{Kind: schemas.HostOverhead, Name: overheads[o.Kind], Thread: schemas.Some(int64(o.Thread)), StartNS: o.Start, EndNS: o.End})
		}
	case kindDevice:
		d := decodeStruct[deviceRecord](body)
		r.devices[d.ID] = d.describe(name.text)
	}
	return nil
}

// correlation makes one of CUPTI's correlation ids unique in the process, as they start again after each release. Zero
// stands for none.
func (r *reader) correlation(id uint32) schemas.Opt[int64] {
	if id == 0 {
		return schemas.Opt[int64]{}
	}
	return schemas.Some(r.releases<<32 | int64(id))
}

// validTimes is false for work that had not finished when the tracing stopped.
func validTimes(start, end int64) bool { return start > 0 && end >= start && end <= timeline.MaxTimeNS }

// emitGPUOp fills in the rest of r.gpuOp from t, and passes the op on to be matched with its launch call.
func (r *reader) emitGPUOp(t transfer) error {
	if t.Start, t.End = r.clock.unix(t.Start), r.clock.unix(t.End); !validTimes(t.Start, t.End) {
		r.Dropped(1)
		return nil
	}
	if _, done := r.uuids[t.Device]; !done {
		device := r.devices[t.Device]
		device.Device, r.uuids[t.Device] = int32(t.Device), device.UUID
		if err := r.Device(device); err != nil {
			return err
		}
	}
	op := &r.gpuOp
	op.Device, op.UUID, op.Stream, op.TimedBy = int32(t.Device), r.uuids[t.Device], schemas.Some(int64(t.Stream)), "profiler"
	op.StartNS, op.EndNS, op.Correlation = t.Start, t.End, r.correlation(t.Correlation)
	return r.launches.Op(op)
}

func (d deviceRecord) describe(name string) schemas.Device {
	// Format UUIDs as NVML does, since ops are joined to samples by UUID.
	device := schemas.Device{
		Name: name, UUID: "GPU-" + d.UUID.String(), ComputeMajor: some32(d.Major), ComputeMinor: some32(d.Minor),
		MemoryBytes: schemas.Some(d.MemoryBytes), MemoryBytesPerS: schemas.Some(1000 * d.KBPerS), L2Bytes: schemas.Some(int64(d.L2Bytes)),
		MaxSMClockMHz: some32(d.ClockKHz / 1000), SMs: some32(d.SMs), WarpSize: some32(d.WarpSize), ThreadsPerBlock: some32(d.ThreadsPerBlock),
		ThreadsPerSM: some32(d.WarpsPerSM * d.WarpSize), BlocksPerSM: some32(d.BlocksPerSM), RegistersPerSM: some32(d.RegistersPerSM), SharedBytesPerSM: some32(d.SharedPerSM),
	}
	if d.MIG != 0 {
		device.ParentUUID, device.UUID, device.MIGInstance = device.UUID, "MIG-"+d.MIGUUID.String(), some32(d.Instance)
	}
	return device
}

// names mirrors the C library's table of names. The library sends a name once, and later frames refer to its slot.
type names map[uint16]*name

// name is a slot's text. demangled caches the result of kernel.
type name struct{ text, demangled string }

func (n names) get(slot uint16) *name {
	if n[slot] == nil {
		n[slot] = &name{}
	}
	return n[slot]
}

// kernel returns the demangled name, as the PyTorch profiler and Nsight show it.
func (n *name) kernel() string {
	if n.demangled == "" {
		if n.demangled = demangle.Filter(n.text, demangle.MaxLength(16)); n.demangled == "" {
			n.demangled = "(unnamed)"
		}
	}
	return n.demangled
}

// apiCall returns the name without its version suffix, as in cudaMemcpyAsync_v3020.
func (n *name) apiCall() string {
	plain, _, _ := strings.Cut(n.text, "_")
	if plain == "" {
		return "(unnamed)"
	}
	return plain
}
