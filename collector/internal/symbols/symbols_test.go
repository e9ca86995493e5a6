package symbols

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

func TestInstalledCodeIsToldFromTheUsers(t *testing.T) {
	for path, want := range map[string]string{
		"/usr/lib/x86_64-linux-gnu/libopencv_core.so.4": "libopencv_core", "/opt/conda/lib/libcublasLt.so.13": "libcublasLt",
		"/home/me/build/libsolver.so": "", "/home/me/build/libcurrents.so": "", "/home/me/lib/libmesh.so": "",
	} {
		if got := libraryOfBinary(path); got != want {
			t.Errorf("%s is in library %q, and not %q", path, got, want)
		}
	}
	line := schemas.Some[int32](1)
	for frame, want := range map[schemas.StackFrame]string{
		{Function: "cudaMemcpy", File: "/home/me/solver"}:                                                "cuda",
		{Function: "cudaMemcpyChecked", File: "/home/me/util.h", Line: line}:                             "",
		{Function: "reduce", File: "/usr/local/cuda/include/cccl/thrust/detail/reduce.inl", Line: line}:  "cuda",
		{Function: "cudaMalloc", File: "/usr/local/cuda/targets/x/include/cuda_runtime.h", Line: line}:   "cuda",
		{Function: "Buffer::~Buffer", File: "/home/me/include/solver/cuda/buffer.h", Line: line}:         "",
		{Function: "check", File: "/home/me/include/cuda_utils.h", Line: line}:                           "",
		{Function: "operator()", File: "/usr/include/c++/12/bits/std_function.h", Line: line}:            "system",
		{Function: "_cgo_0123_Cfunc_cuCtxSynchronize", File: "/tmp/go-build/cgo-gcc-prolog", Line: line}: "cgo",
	} {
		if got := libraryOfNative(frame); got != want {
			t.Errorf("%s in %s is in library %q, and not %q", frame.Function, frame.File, got, want)
		}
	}
}

func FuzzEveryAddressHasAFrame(f *testing.F) {
	if runtime.GOOS != "linux" {
		f.Skip("needs a compiler that writes ELF")
	}
	source, library := filepath.Join(f.TempDir(), "f.c"), filepath.Join(f.TempDir(), "f.so")
	if err := os.WriteFile(source, []byte("void g(void); static inline void h(void) { g(); } void f(void) { h(); h(); }"), 0o600); err != nil {
		f.Fatal(err)
	}
	if output, err := exec.Command("cc", "-g", "-O1", "-shared", "-fPIC", "-nostdlib", "-o", library, source).CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, output)
	}
	whole, err := os.ReadFile(library)
	if err != nil {
		f.Fatal(err)
	}
	inside := Open(library).functions[0].Value + 6
	f.Add(whole, inside)
	f.Add(whole[:len(whole)/2], inside)
	f.Fuzz(func(t *testing.T, content []byte, address uint64) {
		path := filepath.Join(t.TempDir(), "program")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if frames := Open(path).Frames(address); len(frames) == 0 || frames[0].Function == "" {
			t.Errorf("got %+v", frames)
		}
	})
}
