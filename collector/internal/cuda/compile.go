package cuda

import (
	"errors"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/devicecode"
)

// maxAttempts limits the compilations of one program. Each missing header takes one, as NVRTC stops there.
const maxAttempts = 40

// Compile compiles a program to machine code. If NVRTC refuses the source as it is, Compile takes out the host code
// and tries again. An error holds the compiler's messages.
func (c *Compiler) Compile(p Program) (Binary, error) {
	if logs, known := c.needsExtraction.Load(p.identity()); known {
		return c.compileDeviceCode(p, logs.([]string))
	}
	binary, err := c.compileText(p, p.Source, nil)
	failed, is := errors.AsType[failedCompilation](err)
	// If the assembler has run, the source was fine, and only another kernel in it could be to blame.
	if !is || strings.Contains(failed.log, "ptxas") && strings.Count(p.Source, "__global__") == 1 {
		return binary, err
	}
	return c.compileDeviceCode(p, nil)
}

// identity is the same for all configurations of a kernel, whose parameters are the macros before the first #line.
func (p Program) identity() string {
	name, _, _ := strings.Cut(p.Kernel, "<")
	_, source, _ := strings.Cut(p.Source, "#line ")
	return name + "\n" + source
}

// compileDeviceCode compiles what the kernel needs of the source. logs are those of earlier attempts.
func (c *Compiler) compileDeviceCode(p Program, logs []string) (Binary, error) {
	unit := devicecode.Extract(p.Source, p.name(), p.Kernel, p.IncludeDirs)
	for _, log := range logs {
		unit.RemoveErrors(log)
	}
	// This option admits what nvcc lets device code use without __device__: constants and constexpr functions.
	if !slices.ContainsFunc(p.Options, func(o string) bool { return o == "-default-device" || o == "--device-as-default-execution-space" }) {
		p.Options = append(slices.Clip(p.Options), "-default-device")
	}
	for attempt := 1; ; attempt++ {
		source, headers := unit.Text()
		binary, err := c.compileText(p, source, headers)
		failed, is := errors.AsType[failedCompilation](err)
		switch {
		case err == nil:
			c.needsExtraction.LoadOrStore(p.identity(), logs)
			binary.MissingHeaders = unit.MissingHeaders()
			return binary, unit.CheckConditions(p.Options)
		case !is:
			return binary, err
		case attempt == maxAttempts || !unit.RemoveErrors(failed.log):
			return binary, withAdvice(failed, unit)
		}
		logs = append(slices.Clip(logs), failed.log)
	}
}
