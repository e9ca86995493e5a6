package cuda

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/devicecode"
)

// maxLogBytes limits the compiler log in an error. The start of the log is kept, because it has the cause.
const maxLogBytes = 3000

// failedCompilation is an error that NVRTC has reported.
type failedCompilation struct{ log, status, kernel string }

var (
	// messagePattern matches the first line of one of NVRTC's messages. The lines after it quote the source.
	messagePattern = regexp.MustCompile(`^(ptxas |\d+ (catastrophic )?errors? detected|Compilation terminated|Remark: |\S.*: (catastrophic )?(error|warning|remark)\b)`)
	noisePattern   = regexp.MustCompile(`^(ptxas +(info|warning|\.)|\d+ (catastrophic )?errors? detected|Compilation terminated|Remark: |\S[^"]*?: (warning|remark)\b)`)
	headerPattern  = regexp.MustCompile(`open source file "([^"]+)"`)
)

// Error returns the log's errors without its warnings and statistics, so that the first line has the cause.
func (f failedCompilation) Error() string {
	var text strings.Builder
	keep := true
	for line := range strings.Lines(f.log) {
		if messagePattern.MatchString(line) {
			keep = !noisePattern.MatchString(line)
		}
		if keep && strings.TrimSpace(line) != "" {
			text.WriteString(line)
		}
	}
	errors := strings.TrimSpace(text.String())
	switch {
	case f.log == "":
		return fmt.Sprintf("the source has no __global__ function %s (%s)", f.kernel, f.status)
	case strings.HasPrefix(errors, "__nv_name_map"):
		first, _, _ := strings.Cut(errors, "\n")
		_, cause, _ := strings.Cut(first, "error: ")
		return fmt.Sprintf("the source has no __global__ function %s (%s)", f.kernel, cause)
	}
	return fmt.Sprintf("%.*s", maxLogBytes, cmp.Or(errors, f.log))
}

var (
	pytorchNamePattern   = regexp.MustCompile(`\b(torch|at|c10)(::|")|\b(AT|TORCH|C10)_`)
	deviceRuntimePattern = regexp.MustCompile(`device-side kernel launch|identifier "cuda[A-Z]\w+" is undefined`)
	undeclaredPattern    = regexp.MustCompile(`is undefined|is not a template|must be a (class or )?namespace name|has no member`)
)

// withAdvice adds to the error of a kernel's device code what the user can do about it, if that is known.
func withAdvice(f failedCompilation, unit *devicecode.Unit) error {
	text, advice := f.Error(), ""
	header := headerPattern.FindStringSubmatch(text)
	const search = "Headers are searched for beside the source, and in the folders that the spec lists under include."
	switch missing := unit.MissingHeaders(); {
	case header != nil && devicecode.IsToolkitHeader(header[1]):
		folder, _, _ := strings.Cut(header[1], "/")
		condaPackage := cmp.Or(map[string]string{"curand_kernel.h": "libcurand-dev", "crt": "cuda-crt"}[folder], "cuda-cudart-dev")
		advice = "That header comes with the CUDA toolkit: install it, or conda-forge's " + condaPackage + ", and set CUDA_HOME to its folder."
	case header != nil:
		advice = search
	case unit.Includes(devicecode.IsPyTorchHeader) && pytorchNamePattern.MatchString(text):
		advice = "Of PyTorch, a kernel can use at::Half, at::BFloat16 and the PackedTensorAccessor types, as its headers need a host compiler. " +
			"Replace any other name with plain CUDA, and pass a tensor as a pointer and its sizes."
	case deviceRuntimePattern.MatchString(text):
		advice = "gpudyno cannot run a kernel that launches other kernels or calls CUDA's runtime."
	case missing != nil && undeclaredPattern.MatchString(text):
		advice = fmt.Sprintf("The kernel may need %s, which was not found. %s", strings.Join(missing, " or "), search)
	default:
		return f
	}
	return fmt.Errorf("%w\n%s", f, advice)
}

var redefinition = regexp.MustCompile(`(?m)^(.*): warning .*redefinition of macro "(\w+)"`)

// checkRedefinedParameters returns an error if the source defines a tuning parameter itself, because the tuned
// value would then be ignored. The parameters are the macros before the first #line.
func checkRedefinedParameters(log string, p Program) error {
	parameters, _, _ := strings.Cut(p.Source, "#line ")
	for _, match := range redefinition.FindAllStringSubmatch(log, -1) {
		if strings.Contains(parameters, "#define "+match[2]+" ") {
			return fmt.Errorf("%s: the source defines the parameter %s itself; put that #define between #ifndef %[2]s and #endif", match[1], match[2])
		}
	}
	return nil
}
