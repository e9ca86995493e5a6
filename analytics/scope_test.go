package analytics_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestScopeNarrowsByTimeHostAndDevice(t *testing.T) {
	c := hubtest.Open(t)
	storeOps(t, c, schemas.Source{Run: "r", Host: "a"}, op(0, 100, 200), op(0, 300, 400), op(1, 100, 150))
	storeOps(t, c, schemas.Source{Run: "r", Host: "b"}, op(0, 120, 130))
	first := schemas.Some[int32](0)
	expectDevices(t, report(t, c, schemas.Scope{Host: "B"}), "r/0 10 of 10")
	expectDevices(t, report(t, c, schemas.Scope{Device: some32(1)}), "r/1 50 of 50")
	expectDevices(t, report(t, c, schemas.Scope{Host: "a", Device: first, SkipNS: 50}), "r/0 150 of 250")
	expectDevices(t, report(t, c, schemas.Scope{Host: "a", Device: first, SkipNS: 50, ForNS: 100}), "r/0 50 of 100")
	expectDevices(t, report(t, c, schemas.Scope{Host: "a", Device: first, ForNS: math.MaxInt64}), "r/0 200 of 300")
	expectDevices(t, report(t, c, schemas.Scope{From: time.Unix(0, 250)}), "r/0 100 of 150")
	for want, scope := range map[string]schemas.Scope{
		"leaves none":         {SkipNS: 300},
		"not both":            {SkipNS: 1, To: time.Unix(1, 0)},
		"end after it starts": {From: time.Unix(2, 0), To: time.Unix(1, 0)},
		"the ops ran on: device 0 on a, device 0 on b, device 1 on a": {Host: "c"},
	} {
		if _, err := c.Report(t.Context(), schemas.ReportRequest{Scope: scope}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNotesReportMissingRecords(t *testing.T) {
	c := hubtest.Open(t)
	for want, build := range map[string]func(*timeline){
		"": func(l *timeline) { l.kernel("a", 0, 0, 10); apiCall("cudaLaunchKernel", 20, 25)(l) },
		"true 1 kernel launches have no matching kernel": func(l *timeline) {
			l.kernel("a", 0, 0, 10)
			apiCall("cudaLaunchKernel", 20, 25)(l)
			l.kernel("a", 40, 50, 60)
		},
		"true For 50% of the time":               func(l *timeline) { l.kernel("a", 0, 0, 1000); l.kernel("a", 10, 3000, 4000) },
		"false 1 of 1 ops have no launch record": func(l *timeline) { l.ops = append(l.ops, op(0, 0, 10)) },
		"false The peak FLOP rate":               func(l *timeline) { l.kernel("a", 0, 0, 10); l.device.Name = "Z9000" },
	} {
		var got string
		for _, note := range report(t, c, storeRun(t, c, "run "+want, build)).Notes {
			if !strings.Contains(note.Text, "score") { // plan_test.go has the notes on a missing score
				got += fmt.Sprint(note.Incomplete, " ", note.Text)
			}
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOperatorRatesComeFromShapes(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeRun(t, c, "r", func(l *timeline) {
		for i, o := range [][4]string{
			{"aten::addmm", `[[1000], [2000, 500], [500, 1000], [], []]`, `["c10::Half", "c10::Half", "c10::Half", "Scalar", "Scalar"]`},
			{"aten::bmm", `[[8, 100, 50], [8, 50, 1000]]`, `["float", "float"]`},
			{"aten::cudnn_convolution", `[[10, 8, 101, 101], [20, 8, 3, 3]]`, `["float", "float"]`, `{"Concrete Inputs": ["", "", "[0, 0]", "[2, 2]", "[1, 1]", "1"]}`},
			{"aten::mul", `[[1000, 1000], [1000]]`, `["float", "float"]`},
			{"aten::mm", `[[[1], "x"]]`, `7`},
		} {
			operator := l.call(schemas.HostOperator, o[0], 0, 1)
			operator.ExternalID, operator.InputDims, operator.InputTypes, operator.Metadata = some64(int64(i)), schemas.JSON(o[1]), schemas.JSON(o[2]), schemas.JSON(o[3])
			l.kernel("k", 0, 0, 10).ExternalID = some64(int64(i))
		}
	}))
	var got []string
	for _, o := range r.Operators {
		got = append(got, fmt.Sprintf("%s %.1f TFLOP/s %.1f%% %.1f GB/s", o.Name, o.TFLOPS.V, o.ComputePct.V, o.GBPerS))
	}
	if diff := cmp.Diff([]string{
		"aten::addmm 200.2 TFLOP/s 20.2% 700.2 GB/s", "aten::bmm 8.0 TFLOP/s 1.6% 496.0 GB/s",
		"aten::cudnn_convolution 7.2 TFLOP/s 1.5% 527.0 GB/s", "aten::mul 0.0 TFLOP/s 0.0% 800.4 GB/s",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFiltersKeepTheCausesOfIdleTime(t *testing.T) {
	c := hubtest.Open(t)
	scope := storeRun(t, c, "r", func(l *timeline) {
		l.kernel("a", 0, 0, 1000)
		l.kernel("b", 9000, 9005, 10_000)
		for at := int64(0); at < 10_000; at += 500 {
			l.kernel("on another thread and GPU", at, at, at+500).Device = 1
			l.host[len(l.host)-1].Thread = some64(2)
		}
	})
	scope.Device, scope.SkipNS, scope.ForNS = some32(0), 2e6, 3e6
	if r := report(t, c, scope); len(r.Notes) > 0 || !cmp.Equal(r.Devices[0].IdleNS, map[string]int64{"input_stall": 3e6}) {
		t.Errorf("the idle time is %v, with the notes %v", r.Devices[0].IdleNS, r.Notes)
	}
}

func TestALaunchThatAGraphCapturesLacksNoKernel(t *testing.T) {
	c := hubtest.Open(t)
	r := report(t, c, storeRun(t, c, "captured", func(l *timeline) {
		l.kernel("a", 0, 0, 10)
		for i, name := range []string{"cudaStreamBeginCapture", "cudaLaunchKernel", "cudaLaunchKernel", "cudaStreamEndCapture", "cudaLaunchKernel"} {
			l.call(schemas.HostAPI, name, int64(10+5*i), int64(12+5*i))
		}
		l.kernel("a", 40, 50, 60)
	}))
	if len(r.Notes) == 0 || r.Notes[0].Text != "1 kernel launches have no matching kernel in the trace." {
		t.Errorf("the notes are %v, want one lost kernel", r.Notes)
	}
}
