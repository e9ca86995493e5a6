package chrometrace

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/schemas"
)

const sample = `{"schemaVersion": 1, "traceEvents": [
  {
    "ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 5, "tid": 6, "ts": 1790000000000000.001, "dur": 10,
    "args": {"External id": 3, "Ev Idx": 0, "Input Dims": [[2, 3]], "Input type": ["float"], "Sequence number": 4}
  },
  {
    "ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 1790000000000020.125, "dur": 1.5,
    "args": {"External id": 3, "device": 1, "context": 1, "stream": 7, "correlation": 9, "registers per thread": 32,
      "shared memory": 64, "warps per SM": 0.5, "grid": [4, 2, 1], "block": [128, 1, 1]}
  },
  {"ph": "f", "id": 9, "pid": 0, "tid": 7, "ts": 1790000000000020.125, "cat": "ac2g", "name": "ac2g"},
  {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 5, "tid": 6, "ts": 1790000000000002, "dur": 3, "args": {"correlation": 9}},
  {"ph": "X", "cat": "cuda_sync", "name": "Stream Sync", "pid": 0, "tid": 7, "ts": 1790000000000030, "dur": 5, "args": {"device": 1}},
  {"ph": "X", "cat": "Memcpy", "name": "Memcpy HtoD (Pageable -> Device)", "pid": 1, "tid": "stream 8", "ts": 1.79e15, "dur": 2, "args": {"bytes": 4096}}
  ],
  "baseTimeNanoseconds": 1000, "host_name": "node", "distributedInfo": {"backend": "nccl", "rank": 8},
  "deviceProperties": [{"id": 1, "name": "H100", "numSms": 132}]
}`

type result struct {
	Trace
	gpu    []schemas.GPUOp
	host   []schemas.HostOp
	memory []schemas.MemoryEvent
}

func read(text string) (r result, err error) {
	r.Trace, err = ReadPyTorch(strings.NewReader(text), timeline.Sink{
		GPUOp:       func(op *schemas.GPUOp) error { r.gpu = append(r.gpu, *op); return nil },
		HostOp:      func(op *schemas.HostOp) error { r.host = append(r.host, *op); return nil },
		MemoryEvent: func(e *schemas.MemoryEvent) error { r.memory = append(r.memory, *e); return nil },
	})
	return r, err
}

func TestReadsOpsToTheNanosecond(t *testing.T) {
	const t0 = 1790000000000000000
	i32, i64 := schemas.Some[int32], schemas.Some[int64]
	want := result{
		Trace{Header: timeline.Header{TimeBaseNS: 1000, Host: "node", Rank: i32(8), Metadata: `{"schemaVersion":1,"backend":"nccl"}`, Devices: []schemas.Device{{Device: 1, Name: "H100", SMs: i32(132)}}}},
		[]schemas.GPUOp{{
			Device: 1, Stream: i64(7), Kind: "kernel", Name: "gemm", StartNS: t0 + 20125, EndNS: t0 + 21625, TimedBy: "profiler",
			LaunchStartNS: i64(t0 + 2000), LaunchEndNS: i64(t0 + 5000), Correlation: i64(9), ExternalID: i64(3), Metadata: `{"context":1}`,
			GridX: i32(4), GridY: i32(2), GridZ: i32(1), BlockX: i32(128), BlockY: i32(1), BlockZ: i32(1), Registers: i32(32), SharedBytes: i32(64),
		}, {
			Device: 1, Stream: i64(8), Kind: "memcpy", Name: "Memcpy HtoD (Pageable -> Device)", StartNS: t0, EndNS: t0 + 2000, TimedBy: "profiler",
			Bytes: i64(4096), Direction: "HtoD", HostMemory: "pageable",
		}},
		[]schemas.HostOp{
			{
				Kind: "operator", Name: "aten::mm", PID: i64(5), Thread: i64(6), StartNS: t0 + 1, EndNS: t0 + 10001, ExternalID: i64(3),
				InputDims: "[[2, 3]]", InputTypes: `["float"]`, Metadata: `{"Sequence number":4}`, OpID: i64(1),
			},
			{Kind: "api", Name: "cudaLaunchKernel", PID: i64(5), Thread: i64(6), StartNS: t0 + 2000, EndNS: t0 + 5000, Correlation: i64(9), OpID: i64(2), ParentID: i64(1)},
		},
		nil,
	}
	// The padding moves the end of the reader's window through every part of the trace.
	for padding := 1<<20 - len(sample); padding <= 1<<20; padding += 13 {
		got, err := read(strings.Repeat(" ", padding) + sample)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(result{})); err != nil || diff != "" {
			t.Fatal(padding, err, diff)
		}
	}
}

func TestDamageDropsOnlyTheDamagedEvent(t *testing.T) {
	for name, c := range map[string]struct{ old, with, want string }{
		"invalid bytes":      {"aten::mm", "a\xff\x01b", "2 2 0 0 a\uFFFD\x01b"},
		"windows path":       {"aten::mm", `C:\Users\x.py`, `2 2 0 0 C:\Users\x.py`},
		"escapes":            {"aten::mm", `a\"b\\`, `2 2 0 0 a"b\`},
		"empty value":        {`"Ev Idx": 0`, `"Ev Idx": `, "2 2 0 0 aten::mm"},
		"empty name":         {"aten::mm", "", "2 2 0 0 (unnamed)"},
		"bad metadata":       {`number": 4`, `number": nan`, "2 2 0 0 aten::mm"},
		"unescaped quotes":   {"aten::mm", `f "x" y`, "2 1 1 2 cudaLaunchKernel"},
		"quote in a list":    {`["float"]`, `["fl"oat"]`, "2 1 1 2 cudaLaunchKernel"},
		"in the last event":  {"Memcpy HtoD", `Memcpy "`, "1 2 1 14 aten::mm"},
		"before a long list": {`"gemm", "pid": 0,`, "\"a \"b\", \"grid\": [\n1\n],\n\"pid\": 0,", "1 2 1 6 aten::mm"},
		"lone surrogate":     {`number": 4`, `number": ["\udcff"]`, "2 2 0 0 aten::mm"},
		"in the header":      {`"schemaVersion": 1`, `"note": "a "b" c"`, "2 2 1 1 aten::mm"},
		"kernel at time 0":   {`1790000000000020.125, "dur": 1.5`, `0, "dur": 0`, "1 2 1 6 aten::mm"},
		"negative duration":  {`"dur": 1.5`, `"dur": -1`, "1 2 1 6 aten::mm"},
		"time beyond 64 bit": {`"dur": 1.5`, `"dur": 99999999999999999999`, "1 2 1 6 aten::mm"},
	} {
		r, err := read(strings.Replace(sample, c.old, c.with, 1))
		if err != nil || r.TimeBaseNS != 1000 || r.CutOff {
			t.Fatalf("%s: %+v, error %v", name, r.Trace, err)
		}
		if _, err := schemas.Encode(uuid.Nil, 1, r.host); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if got := fmt.Sprint(len(r.gpu), len(r.host), r.Damaged, r.FirstDamagedLine, " "+r.host[0].Name); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOversizedTextsAreTrimmed(t *testing.T) {
	long := strings.Repeat("a", timeline.MaxFieldBytes+1)
	r, err := read(strings.NewReplacer("aten::mm", long, "float", long, `number": 4`, `number": "`+long+`"`).Replace(sample))
	if op := r.host[0]; err != nil || r.Trimmed != 3 || len(op.Name) > timeline.MaxFieldBytes || op.InputTypes != "" || op.Metadata != "" || op.InputDims == "" {
		t.Errorf("trimmed %d, error %v", r.Trimmed, err)
	}
}

func TestCutOffFileGivesItsCompleteEvents(t *testing.T) {
	for end := strings.Index(sample, `{"ph": "f"`); end < len(sample); end++ {
		if r, err := read(sample[:end]); err != nil || !r.CutOff || r.Damaged > 0 || len(r.gpu) == 0 {
			t.Fatalf("cut at %d: %+v, error %v", end, r, err)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, text := range []string{"", `{"a": 1}`, "[1, 2]", "\x89PNG", `{"traceEvents": []}`, "a,b\n1,2\n"} {
		if _, err := read(text); !errors.Is(err, ErrNotTrace) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	for want, text := range map[string]string{
		"line 2: values nest deeper":  "{\"traceEvents\": [\n" + strings.Repeat("[", 100),
		"line 18: there is more data": sample + sample,
		"longer than the limit":       `[{"name": "` + strings.Repeat("a", 17<<20),
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzRead checks that whatever is read can be published.
func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Add(syncTrace)
	f.Add(memoryTrace)
	f.Add(merge{hostPID: `%[2]d`, gpuPID: `%[3]d`, order: "kl", sameDevice: true, byTime: true}.trace())
	f.Add(merge{hostPID: `%[2]d`, gpuPID: `%[3]d`, order: "lk", samePID: true}.trace())
	f.Fuzz(func(t *testing.T, text string) {
		r, err := read(text)
		if err != nil {
			return
		}
		if len(r.gpu) > 0 {
			_, err = schemas.Encode(uuid.Nil, 1, r.gpu)
		}
		if len(r.host) > 0 && err == nil {
			_, err = schemas.Encode(uuid.Nil, 1, r.host)
		}
		if len(r.memory) > 0 && err == nil {
			_, err = schemas.Encode(uuid.Nil, 1, r.memory)
		}
		if err != nil {
			t.Error(err)
		}
	})
}
