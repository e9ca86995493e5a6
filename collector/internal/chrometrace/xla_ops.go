package chrometrace

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

// addGPUOp completes an op from its event.
func (x *xlaConverter) addGPUOp(e *event, t *track, line lineID, op schemas.GPUOp) {
	op.Name, x.metadata = x.name(e.name), x.metadata[:0]
	for _, arg := range e.args {
		switch string(arg.key) {
		case "correlation_id":
			op.Correlation = optInt64(arg.value)
		case "kernel_details":
			readKernelDetails(&op, arg.value)
		case "memcpy_details":
			readCopyDetails(&op, arg.value)
		case "Memset_details", "memset_details":
			op.Kind, op.Bytes = schemas.OpMemset, optInt64(detail(arg.value, "num_bytes:"))
			timeline.NameMemset(&op, memoryKinds[string(detail(arg.value, "kind:"))])
		case "cuda_graph_exec_id": // a whole graph, whose nodes were not traced
			op.Kind = cmp.Or(op.Kind, schemas.OpKernel)
		case "context_id", "scope_range_id", "unique_hlo_op_id", "group_id", // the profiler's own bookkeeping
			"theoretical_occupancy_pct", "occupancy_min_grid_size", "occupancy_suggested_block_size": // these follow from the columns
		default:
			if string(arg.value) != `"XlaModule:"` {
				x.addToMetadata(arg)
			}
		}
	}
	if op.Kind == "" {
		// Other lines than streams hold counters or the profiler's own work. The residency of memory is no work either.
		if name, named := x.lineNames[line]; (!named || strings.HasPrefix(name, "Stream")) && e.arg("memory_residency_details") == nil {
			x.unknownOnGPUs++
		}
		return
	}
	if _, known := x.operators[op.Correlation.V]; !known && op.Correlation.Valid {
		if name := operatorName(e); len(name.Bare()) > 0 {
			x.operators[op.Correlation.V] = x.name(name)
		}
	}
	op.Metadata = x.finishMetadata()
	x.buffered.add(timeline.NewBufferedOp(op), t)
}

// operatorName returns the name in the program of what launched an op, such as "jit(step)/Dense_0/dot_general". All ops
// of a CUDA graph have one launch, which is named after the compiled function.
func operatorName(e *event) loosejson.Value {
	keys := []string{"name", "hlo_module", "tf_op"}
	if e.arg("cuda_graph_id") != nil {
		keys = keys[1:]
	}
	for _, key := range keys {
		if name := e.arg(key); len(name.Bare()) > 0 {
			return name
		}
	}
	return nil
}

// detail returns a value from a text such as "regs:28 grid:4,1,1". The key includes its colon.
func detail(details loosejson.Value, key string) loosejson.Value {
	for field := range bytes.FieldsSeq(details.Bare()) {
		if len(field) >= len(key) && string(field[:len(key)]) == key {
			return field[len(key):]
		}
	}
	return nil
}

func readKernelDetails(op *schemas.GPUOp, details loosejson.Value) {
	sizes := func(key string) (x, y, z schemas.Opt[int32]) {
		first, rest, _ := bytes.Cut(detail(details, key), []byte(","))
		second, third, _ := bytes.Cut(rest, []byte(","))
		return optInt32(first), optInt32(second), optInt32(third)
	}
	op.Kind, op.Registers = schemas.OpKernel, optInt32(detail(details, "regs:"))
	op.GridX, op.GridY, op.GridZ = sizes("grid:")
	op.BlockX, op.BlockY, op.BlockZ = sizes("block:")
	op.SharedBytes = optInt32(detail(details, "static_shared:"))
	op.SharedBytes.V += optInt32(detail(details, "dynamic_shared:")).V
}

// These give CUPTI's numbers for XLA's names.
var (
	memoryKinds = map[string]int64{"pageable": 1, "pinned": 2, "device": 3, "array": 4, "managed": 5, "device_static": 6, "managed_static": 7}
	copyKinds   = map[string]int64{"MemcpyH2D": 1, "MemcpyD2H": 2, "MemcpyD2D": 8, "MemcpyP2P": 10}
)

func readCopyDetails(op *schemas.GPUOp, details loosejson.Value) {
	from, to := detail(details, "kind_src:"), detail(details, "kind_dst:")
	kind, named := copyKinds[op.Name]
	if !named { // a node of a CUDA graph has a number for a name
		side := map[string]string{"pageable": "H", "pinned": "H", "device": "D", "device_static": "D"}
		kind = copyKinds["Memcpy"+side[string(from)]+"2"+side[string(to)]]
	}
	op.Kind, op.Bytes = schemas.OpMemcpy, optInt64(detail(details, "size:"))
	timeline.NameCopy(op, kind, memoryKinds[string(from)], memoryKinds[string(to)])
}

var (
	apiFunction = regexp.MustCompile(`^((?:cu|cuda|hip)[A-Z]\w+)(?: \(CudaGraph:\d+\))?$`)
	copyCalls   = map[string]string{"MemcpyH2D": "cuMemcpyHtoD", "MemcpyD2H": "cuMemcpyDtoH", "MemcpyD2D": "cuMemcpyDtoD", "MemcpyP2P": "cuMemcpyPeer"}
)

// callName returns the function of the API that an event stands for. XLA names most calls after what they launched.
func (x *xlaConverter) callName(e *event) string {
	if details := e.arg("memcpy_details"); details != nil {
		name := cmp.Or(copyCalls[string(e.name.Bare())], "cuMemcpy")
		if string(detail(details, "async:")) != "0" {
			name += "Async"
		}
		return name
	}
	if e.arg("Memset_details") != nil || e.arg("memset_details") != nil {
		return "cuMemsetAsync"
	}
	return x.values.get(e.name, func(name loosejson.Value) string {
		if match := apiFunction.FindStringSubmatch(name.Text()); match != nil && len(name) < timeline.MaxFieldBytes {
			return match[1]
		}
		return "cuLaunchKernel"
	})
}

// addCalls adds the API calls. A launch whose ops name their operator also gets a host op for that operator.
func (x *xlaConverter) addCalls() {
	for _, call := range x.calls {
		op := schemas.HostOp{StartNS: call.startNS, EndNS: call.endNS}
		if operator, found := x.operators[call.correlation]; found {
			op.Kind, op.Name, op.ExternalID = schemas.HostOperator, operator, schemas.Some(call.correlation)
			x.addHostOp(op, call.thread)
		}
		op.Kind, op.Name, op.Correlation = schemas.HostAPI, call.name, schemas.Some(call.correlation)
		x.addHostOp(op, call.thread)
	}
}

func (x *xlaConverter) addHostOp(op schemas.HostOp, thread *xlaThread) {
	op.Thread = schemas.Some(thread.tid)
	x.processes.assign(&op, thread.track, 0)
	x.hostOps.Add(&op)
}
