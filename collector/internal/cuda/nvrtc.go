package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Compiler is NVRTC. It needs no GPU, and is safe for concurrent use.
type Compiler struct {
	// Version is such as "NVRTC 13.0".
	Version string
	// includes holds the toolkit's own headers, such as cuda_fp16.h.
	includes []string

	version           func(major, minor *int32) int32
	errorString       func(status int32) string
	createProgram     func(program *uintptr, source, name string, headers int32, contents, names uintptr) int32
	destroyProgram    func(program *uintptr) int32
	addNameExpression func(program uintptr, expression string) int32
	compileProgram    func(program uintptr, n int32, options **byte) int32
	loweredName       func(program uintptr, expression string, name **byte) int32
	logSize, codeSize func(program uintptr, size *uint64) int32
	log, code         func(program uintptr, to *byte) int32
}

const oldestMajor = 12

// OpenCompiler loads the newest NVRTC whose code a driver of the given CUDA major version runs.
func OpenCompiler(driverMajor int) (*Compiler, error) {
	dirs := toolkitDirs()
	for major := max(driverMajor, oldestMajor); major >= oldestMajor; major-- {
		for _, dir := range append([]string{""}, dirs...) {
			lib, err := openLibrary(filepath.Join(dir, fmt.Sprintf("libnvrtc.so.%d", major)))
			if err != nil {
				continue
			}
			// NVRTC opens its built-ins by name, which off the loader's path works only once they are loaded.
			builtins, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf("libnvrtc-builtins.so.%d.*", major)))
			if dir != "" && len(builtins) > 0 {
				_, _ = openLibrary(builtins[0]) // if this fails, so does the first compile, and says why
			}
			return bindCompiler(lib, append([]string{dir}, dirs...))
		}
	}
	return nil, fmt.Errorf("NVRTC not found: no libnvrtc.so.%d on the loader's path, under CUDA_HOME or in the active Python environment; "+
		"install the CUDA toolkit or conda-forge's cuda-nvrtc, and set CUDA_HOME", max(driverMajor, oldestMajor))
}

func bindCompiler(lib *library, dirs []string) (*Compiler, error) {
	c := &Compiler{}
	bind(lib, &c.version, "nvrtcVersion")
	bind(lib, &c.errorString, "nvrtcGetErrorString")
	bind(lib, &c.createProgram, "nvrtcCreateProgram")
	bind(lib, &c.destroyProgram, "nvrtcDestroyProgram")
	bind(lib, &c.addNameExpression, "nvrtcAddNameExpression")
	bind(lib, &c.compileProgram, "nvrtcCompileProgram")
	bind(lib, &c.loweredName, "nvrtcGetLoweredName")
	bind(lib, &c.logSize, "nvrtcGetProgramLogSize")
	bind(lib, &c.log, "nvrtcGetProgramLog")
	bind(lib, &c.codeSize, "nvrtcGetCUBINSize")
	bind(lib, &c.code, "nvrtcGetCUBIN")
	if lib.missing != nil {
		return nil, lib.missing
	}
	var major, minor int32
	c.version(&major, &minor)
	c.Version = fmt.Sprintf("NVRTC %d.%d", major, minor)
	for _, dir := range dirs {
		if headers, _ := filepath.Glob(filepath.Join(dir, "../include/cuda_fp16.h")); dir != "" && headers != nil {
			c.includes = []string{filepath.Dir(headers[0])}
			break
		}
	}
	return c, nil
}

// Program is a kernel's source and how to compile it.
type Program struct {
	Source string
	// Kernel is the function as C++ names it.
	Kernel string
	// IncludeDir, if set, is searched for headers first.
	IncludeDir string
	// Arch is the compute capability without its dot, such as 90.
	Arch int32
}

// Binary is a compiled kernel.
type Binary struct {
	Cubin  []byte
	Symbol string
}

// Compile builds machine code. Its error is the compiler's own log.
func (c *Compiler) Compile(p Program) (Binary, error) {
	var program uintptr
	if status := c.createProgram(&program, p.Source, "kernel.cu", 0, 0, 0); status != 0 {
		return Binary{}, errors.New(c.errorString(status))
	}
	defer c.destroyProgram(&program)
	c.addNameExpression(program, p.Kernel)

	options := []*byte{cString(fmt.Sprintf("--gpu-architecture=sm_%d", p.Arch)), cString("--std=c++17")}
	for _, dir := range append([]string{p.IncludeDir}, c.includes...) {
		if dir != "" {
			options = append(options, cString("--include-path="+dir))
		}
	}
	status := c.compileProgram(program, int32(len(options)), &options[0])
	runtime.KeepAlive(options)
	var symbol *byte
	if status == 0 {
		status = c.loweredName(program, p.Kernel, &symbol)
	}
	if status != 0 {
		log := strings.TrimSpace(string(bytes.TrimRight(fetch(program, c.logSize, c.log), "\x00")))
		if strings.HasPrefix(log, "__nv_name_map") || log == "" {
			log = fmt.Sprintf("the source has no __global__ function %s (%s)", p.Kernel, c.errorString(status))
		}
		return Binary{}, errors.New(log)
	}
	return Binary{Cubin: fetch(program, c.codeSize, c.code), Symbol: unix.BytePtrToString(symbol)}, nil
}

func fetch(program uintptr, size func(uintptr, *uint64) int32, get func(uintptr, *byte) int32) []byte {
	var n uint64
	size(program, &n)
	content := make([]byte, n+1)
	get(program, &content[0])
	return content[:n]
}

func cString(s string) *byte { return unsafe.SliceData(append([]byte(s), 0)) }
