// Package worker times kernels in a child process. After a kernel faults, every CUDA call in its
// process fails, and one that never ends can only be killed; so the process must be replaceable.
package worker

import (
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/sampling"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// The parent sends requests as gob, and the child answers each with replies. They use descriptors
// of their own, as kernels print to standard output. Under a profiler, the marker's value is
// instead the path of a file of requests.
const (
	marker    = "GPUDYNO_WORKER"
	viaPipes  = "pipes"
	requestFD = 3
	replyFD   = 4
)

// request has one field set. A child gets them in this order, and the last three any number of times.
type request struct {
	Devices []int32
	Setup   *Setup
	Learn   *Lesson
	Time    *Job
	// Once launches a program and times nothing.
	Once  *Program
	Peaks bool
}

// reply is the last to a request if Done is set, and else the child saying that it is getting on.
type reply struct {
	Done     bool
	Hardware []Hardware
	Outcome  Outcome
	Peaks    Peaks
	// Fatal is a fault that no other configuration would mend.
	Fatal string
}

// Hardware is the GPU of one member.
type Hardware struct {
	Device schemas.Device
	// CUDAVersion is what the driver supports, as 1000 * major + 10 * minor.
	CUDAVersion int32
	PowerLimitW schemas.Opt[float64]
}

// Arch is the compute capability without its dot.
func (h Hardware) Arch() int32 { return 10*h.Device.ComputeMajor.V + h.Device.ComputeMinor.V }

// Setup is what stays the same from job to job.
type Setup struct {
	// Tools is ToolsSource, compiled for each architecture.
	Tools                map[int32]cuda.Binary
	Arguments, Constants []spec.Argument
	// Outputs are the arguments to check. If there are none, they are those that the Lesson changes.
	Outputs   []int
	Unchecked bool
	// Expected replaces the Lesson's results.
	Expected           map[int]spec.Argument
	Absolute, Relative schemas.Opt[float64]
}

// Program is a configuration, compiled for each architecture.
type Program struct {
	Binaries map[int32]cuda.Binary
	Shape    cuda.Shape
	// A reference gets the scratch buffers too, and can have further kernels, which count as one launch with it.
	Scratch bool
	Then    []Program
}

// Lesson is a program that shows which buffers change, and to what.
type Lesson struct {
	Program
	// Poison finds out which outputs are written without being read. That can make a kernel fault.
	Poison bool
}

// Job is one configuration to check and time.
type Job struct {
	Program
	Plan sampling.Plan
	Hot  bool
	// Energy, if positive, is for how long to measure that.
	Energy time.Duration
}

// Launch is one timed launch. Its times are Unix nanoseconds.
type Launch struct {
	CallStartNS, CallEndNS, StartNS, EndNS int64
}

// Outcome is the result of a Job or a Lesson.
type Outcome struct {
	Status schemas.Status
	Error  string
	// Checked is whether any output was compared.
	Checked bool
	// Spoiled says that the process must be replaced, as memory that should be constant has changed.
	Spoiled bool
	// Doubtful says that the failure may be an earlier configuration's fault, or the host's.
	Doubtful bool

	// Launches is by member, and then by sample. WallMS is by sample, for several members.
	Launches  [][]Launch
	WallMS    []float64
	StoppedBy string
	Clocks    Clocks
	PowerW    schemas.Opt[float64]

	// The kernel's resources are missing if it did not load. SharedBytes is static and dynamic.
	Registers, SharedBytes, LocalBytes schemas.Opt[int32]
	OccupancyPct                       schemas.Opt[float64]
}

// Clocks is what the sensors showed while samples were taken. DropPct is the most that one GPU's clock moved.
type Clocks struct {
	LowestMHz    schemas.Opt[int32]
	DropPct      float64
	EventReasons schemas.Opt[int64]
}

// Peaks is what the first member's GPU reaches in a copy, in one within its L2 cache, and in 32-bit
// multiply-adds, and what a queued launch costs it.
type Peaks struct {
	GBPerS, L2GBPerS, TFLOPS, LaunchNS schemas.Opt[float64]
}
