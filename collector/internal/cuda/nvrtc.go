package cuda

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/sys/unix"
)

// Compiler is NVRTC. It needs no GPU, and is safe for concurrent use.
type Compiler struct {
	// Version is, for example, "NVRTC 13.0".
	Version string
	// options are passed to every compilation. One of them is the folder of the toolkit's headers, such as
	// cuda_fp16.h.
	options []string
	// needsExtraction holds the kernels, by Program.identity, that have compiled only without their host code. Each
	// has the logs that led there, so that its other configurations compile at the first attempt.
	needsExtraction sync.Map

	version           func(major, minor *int32) int32
	errorString       func(status int32) string
	createProgram     func(program *uintptr, source, name string, headers int32, contents, names **byte) int32
	destroyProgram    func(program *uintptr) int32
	addNameExpression func(program uintptr, expression string) int32
	compileProgram    func(program uintptr, n int32, options **byte) int32
	loweredName       func(program uintptr, expression string, name **byte) int32
	logSize, codeSize func(program uintptr, size *uint64) int32
	log, code         func(program uintptr, to *byte) int32
}

// oldestMajor is the oldest major version of CUDA that gpudyno supports.
const oldestMajor = 12

// OpenCompiler loads the newest NVRTC whose output runs on a driver of the given CUDA major version.
func OpenCompiler(driverMajor int) (*Compiler, error) {
	dirs := toolkitDirs()
	for major := max(driverMajor, oldestMajor); major >= oldestMajor; major-- {
		for _, dir := range append([]string{""}, dirs...) {
			lib, err := openLibrary(filepath.Join(dir, fmt.Sprintf("libnvrtc.so.%d", major)))
			if err != nil {
				continue
			}
			// NVRTC opens its builtins library by name. Outside the loader's path, that only works if it is
			// already loaded.
			builtins, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf("libnvrtc-builtins.so.%d.*", major)))
			if dir != "" && len(builtins) > 0 {
				_, _ = openLibrary(builtins[0]) // a failure shows in the first compilation, with its cause
			}
			return bindCompiler(lib, append([]string{dir}, dirs...))
		}
	}
	return nil, fmt.Errorf("NVRTC not found: no libnvrtc.so.%d on the loader's path, under CUDA_HOME or in the active Python environment; "+
		"install the CUDA toolkit, or conda-forge's `cuda-version=%[1]d cuda-nvrtc cuda-cudart-dev`, and set CUDA_HOME to its folder", max(driverMajor, oldestMajor))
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
	for _, dir := range headerDirs(dirs, major) {
		c.options = append(c.options, "--include-path="+dir)
	}
	// Without --no-cache, NVRTC 12.9 and later would initialize the driver for their own cache.
	if major > 12 || minor >= 9 {
		c.options = append(c.options, "--no-cache")
	}
	return c, nil
}

// Program is a kernel's source and how to compile it.
type Program struct {
	Source string
	// Probe is code of our own that is compiled after the source.
	Probe string
	// Kernel is the function's C++ name, including any template arguments.
	Kernel string
	// IncludeDirs are searched for headers first.
	IncludeDirs []string
	Options     []string
	// Arch is the compute capability without its dot, such as 90.
	Arch int32
}

// name returns the file name that NVRTC is given. NVRTC searches that file's folder first for quoted headers,
// so a bare name would mean the working directory.
func (p Program) name() string {
	if len(p.IncludeDirs) == 0 {
		return "kernel.cu"
	}
	return filepath.Join(p.IncludeDirs[0], "kernel.cu")
}

// Binary is a compiled kernel.
type Binary struct {
	Cubin  []byte
	Symbol string
	// MissingHeaders are the system headers that the source includes and the kernel compiled without.
	MissingHeaders []string
	// SpillBytes is the size of each thread's register spill stores, if the assembler reported it.
	SpillBytes schemas.Opt[int32]
}

// compileText runs NVRTC once, on a text for the program and on headers that are given by name. If that fails, the
// error is a failedCompilation.
func (c *Compiler) compileText(p Program, source string, headers map[string]string) (Binary, error) {
	var program uintptr
	names, contents := make([]*byte, 0, len(headers)+1), make([]*byte, 0, len(headers)+1)
	for name, text := range headers {
		names, contents = append(names, cString(name)), append(contents, cString(text))
	}
	status := c.createProgram(&program, source+"\n"+p.Probe, p.name(), int32(len(headers)), unsafe.SliceData(contents), unsafe.SliceData(names))
	runtime.KeepAlive([][]*byte{names, contents})
	if status != 0 {
		return Binary{}, errors.New(c.errorString(status))
	}
	defer c.destroyProgram(&program)
	c.addNameExpression(program, p.Kernel)

	options := c.optionsFor(p)
	status = c.compileProgram(program, int32(len(options)), &options[0])
	runtime.KeepAlive(options)
	var symbol *byte
	if status == 0 {
		status = c.loweredName(program, p.Kernel, &symbol)
	}
	// The log can have a NUL before the assembler's errors too.
	log := strings.TrimSpace(strings.ReplaceAll(string(readOutput(program, c.logSize, c.log)), "\x00", ""))
	if status != 0 {
		return Binary{}, failedCompilation{log, c.errorString(status), p.Kernel}
	}
	if err := checkRedefinedParameters(log, p); err != nil {
		return Binary{}, err
	}
	binary := Binary{Cubin: readOutput(program, c.codeSize, c.code), Symbol: unix.BytePtrToString(symbol)}
	if len(binary.Cubin) == 0 {
		return binary, errors.New("the compiler options produce no machine code; remove those that name a virtual architecture")
	}
	_, properties, _ := strings.Cut(log, "Function properties for "+binary.Symbol)
	if match := spillPattern.FindStringSubmatch(properties); match != nil {
		n, err := strconv.ParseInt(match[1], 10, 32)
		binary.SpillBytes = schemas.Opt[int32]{V: int32(n), Valid: err == nil}
	}
	return binary, nil
}

var spillPattern = regexp.MustCompile(`(\d+) bytes spill stores`)

func (c *Compiler) optionsFor(p Program) (options []*byte) {
	texts := []string{fmt.Sprintf("--gpu-architecture=sm_%d", p.Arch), "--std=c++17"}
	// NVRTC refuses an option that is given twice, so the program's own options replace these defaults.
	for _, given := range p.Options {
		texts = slices.DeleteFunc(texts, func(ours string) bool {
			name, _, _ := strings.Cut(strings.TrimLeft(given, "-"), "=")
			return (name == "std" || name == "arch" || name == "gpu-architecture") && strings.Contains(ours, name)
		})
	}
	for _, dir := range p.IncludeDirs {
		texts = append(texts, "--include-path="+dir)
	}
	for _, text := range slices.Concat(texts, p.Options, c.options, []string{"--ptxas-options=-v"}) {
		options = append(options, cString(text))
	}
	return options
}

// readOutput reads one of a program's outputs through NVRTC's pair of functions for its size and its content.
func readOutput(program uintptr, size func(uintptr, *uint64) int32, get func(uintptr, *byte) int32) []byte {
	var n uint64
	size(program, &n)
	content := make([]byte, n+1)
	get(program, &content[0])
	return content[:n]
}

func cString(s string) *byte { return unsafe.SliceData(append([]byte(s), 0)) }
