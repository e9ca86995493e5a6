package agent

import (
	"os"
	"runtime"
	_ "unsafe" // for go:linkname
)

// An agent works for a few milliseconds each second, so much of its CPU time goes into waking threads.
// The figures below are shares of one core, for an agent that samples one stub GPU each second and sends to a hub.
// With the measures in this file, and the timer slack that cmd/gpudyno/timer_slack_linux.go sets, it takes 0.08%.
// A real driver adds 0.1 to 0.2%.

// gpuProcDir has an entry for each GPU, and can be read before NVML is initialized.
var gpuProcDir = "/proc/driver/nvidia/gpus"

// natsStatFile is the path of /proc/PID/stat in the NATS server's pse package. That package's init function starts
// to read the file every second, even in a process that runs no NATS server. It has no switch, but stops permanently
// when a read fails. Emptying the path saves 0.02 to 0.03% of a core, a tenth of what an agent costs on a real GPU.
// TestReduceWakeups fails if a new version of NATS renames the variable.
//
//go:linkname natsStatFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var natsStatFile string

// reduceWakeups tunes the whole process for an agent whose hub runs elsewhere.
//
//go:norace
func reduceWakeups() {
	// With fewer processors than GPUs, the GPUs' goroutines would wait for the Go runtime's monitor thread,
	// which the timer slack has slowed down, to hand over a processor that is blocked in the driver.
	gpus, _ := os.ReadDir(gpuProcDir)
	runtime.GOMAXPROCS(max(1, len(gpus)))
	runtime.MemProfileRate = 0
	natsStatFile = natsStatFile[:0] // only the string's length changes, so a concurrent read is safe
}
