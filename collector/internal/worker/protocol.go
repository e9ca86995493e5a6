// Package worker runs and times kernels in a child process. After a kernel faults, every CUDA call in its
// process fails, and a kernel that never ends can only be stopped by killing its process. So the parent must
// be able to replace the process.
//
// parent.go is the parent's side. The child starts in child.go, and runs kernels through a runner.
package worker

import (
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/sampling"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// The parent sends requests encoded as gob, and the child answers each with one or more replies. These travel
// through their own pipes, because kernels can print to standard output. The variable workerEnv marks a
// process as the child. Its value is viaPipes, or, under Nsight Compute, the path of a file of requests.
const (
	workerEnv = "GPUDYNO_WORKER"
	viaPipes  = "pipes"
)

// request has exactly one field set. A child receives Devices, Setup and SetReference in that order, and then
// any number of the other three.
type request struct {
	Devices      []int32
	Setup        *Setup
	SetReference *Reference
	Time         *Job
	// RunOnce launches a program without timing it.
	RunOnce *Program
	Peaks   bool
}

// reply is the final answer to a request if Done is set. Otherwise it is a heartbeat, which restarts the
// parent's timeout.
type reply struct {
	Done     bool
	Hardware []Hardware
	Outcome  Outcome
	Peaks    Peaks
	// FatalError is an error that would occur with any configuration.
	FatalError string
}

// Hardware describes the GPU of one member.
type Hardware struct {
	Device schemas.Device
	// CUDAVersion is what the driver supports, as 1000 * major + 10 * minor.
	CUDAVersion int32
	PowerLimitW schemas.Opt[float64]
}

// Arch returns the compute capability without its dot, such as 90.
func (h Hardware) Arch() int32 { return 10*h.Device.ComputeMajor.V + h.Device.ComputeMinor.V }

// Setup is what stays the same from job to job.
type Setup struct {
	// Tools is ToolsSource, compiled for each architecture.
	Tools                map[int32]cuda.Binary
	Arguments, Constants []spec.Argument
	// Outputs are the indexes of the arguments to check. If there are none, the arguments that the Reference
	// writes to are checked.
	Outputs []int
	// Unchecked turns off all checking of outputs.
	Unchecked bool
	// Expected holds the expected content of outputs by argument index. It overrides what the Reference
	// computes.
	Expected map[int]spec.Argument
	// Absolute and Relative override the default tolerances.
	Absolute, Relative schemas.Opt[float64]
}

// Program is a configuration, compiled for each architecture.
type Program struct {
	Binaries     map[int32]cuda.Binary
	LaunchConfig cuda.LaunchConfig
	// Scratch passes the scratch buffers as arguments too, and Next holds further kernels that are timed with
	// this one as a single launch. Only a spec's reference uses these two.
	Scratch bool
	Next    []Program
}

// Reference is a program whose run shows which buffers are outputs, and what they should contain.
type Reference struct {
	Program
	// Poison tests which outputs are written without being read, by filling them with NaN first. That can make
	// a kernel fault.
	Poison bool
}

// Job is one configuration to check and time.
type Job struct {
	Program
	Plan sampling.Plan
	Hot  bool
	// Energy, if positive, is how long to measure the power for.
	Energy time.Duration
}

// Launch is one timed launch. Its times are Unix nanoseconds.
type Launch struct {
	CallStartNS, CallEndNS, StartNS, EndNS int64
}

// Outcome is the result of a Job or a Reference.
type Outcome struct {
	Status schemas.Status
	Error  string
	// Checked is whether any output was compared.
	Checked bool
	// Corrupted means that memory which should be constant has changed, so the child must be replaced.
	Corrupted bool
	// Retry means that an earlier configuration or the host may have caused the failure, so the job should run
	// again in a new child.
	Retry bool

	// Launches is indexed by member and then by sample. WallMS is indexed by sample, and is set only if there
	// are several members.
	Launches  [][]Launch
	WallMS    []float64
	StoppedBy string
	Clocks    Clocks
	PowerW    schemas.Opt[float64]

	// The kernel's resource use is missing if it did not load. SharedBytes is static plus dynamic shared
	// memory.
	Registers, SharedBytes, LocalBytes schemas.Opt[int32]
	OccupancyPct                       schemas.Opt[float64]
}

// Clocks summarizes the SM clocks during sampling. DropPct is the largest fall of any one GPU's clock, from
// its highest to its lowest reading.
type Clocks struct {
	LowestMHz    schemas.Opt[int32]
	DropPct      float64
	EventReasons schemas.Opt[int64]
}

// Peaks holds the measured limits of the first member's GPU: the bandwidth of a copy in device memory and of
// one within the L2 cache, the rate of 32-bit multiply-adds, and the GPU time that an empty launch takes.
type Peaks struct {
	GBPerS, L2GBPerS, TFLOPS, LaunchNS schemas.Opt[float64]
}
