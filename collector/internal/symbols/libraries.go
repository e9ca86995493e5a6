package symbols

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

var (
	// installedName matches the shared libraries of CUDA and of the system, wherever they are kept.
	installedName = regexp.MustCompile(`^(ld-linux|lib(c|m|dl|pthread|stdc\+\+|gcc_s|gomp|gpudyno-trace|nccl|nvidia|nvrtc|nvinfer|torch|c10|` +
		`cu(da|dart|pti|blas|blasLt|dnn|fft|rand|solver|sparse|tensor))[-_.])`)
	// installedFolder matches the folders into which package managers put libraries.
	installedFolder = regexp.MustCompile(`^(/usr)?/lib(64)?/|/site-packages/`)
	// cudaHeader and systemHeader match the source files of code that is compiled into a program from installed headers.
	cudaHeader   = regexp.MustCompile(`/include/(cuda_runtime\.h|(crt|cccl|thrust|cub|cuda/std)/)`)
	systemHeader = regexp.MustCompile(`^/usr/(local/)?include/|/include/c\+\+/`)
	// cudaFunction matches the functions of a CUDA runtime that is linked statically, and of CUDA's template libraries.
	cudaFunction = regexp.MustCompile(`^(libcudart_static_|__cudart|__cuda[A-Z]|(cudart|thrust|cub|cuda)::|` +
		`cuda(Memcpy|Memset|Malloc|Free|Host|Launch|Graph|(Device|Stream|Event|Thread)Synchronize))`)
	// cgoFunction matches the C side of cgo's calls.
	cgoFunction = regexp.MustCompile(`^(x?_cgo|crosscall)`)
)

// libraryOfBinary returns a library's name, such as "libcuda", or "" if the file is the user's.
func libraryOfBinary(path string) string {
	name := filepath.Base(path)
	if !installedName.MatchString(name) && !installedFolder.MatchString(path) {
		return ""
	}
	name, _, _ = strings.Cut(name, ".")
	return name
}

// libraryOfNative says which library a frame of the user's binary comes from, or returns "" for the user's own code.
func libraryOfNative(frame schemas.StackFrame) string {
	switch {
	case cgoFunction.MatchString(frame.Function):
		return "cgo"
	case cudaHeader.MatchString(frame.File), !frame.Line.Valid && cudaFunction.MatchString(frame.Function):
		return "cuda"
	case systemHeader.MatchString(frame.File), strings.HasPrefix(frame.Function, "std::"), frame.Function == "_start":
		return "system"
	}
	return ""
}

// Internal reports whether a frame would tell the user nothing at the inner end of a stack: it has no name, or belongs to
// the tracer, to CUPTI or to the inside of CUDA's runtime.
func Internal(frame schemas.StackFrame) bool {
	return frame.Function == unknownFunction || strings.HasPrefix(frame.Function, "libcudart_static_") || strings.HasPrefix(frame.Function, "__cudart") ||
		frame.Library == "libcupti" || strings.HasPrefix(frame.Library, "libgpudyno-trace")
}
