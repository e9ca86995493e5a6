package build

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/worker"
)

// crashEnv names a header that makes a child crash when the compiler reads it.
const crashEnv = "GPUDYNO_TEST_CRASH_ON"

func TestMain(m *testing.M) {
	if Requested() {
		go func() {
			// Opening a named pipe blocks until the compiler opens its other end.
			if _, err := os.OpenFile(os.Getenv(crashEnv), os.O_WRONLY, 0); err == nil {
				_ = syscall.Kill(os.Getpid(), syscall.SIGSEGV)
			}
		}()
		Serve()
		return
	}
	os.Exit(m.Run())
}

func newBuilder(t *testing.T, dir, headers string) *Builder {
	t.Helper()
	b, err := New(cuda.NewestMajor, dir, headers)
	if err != nil {
		t.Skipf("needs NVRTC: %v", err)
	}
	t.Cleanup(b.Close)
	return b
}

func TestACrashOfTheCompilerFailsOneJob(t *testing.T) {
	b := newBuilder(t, "", "")
	good := cuda.Program{Source: "__global__ void k() {}", Kernel: "k", Arch: 90}
	header := filepath.Join(t.TempDir(), "crash.h")
	if err := syscall.Mkfifo(header, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(crashEnv, header)
	bad := cuda.Program{Source: `#include "` + header + `"`, Kernel: "k", Arch: 90}
	job := b.Start(bad)
	if <-job.Done; job.Err == nil || !strings.HasPrefix(job.Err.Error(), "the compiler crashed (") {
		t.Fatalf("got %.200v", job.Err)
	}
	for range Workers() {
		job := b.Start(good)
		if <-job.Done; job.Err != nil {
			t.Errorf("after the crash: %v", job.Err)
		}
	}
}

func TestAChildThatWasKilledWhileIdleFailsNoJob(t *testing.T) {
	newBuilder(t, "", "")
	p, program := &process{driverMajor: cuda.NewestMajor}, cuda.Program{Source: "__global__ void k() {}", Kernel: "k", Arch: 90}
	defer p.stop()
	for range 2 {
		if _, err := p.compile(t.Context(), program); err != nil {
			t.Fatal(err)
		}
		if err := p.child.Process.Kill(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCacheServesOnlyAnIntactBinaryOfTheSameProgram(t *testing.T) {
	dir, program := t.TempDir(), cuda.Program{Source: worker.ToolsSource, Kernel: worker.ToolsKernel, Arch: 90}
	symbol := func(headers string) string {
		b := newBuilder(t, dir, headers)
		job := b.Start(program)
		if <-job.Done; job.Err != nil {
			t.Fatal(job.Err)
		}
		return job.Binary.Symbol
	}
	symbol("h")
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	cache(dir).put(strings.TrimSuffix(filepath.Base(files[0]), suffix), cuda.Binary{Symbol: "cached"})
	if same, other := symbol("h"), symbol("other headers"); same != "cached" || other != worker.ToolsKernel {
		t.Errorf("got %s and %s", same, other)
	}
	info, _ := os.Stat(files[0])
	if err := os.Truncate(files[0], info.Size()-2); err != nil || symbol("h") != worker.ToolsKernel {
		t.Errorf("a torn file was used, or %v", err)
	}
}
