package tracer

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
)

// callersQuery gives, for each stream that was waited for, the innermost frame of the user's and the frame inside it.
const callersQuery = `SELECT stream, count(*), own.function, parse_filename(own.file), own.line, own.text, inside.library FROM host_ops AS call
	JOIN stack_samples AS sample USING (source_id, correlation, thread)
	JOIN (FROM stack_frames WHERE library IS NULL QUALIFY depth = max(depth) OVER (PARTITION BY source_id, stack_id)) AS own USING (source_id, stack_id)
	LEFT JOIN stack_frames AS inside ON (inside.source_id, inside.stack_id, inside.depth) = (own.source_id, own.stack_id, own.depth + 1)
	GROUP BY ALL ORDER BY ALL`

func mustRun(t *testing.T, env []string, words ...string) {
	t.Helper()
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", words[0], err, output)
	}
}

func TestBlockingCallsOfCPlusPlusNameTheirCallers(t *testing.T) {
	const withLines = "7 3 model::Solver::wait caller.cpp 14 cudaStreamSynchronize(7); // password=[redacted] cuda; 8 1 main caller.cpp 28 cudaStreamSynchronize(8); cuda"
	for _, c := range []struct {
		name    string
		flags   []string
		options Options
		want    string
	}{
		{"with debug information", []string{"-g"}, Options{}, withLines},
		{"optimized", []string{"-g", "-O2", "-no-pie"}, Options{}, withLines},
		{"with symbols only", []string{"-O2"}, Options{}, "7 3 model::Solver::step caller NULL NULL cuda; 8 1 main caller NULL NULL cuda"},
		{"stripped", []string{"-O2", "-s"}, Options{}, ""},
		{"without stacks", []string{"-g"}, Options{NoStacks: true}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newFixture(t)
			program, cudart := filepath.Join(r.buildDir, "caller"), filepath.Join(r.buildDir, "cudart.o")
			mustRun(t, nil, "cc", "-c", "-o", cudart, "testdata/cudart_stub.c")
			mustRun(t, nil, append([]string{"c++", "-o", program, "testdata/caller.cpp", cudart, filepath.Join(r.buildDir, "libcupti.so.13"), "-ldl", "-Wl,-rpath," + r.buildDir}, c.flags...)...)
			s := r.start(t, c.options)
			mustRun(t, s.Env(), program)
			if result := s.close(t, ""); result.Ops != 3 {
				t.Errorf("result is %+v", result)
			}
			hubtest.Expect(t, s.hubClient, callersQuery, c.want)
		})
	}
}

func TestBlockingCallsOfGoNameTheirCallers(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("Go's frames are found only on x86-64")
	}
	for _, flags := range []string{"", "-s -w"} {
		r := newFixture(t)
		program := filepath.Join(r.buildDir, "caller")
		mustRun(t, nil, "go", "build", "-o", program, "-ldflags", flags+" -linkmode=external -extldflags '-Wl,--no-as-needed,-rpath,"+r.buildDir+" "+filepath.Join(r.buildDir, "libcupti.so.13")+"'", "./testdata/caller")
		s := r.start(t, Options{})
		mustRun(t, s.Env(), program)
		s.close(t, "")
		hubtest.Expect(t, s.hubClient, callersQuery, "7 1 main.throughCgo main.go 20 C.stub_sync(streamSynchronize, 7, noEvent) cgo; "+
			"8 1 main.throughPurego main.go 25 synchronize(streamSynchronize, 8, noEvent) go")
	}
}
