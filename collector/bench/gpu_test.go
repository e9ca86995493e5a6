package bench

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// Embedded, so that the test binary runs on a GPU host without the checkout.
//
//go:embed testdata/faults.yaml
var faults string

func TestMain(m *testing.M) {
	if !Worker() {
		os.Exit(m.Run())
	}
}

func openOnGPU(t *testing.T, name string, options Options) *Kernel {
	t.Helper()
	kernel, err := Open(t.Context(), name, options)
	if err != nil {
		for _, lack := range []string{"no NVIDIA driver", "start CUDA", "NVRTC not found"} {
			if strings.Contains(err.Error(), lack) {
				t.Skipf("needs a GPU: %v", err)
			}
		}
		t.Fatal(err)
	}
	t.Cleanup(kernel.Close)
	return kernel
}

func specFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spec.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestGPUCarriesOnAfterEachKindOfFailure(t *testing.T) {
	kernel := openOnGPU(t, specFile(t, faults), Options{Timeout: time.Second})
	for _, c := range []struct {
		fault  schemas.JSON
		status schemas.Status
		says   string
	}{
		{"1", schemas.StatusRuntimeFailed, "CUDA error"},
		{"2", schemas.StatusRuntimeFailed, "illegal memory access"},
		{"3", schemas.StatusTimeout, "more than 1s"},
		{"4", schemas.StatusCompileFailed, `spec.yaml(11): error: identifier "no_such_function"`},
		{"5", schemas.StatusLaunchFailed, "block [2048 1 1]"},
		{"6", schemas.StatusInvalid, "spec.yaml:20"},
	} {
		got, err := kernel.Evaluate(t.Context(), schemas.Config{"fault": c.fault})
		if err != nil || got.Status != c.status || got.TimeMS.Valid || !strings.Contains(got.Error, c.says) {
			t.Errorf("fault %s: got %s %q, error %v; want %s %q", c.fault, got.Status, got.Error, err, c.status, c.says)
		}
		if got, err := kernel.Evaluate(t.Context(), schemas.Config{"fault": "0"}); err != nil || got.Status != schemas.StatusOK {
			t.Fatalf("after fault %s: got %s %q, error %v", c.fault, got.Status, got.Error, err)
		}
	}
}

func TestGPURefusesArgumentsThatDoNotFitTheKernel(t *testing.T) {
	for arguments, want := range map[string]string{
		"- float out[8]\n  - int n = 1": "takes 1 arguments, and args lists 2",
		"- float out = 1":               "argument 1 has 8 bytes, and out in args has 4",
	} {
		kernel := openOnGPU(t, specFile(t, strings.Replace(faults, "- float out[1024]", arguments, 1)), Options{})
		if _, err := kernel.Evaluate(t.Context(), schemas.Config{"fault": "0"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGPUTimelineLiesInOrderOnTheHostsClock(t *testing.T) {
	kernel := openOnGPU(t, "matmul", Options{Sizes: map[string]int64{"M": 512, "N": 512, "K": 512}, Duration: 50 * time.Millisecond})
	config, err := kernel.Config(nil)
	if err != nil {
		t.Fatal(err)
	}
	previous := time.Now().UnixNano()
	result, err := kernel.Benchmark(t.Context(), config)
	if err != nil || result.Status != schemas.StatusOK {
		t.Fatal(result.Error, err)
	}
	for i, op := range result.GPUOps {
		if op.StartNS < previous || op.EndNS <= op.StartNS || op.EndNS < op.LaunchStartNS.V || !strings.HasPrefix(op.UUID, "GPU-") {
			t.Fatalf("op %d is %+v, after an end at %d", i, op, previous)
		}
		previous = op.EndNS
	}
	if previous > time.Now().UnixNano() {
		t.Error("the last op ends in the future")
	}
	if len(result.GPUOps) != len(result.SamplesMS) || result.Registers.V == 0 || result.SharedBytes.V != 4*16*(64+64) ||
		!slices.IsSorted([]float64{slices.Min(result.SamplesMS), result.TimeLowMS.V, result.TimeMS.V, result.TimeHighMS.V, slices.Max(result.SamplesMS)}) {
		t.Errorf("result is %+v", result.Benchmark)
	}
}
