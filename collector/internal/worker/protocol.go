// Package worker times kernels in a child process. After a kernel faults, every CUDA call in its
// process fails, and one that never ends can only be killed; so the process must be replaceable.
package worker

import (
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// The parent sends a Setup and then Jobs, as gob. The child answers each with replies. They use
// descriptors of their own, as kernels print to standard output.
const (
	marker    = "GPUDYNO_WORKER"
	requestFD = 3
	replyFD   = 4
)

// Setup is what stays the same from job to job.
type Setup struct {
	Device    int32
	Arguments []spec.Argument
}

// Hardware is what the child found.
type Hardware struct {
	Device schemas.Device
	// CUDAVersion is what the driver supports, as 1000 * major + 10 * minor.
	CUDAVersion int32
}

// Job is one configuration to time.
type Job struct {
	Binary      cuda.Binary
	Grid, Block [3]int32
	SharedBytes int32
	// Budget is how long to sample for, after the warm-up.
	Budget time.Duration
}

// Launch is one timed launch. Its times are Unix nanoseconds.
type Launch struct {
	CallStartNS, CallEndNS, StartNS, EndNS int64
}

// Outcome is the result of a Job.
type Outcome struct {
	Status   schemas.Status
	Error    string
	Launches []Launch
	// The kernel's resources are missing if it did not load. SharedBytes is static and dynamic.
	Registers, SharedBytes, LocalBytes schemas.Opt[int32]
}

// reply has one field set, or none: that is the child saying that it is getting on.
type reply struct {
	Hardware *Hardware
	Outcome  *Outcome
	// Fatal is a fault that no other configuration would mend.
	Fatal string
}
