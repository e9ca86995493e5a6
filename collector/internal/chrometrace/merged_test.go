package chrometrace

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/collector/internal/timeline"
	"github.com/gpudyno/gpudyno/internal/recordings"
	"github.com/gpudyno/gpudyno/schemas"
)

// merge says how a script merged three ranks. Each rank runs four operators, which launch a kernel each.
type merge struct {
	// hostPID and gpuPID are formats for JSON, given the rank, the rank's pid and its device.
	hostPID, gpuPID string
	// sameDevice puts every rank on its device 0, and samePID gives each the pid 400.
	sameDevice, samePID bool
	// order lists the kinds of event of one launch: o for the operator, l for the launch, k for the kernel.
	order string
	// byKind groups each rank's events by kind, and byTime sorts the whole file.
	byKind, byTime bool
}

func (m merge) trace() string {
	type event struct {
		at, kind int
		text     string
	}
	var all []event
	for rank := range 3 {
		var own []event
		pid, device := 400+rank, rank
		if m.samePID {
			pid = 400
		}
		if m.sameDevice {
			device = 0
		}
		host, gpu := fmt.Sprintf(m.hostPID, rank, pid, device), fmt.Sprintf(m.gpuPID, rank, pid, device)
		for id := 1; id <= 4; id++ {
			for position, kind := range m.order {
				at, category, name, track := 1000*id+20*rank, "cuda_runtime", "cudaLaunchKernel", host
				switch kind {
				case 'o':
					at, category, name = at-1, "cpu_op", fmt.Sprint("rank", rank)
				case 'k':
					at, category, name, track = at+100, "kernel", fmt.Sprint("rank", rank), gpu
				}
				own = append(own, event{at, position, fmt.Sprintf(
					`{"ph":"X","cat":%q,"name":%q,"pid":%s,"tid":7,"ts":%d,"dur":5,"args":{"device":%d,"correlation":%d,"External id":%[6]d}}`, category, name, track, at, device, id)})
			}
		}
		if m.byKind {
			slices.SortStableFunc(own, func(a, b event) int { return a.kind - b.kind })
		}
		all = append(all, own...)
	}
	if m.byTime {
		slices.SortStableFunc(all, func(a, b event) int { return a.at - b.at })
	}
	texts := make([]string, len(all))
	for i, e := range all {
		texts[i] = e.text
	}
	return `{"distributedInfo":{"rank":0},"deviceProperties":[{"id":0,"name":"A"},{"id":0,"name":"A"}],"traceEvents":[` + strings.Join(texts, ",") + "]}"
}

func TestRanksWithOnePIDKeepTheKernelsBeforeTheirFirstLaunch(t *testing.T) {
	for _, byKind := range []bool{false, true} {
		r, err := read(merge{hostPID: `%[2]d`, gpuPID: `%[3]d`, order: "okl", samePID: true, byKind: byKind}.trace())
		if err != nil || len(r.gpu) != 12 || len(r.MergedGPUs) != 3 {
			t.Fatalf("%+v, error %v", r.Trace, err)
		}
		for _, op := range r.gpu {
			if op.Name != fmt.Sprint("rank", op.Device) || op.StartNS-op.LaunchStartNS.V != 100_000 {
				t.Errorf("%+v has another rank's GPU or launch", op)
			}
		}
	}
}

func TestMergedRanksKeepTheirOwnLaunchesOperatorsAndGPUs(t *testing.T) {
	var merges []merge
	for _, pids := range [][2]string{
		{`"[TP0%[1]d] %[2]d"`, `"[TP0%[1]d] %[3]d"`}, {`"%[2]d_rank%[1]d"`, `"%[3]d_rank%[1]d"`}, {`"Rank %[1]d"`, `"Rank %[1]d"`},
		{`%[1]d`, `%[1]d`}, {`%[2]d`, `%[3]d`}, {`1%[1]d000%[2]d`, `1%[1]d00000%[3]d`},
	} {
		for _, order := range []string{"olk", "okl", "kl", "lk"} {
			for options := range 8 {
				merges = append(merges, merge{hostPID: pids[0], gpuPID: pids[1], order: order, sameDevice: options&1 > 0, byKind: options&2 > 0, byTime: options&4 > 0})
			}
		}
	}
	merges = append(merges,
		merge{hostPID: `"[TP0%[1]d] %[2]d"`, gpuPID: `"[TP0%[1]d] %[3]d"`, order: "olk", sameDevice: true, samePID: true, byTime: true},
		merge{hostPID: `%[2]d`, gpuPID: `%[3]d`, order: "kl", sameDevice: true, samePID: true},
		merge{hostPID: `%[2]d`, gpuPID: `%[3]d`, order: "lk", samePID: true})
	for _, m := range merges {
		r, err := read(m.trace())
		if err != nil || len(r.gpu) != 12 || len(r.MergedGPUs) != 3 || r.Rank.Valid || m.sameDevice && len(r.Devices) != 3 {
			t.Fatalf("%+v: %+v, error %v", m, r.Trace, err)
		}
		pids := map[schemas.Opt[int64]]bool{}
		for _, op := range r.gpu {
			var launches, operators []string
			for _, h := range r.host {
				if h.Kind == schemas.HostAPI && h.Correlation == op.Correlation {
					launches, pids[h.PID] = append(launches, fmt.Sprint(op.StartNS-h.StartNS)), true
				} else if h.Kind == schemas.HostOperator && h.ExternalID == op.ExternalID {
					operators = append(operators, h.Name)
				}
			}
			if op.Name != fmt.Sprint("rank", op.Device) || op.StartNS-op.LaunchStartNS.V != 100_000 || !slices.Equal(launches, []string{"100000"}) ||
				m.order[0] == 'o' && !slices.Equal(operators, []string{op.Name}) {
				t.Fatalf("%+v: %+v has the launches %v and the operators %v", m, op, launches, operators)
			}
		}
		if len(pids) != 3 {
			t.Errorf("%+v: the launches have the pids %v", m, pids)
		}
	}
}

func TestMergedKernelsWithoutLaunchesStayOnTheirOwnGPUs(t *testing.T) {
	for _, pid := range []string{`"[TP0%[1]d] %[3]d"`, `1%[1]d00000%[3]d`} {
		r, err := read(merge{gpuPID: pid, order: "k", sameDevice: true}.trace())
		if err != nil || slices.ContainsFunc(r.gpu, func(op schemas.GPUOp) bool { return op.Name != fmt.Sprint("rank", op.Device) }) {
			t.Errorf("%s: %+v, error %v", pid, r.gpu, err)
		}
	}
}

func kernel(start, duration, correlation int) string {
	return fmt.Sprintf(`{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":%d,"dur":%d,"args":{"correlation":%d}}`, start, duration, correlation)
}

func list(events ...string) string { return "[" + strings.Join(events, ",") + "]" }

func TestOneProcessThatRepeatsItsCorrelationsIsNotSplit(t *testing.T) {
	call := func(name string, start int) string {
		return fmt.Sprintf(`{"ph":"X","cat":"cuda_runtime","name":%q,"pid":9,"tid":9,"ts":%d,"dur":5,"args":{"correlation":1}}`, name, start)
	}
	r, err := read(list(kernel(110, 5, 1), call("cudaLaunchKernel", 100), call("cuLaunchKernel", 101), kernel(210, 5, 1), call("cudaLaunchKernel", 200)))
	if err != nil || r.MergedGPUs != nil || r.gpu[0].LaunchStartNS.V != 100_000 || r.gpu[1].LaunchStartNS.V != 200_000 {
		t.Errorf("%+v, error %v", r, err)
	}
}

func TestOverrunEndsWhereTheNextOpStarts(t *testing.T) {
	otherStream := strings.Replace(kernel(2000, 10, 2), `"tid":7`, `"tid":8`, 1)
	for name, c := range map[string]struct {
		events []string
		// want has the durations in microseconds, and the number of overruns.
		want string
	}{
		"over one":                  {[]string{kernel(1000, 5000, 1), kernel(2000, 10, 2)}, "[1000 10] 1"},
		"over several short ones":   {[]string{kernel(10, 85, 1), kernel(20, 1, 2), kernel(30, 1, 3), kernel(40, 1, 4)}, "[10 1 1 1] 1"},
		"two in a row, unsorted":    {[]string{kernel(3000, 10, 3), kernel(2000, 7000, 2), kernel(1000, 8000, 1)}, "[10 1000 1000] 2"},
		"a dependent launch":        {[]string{kernel(1000, 1000, 1), kernel(1100, 950, 2)}, "[1000 950] 0"},
		"a short dependent launch":  {[]string{kernel(1000, 1000, 1), kernel(1990, 4, 2), kernel(1996, 50, 3)}, "[1000 4 50] 0"},
		"the branches of a graph":   {[]string{kernel(1000, 5000, 1), kernel(2000, 10, 1)}, "[5000 10] 0"},
		"an earlier op, noted late": {[]string{kernel(1000, 5000, 2), kernel(1001, 1, 1)}, "[5000 1] 0"},
		"another stream":            {[]string{kernel(1000, 5000, 1), otherStream}, "[5000 10] 0"},
	} {
		r, err := read(list(c.events...))
		var durations []int64
		marked := 0
		for _, op := range r.gpu {
			durations = append(durations, (op.EndNS-op.StartNS)/1000)
			marked += strings.Count(string(op.Metadata), "recorded_duration_ns")
		}
		if got := fmt.Sprint(durations, r.Overruns.Count); err != nil || got != c.want || marked != r.Overruns.Count {
			t.Errorf("%s: got %s with %d marked, want %s; error %v", name, got, marked, c.want, err)
		}
	}
}

func TestOnlyUnknownEventsOnAGPUAreCounted(t *testing.T) {
	event := func(phase, category string, pid int, args string) string {
		return fmt.Sprintf(`{"ph":%q,"cat":%q,"name":"e","pid":%d,"tid":7,"ts":1,"dur":1,"args":{%s}}`, phase, category, pid, args)
	}
	const onDevice = `"device":3,"stream":7`
	r, err := read(list(event("X", "on_track", 0, ""), kernel(1, 1, 1), event("X", "by_args", 3, onDevice), event("X", "by_args", 3, onDevice), event("B", "kernel", 0, ""),
		event("X", "cuda_sync", 0, onDevice), event("X", "gpu_user_annotation", 0, ""), event("X", "on_host", 400, ""), event("i", "instant", 0, onDevice)))
	if want := map[string]int{"on_track": 1, "by_args": 2, "kernel as begin and end": 1}; err != nil || !maps.Equal(r.UnknownKinds, want) {
		t.Errorf("got %v, error %v", r.UnknownKinds, err)
	}
}

func BenchmarkRead(b *testing.B) {
	packed, err := recordings.Files.Open(recordings.Training)
	if err != nil {
		b.Fatal(err)
	}
	plain, err := gzip.NewReader(packed)
	if err != nil {
		b.Fatal(err)
	}
	text, unread := io.ReadAll(plain)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, err := ReadPyTorch(bytes.NewReader(text), timeline.Sink{GPUOp: func(*schemas.GPUOp) error { return nil }, HostOp: func(*schemas.HostOp) error { return nil }})
		if err := cmp.Or(unread, err); err != nil {
			b.Fatal(err)
		}
	}
}
