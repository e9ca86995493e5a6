package bench

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/build"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/schemas"
)

// maxThreadsPerBlock is the same on every CUDA GPU.
const maxThreadsPerBlock = 1024

// errorLinePattern matches the lines of a compiler's error that do not quote code.
var errorLinePattern = regexp.MustCompile(`(?m)^\S.*`)

// Checked describes a configuration that Check has compiled.
type Checked struct {
	Kernel     string             `json:"kernel"`
	Config     schemas.Config     `json:"config"`
	Grid       [3]int32           `json:"grid"`
	Block      [3]int32           `json:"block"`
	SpillBytes schemas.Opt[int32] `json:"spill_bytes"`
	Compiler   string             `json:"compiler"`
	// MissingHeaders are the headers in angle brackets that were not found, and that the kernel compiled without.
	MissingHeaders []string `json:"-"`
}

// Check compiles a spec's default configuration, with the given changes, and its reference kernel. It also
// compares the number and widths of the arguments with the kernel's. It needs no GPU. arch is a compute capability without its dot, such as 90.
func Check(ctx context.Context, name string, sizes map[string]int64, changes map[string]string, arch int32) (c Checked, err error) {
	s, err := loadSpec(name, sizes)
	if err != nil {
		return c, err
	}
	config, err := s.Configure(changes)
	if err != nil {
		return c, err
	}
	if s, err = s.WithTypes(s.TypesOf(config)); err != nil {
		return c, err
	}
	launch, err := s.Launch(config)
	if err != nil {
		return c, err
	}
	if block := launch.Block; float64(block[0])*float64(block[1])*float64(block[2]) > maxThreadsPerBlock {
		return c, fmt.Errorf("%s: a block of %v is over CUDA's limit of %d threads", name, block, maxThreadsPerBlock)
	}
	builder, err := build.New(cuda.NewestMajor, "", "")
	if err != nil {
		return c, err
	}
	defer builder.Close()
	compile := func(program cuda.Program) (cuda.Binary, error) {
		job := builder.Start(program)
		select {
		case <-ctx.Done():
			return cuda.Binary{}, ctx.Err()
		case <-job.Done:
			return job.Binary, job.Err
		}
	}
	program := programOf(s, launch, arch)
	program.Probe = s.SignatureProbe(launch)
	binary, err := compile(program)
	if err != nil {
		// An error in the source causes more errors in the probe, so see whether the source has one of its own.
		probeErr := err
		program.Probe = ""
		if _, err = compile(program); err == nil {
			return c, fmt.Errorf("the args of %s do not match the kernel:\n%s", name, strings.Join(errorLinePattern.FindAllString(probeErr.Error(), -1), "\n"))
		}
	}
	for i := 0; err == nil && i < len(s.Reference); i++ {
		_, err = compile(programOf(s, s.Reference[i], arch))
	}
	if err != nil {
		return c, fmt.Errorf("%s does not compile:\n%w", name, err)
	}
	return Checked{launch.Kernel, config, launch.Grid, launch.Block, binary.SpillBytes, builder.Version, binary.MissingHeaders}, nil
}

// MissingHeadersWarning describes the MissingHeaders of a kernel.
func MissingHeadersWarning(names []string) string {
	return "the kernel was compiled without " + strings.Join(names, " and ") + "; if it uses an overload or a specialization from there, list the header's folder under include"
}
