package chrometrace

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

const xlaNames = `{"displayTimeUnit":"ns","metadata":{"highres-ticks":true},"traceEvents":[
{"ph":"M","pid":1,"name":"process_name","args":{"name":"/device:GPU:0"}},
{"ph":"M","pid":1,"tid":14,"name":"thread_name","args":{"name":"Stream #14(Compute,Memset)"}},
{"ph":"M","pid":1,"tid":3735928564,"name":"thread_name","args":{"name":"XLA Ops"}},
{"ph":"M","pid":4,"name":"process_name","args":{"name":"/device:GPU:3"}},
{"ph":"M","pid":701,"name":"process_name","args":{"name":"/host:CPU"}},
{"ph":"M","pid":701,"tid":8,"name":"thread_name","args":{"name":"pjrt_async_work_runner/12"}},
`

// xlaEvent writes an event. args alternate between keys and values.
func xlaEvent(pid, tid, start, end int, name string, args ...string) string {
	var members []string
	for i := 0; i < len(args); i += 2 {
		members = append(members, fmt.Sprintf("%q:%q", args[i], args[i+1]))
	}
	return fmt.Sprintf(`{"ph":"X","pid":%d,"tid":%d,"ts":%d,"dur":%d,"name":%q,"args":{%s}},`+"\n", pid, tid, start, end-start, name, strings.Join(members, ","))
}

func xlaFile(events ...string) string { return xlaNames + strings.Join(events, "") + "{}]}" }

const launchSizes = "regs:28 static_shared:32 dynamic_shared:1024 grid:66,2,1 block:128,1,1 occ_pct:100"

var (
	xlaKernel = xlaEvent(1, 14, 20, 30, "loop_add_fusion", "correlation_id", "1", "context_id", "$$1", "kernel_details", launchSizes,
		"hlo_module", "jit_step", "name", "jit(step)/add", "source", "/src/train.py:12", "tf_op", "XlaModule:")
	xlaWork = xlaFile(
		xlaEvent(701, 7, 10, 15, "loop_add_fusion", "correlation_id", "1"),
		xlaEvent(701, 7, 16, 19, "cuGraphLaunch (CudaGraph:12)", "correlation_id", "2"),
		xlaEvent(701, 8, 40, 42, "MemcpyH2D", "correlation_id", "3", "memcpy_details", "kind_src:unknown kind_dst:unknown size:64 dest:0 async:1"),
		xlaEvent(701, 7, 50, 60, "cuStreamSynchronize", "correlation_id", "4"),
		xlaKernel,
		xlaEvent(1, 3735928564, 20, 30, "loop_add_fusion", "kernel_details", launchSizes),
		xlaEvent(4, 3735928559, 20, 60, "train 7"),
		xlaEvent(4, 14, 31, 32, "Memset 3", "correlation_id", "2", "cuda_graph_id", "12", "hlo_module", "jit_step", "name", "one node", "Memset_details", "kind:device num_bytes:4 async:1"),
		xlaEvent(4, 14, 33, 34, "Memcpy 4", "correlation_id", "2", "memcpy_details", "kind_src:device kind_dst:device size:8 dest:0 async:1"),
		xlaEvent(4, 15, 43, 45, "MemcpyH2D", "correlation_id", "3", "memcpy_details", "kind_src:pageable kind_dst:device size:64 dest:0 async:1"),
		xlaEvent(4, 15, 46, 47, "something new"),
	)
	xlaRanges = xlaFile(
		xlaEvent(701, 7, 1, 100, "train", "step_num", "7"),
		xlaEvent(701, 7, 2, 99, "$train.py:5 step"),
		xlaEvent(701, 7, 3, 9, "load"),
		xlaEvent(701, 7, 4, 8, "$time sleep"),
		xlaEvent(701, 7, 10, 40, "PjitFunction(step)"),
		xlaEvent(701, 7, 11, 12, "ParseArguments"),
		xlaEvent(701, 7, 13, 20, "$core.py:660 bind"),
		xlaEvent(701, 7, 14, 19, "$train.py:2 loss"),
		xlaEvent(701, 7, 21, 30, "backend_compile_and_load"),
		xlaEvent(701, 7, 50, 60, "np.asarray(jax.Array)"),
		xlaEvent(701, 7, 51, 52, "CommonPjRtBuffer::Await"),
		xlaEvent(701, 7, 58, 59, "CommonPjRtBuffer::Await"),
		xlaEvent(701, 7, 62, 63, "$api.py:9 serve"),
		xlaEvent(701, 7, 70, 71, "CommonPjRtBuffer::Await"),
		xlaEvent(701, 7, 88, 89, "CommonPjRtBuffer::Await"),
		xlaEvent(701, 7, 101, 110, "eval", "step_num", "0"),
		xlaEvent(701, 7, 111, 120, "train 8", "step_num", "8"),
		xlaEvent(701, 7, 121, 130, "$api.py:2479 block_until_ready"),
		xlaEvent(701, 8, 5, 6, "D2H Copy From Staging Buffer"),
		xlaKernel,
	)
)

func readXLA(file io.Reader) (r result, limit int, err error) {
	trace, err := ReadXLA(file, timeline.Sink{
		GPUOp:  func(op *schemas.GPUOp) error { r.gpu = append(r.gpu, *op); return nil },
		HostOp: func(op *schemas.HostOp) error { r.host = append(r.host, *op); return nil },
	})
	r.Trace = trace.Trace
	return r, trace.EventLimit, err
}

func describeHostOps(ops []schemas.HostOp) (lines []string) {
	for _, op := range ops {
		if !strings.HasSuffix(op.Name, "::Await") {
			lines = append(lines, fmt.Sprintf("%d-%d %s %s", op.StartNS/1000, op.EndNS/1000, op.Kind, op.Name))
		}
	}
	return lines
}

func TestXLAOpsHaveTheirLaunchesAndOperators(t *testing.T) {
	got, _, err := readXLA(strings.NewReader(xlaWork))
	if err != nil {
		t.Fatal(err)
	}
	i32, i64 := schemas.Some[int32], schemas.Some[int64]
	want := []schemas.GPUOp{{
		Stream: i64(14), Kind: "kernel", Name: "loop_add_fusion", StartNS: 20_000, EndNS: 30_000, TimedBy: "profiler",
		LaunchStartNS: i64(10_000), LaunchEndNS: i64(15_000), Correlation: i64(1), ExternalID: i64(1),
		GridX: i32(66), GridY: i32(2), GridZ: i32(1), BlockX: i32(128), BlockY: i32(1), BlockZ: i32(1), Registers: i32(28), SharedBytes: i32(1056),
		Metadata: `{"hlo_module":"jit_step","name":"jit(step)/add","source":"/src/train.py:12"}`,
	}, {
		Device: 3, Stream: i64(14), Kind: "memset", Name: "Memset (Device)", StartNS: 31_000, EndNS: 32_000, TimedBy: "profiler", Bytes: i64(4),
		LaunchStartNS: i64(16_000), LaunchEndNS: i64(19_000), Correlation: i64(2), ExternalID: i64(2),
		Metadata: `{"cuda_graph_id":"12","hlo_module":"jit_step","name":"one node"}`,
	}, {
		Device: 3, Stream: i64(14), Kind: "memcpy", Name: "Memcpy DtoD (Device -> Device)", StartNS: 33_000, EndNS: 34_000, TimedBy: "profiler",
		Bytes: i64(8), Direction: "DtoD", LaunchStartNS: i64(16_000), LaunchEndNS: i64(19_000), Correlation: i64(2), ExternalID: i64(2),
	}, {
		Device: 3, Stream: i64(15), Kind: "memcpy", Name: "Memcpy HtoD (Pageable -> Device)", StartNS: 43_000, EndNS: 45_000, TimedBy: "profiler",
		Bytes: i64(64), Direction: "HtoD", HostMemory: "pageable", LaunchStartNS: i64(40_000), LaunchEndNS: i64(42_000), Correlation: i64(3),
	}}
	if diff := cmp.Diff(want, got.gpu); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{
		"10-15 operator jit(step)/add", "10-15 api cuLaunchKernel", "16-19 operator jit_step", "16-19 api cuGraphLaunch",
		"40-42 api cuMemcpyHtoDAsync", "50-60 api cuStreamSynchronize",
	}, describeHostOps(got.host)); diff != "" {
		t.Error(diff)
	}
	if got.MergedGPUs != nil || got.UnknownKinds["events without details"] != 1 {
		t.Errorf("merged GPUs %v, unknown events %v", got.MergedGPUs, got.UnknownKinds)
	}
}

func TestXLARangesAreToldApart(t *testing.T) {
	got, _, err := readXLA(strings.NewReader(xlaRanges))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{
		"1-100 annotation step 7", "2-99 python train.py(5): step", "3-9 annotation load", "4-8 python <built-in function sleep>",
		"10-40 annotation PjitFunction(step)", "11-12 operator ParseArguments", "13-20 python jax/core.py(660): bind", "14-19 python train.py(2): loss",
		"21-30 annotation backend_compile_and_load", "62-63 python api.py(9): serve", "101-110 annotation eval", "111-120 annotation step 8",
		"121-130 python jax/api.py(2479): block_until_ready",
		"50-60 api np.asarray(jax.Array)", "70-89 api jax.block_until_ready", "121-130 api jax.block_until_ready",
		"5-6 operator D2H Copy From Staging Buffer",
	}, describeHostOps(got.host)); diff != "" {
		t.Error(diff)
	}
}

func TestXLATraceSurvivesDamage(t *testing.T) {
	damaged, _, err := readXLA(strings.NewReader(strings.Replace(xlaWork, `"Memset 3"`, `"Mem"set 3"`, 1)))
	if err != nil || damaged.Damaged != 1 || len(damaged.gpu) != 3 {
		t.Errorf("%d ops and %d damaged, error %v", len(damaged.gpu), damaged.Damaged, err)
	}
	renamed, _, err := readXLA(strings.NewReader(strings.Replace(xlaWork, "Stream #14", "", 1)))
	if err != nil || len(renamed.gpu) != 4 {
		t.Errorf("%d ops if a stream has lost its name, error %v", len(renamed.gpu), err)
	}
	firstOpEnd := strings.Index(xlaWork, xlaKernel) + len(xlaKernel) - len(",\n")
	for length := range len(xlaWork) {
		cut, _, err := readXLA(strings.NewReader(xlaWork[:length]))
		if !cut.CutOff || length > firstOpEnd && (err != nil || len(cut.gpu) == 0) || length < firstOpEnd && !errors.Is(err, ErrNoGPUOps) {
			t.Fatalf("cut at %d: %d ops, cut off %v, error %v", length, len(cut.gpu), cut.CutOff, err)
		}
	}
}

func TestXLATraceAtTheExportersLimitIsFlagged(t *testing.T) {
	const derived = `{"ph":"X","pid":1,"tid":3735928564,"ts":1,"dur":1},`
	for events, want := range map[int]int{999_999: 0, 1_000_000: 1_000_000} {
		if _, limit, err := readXLA(strings.NewReader(xlaFile(xlaKernel, strings.Repeat(derived, events-1)))); err != nil || limit != want {
			t.Errorf("%d events: the limit is %d, error %v", events, limit, err)
		}
	}
}

func FuzzReadXLA(f *testing.F) {
	f.Add(xlaWork)
	f.Add(xlaRanges)
	f.Add(xlaFile(xlaEvent(701, 7, 1, 2, "k", "correlation_id", "1"), xlaEvent(702, 7, 1, 3, "k", "correlation_id", "1"), xlaKernel))
	f.Fuzz(func(t *testing.T, text string) {
		r, _, err := readXLA(strings.NewReader(text))
		if err != nil {
			return
		}
		if _, err = schemas.Encode(uuid.Nil, 1, r.gpu); err == nil && len(r.host) > 0 {
			_, err = schemas.Encode(uuid.Nil, 1, r.host)
		}
		for _, op := range r.host {
			if op.EndNS < op.StartNS || op.Name == "" {
				t.Errorf("the host op %+v", op)
			}
		}
		if err != nil {
			t.Error(err)
		}
	})
}
