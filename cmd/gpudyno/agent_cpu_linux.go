package main

import (
	"os"
	"os/exec"
	"runtime"
	"time"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"
)

const (
	// timerSlack is how late the kernel may end a sleep. Go's monitor thread takes sleeps of 20 µs for
	// as long as any goroutine works, which would be a fifth of an agent's CPU.
	timerSlack = 10 * time.Millisecond
	// restarted is set in the environment of a process that has its slack.
	restarted = "_GPUDYNO_RESTARTED"
)

// gpuFolder has an entry for each GPU, before NVML is started.
var gpuFolder = "/proc/driver/nvidia/gpus"

// natsStatFile is what the NATS server's package reads every second, server or none, until a read
// fails. It has no other switch, and would be another fifth.
//
//go:linkname natsStatFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var natsStatFile string

// An agent starts again, in place, to get its slack: a thread can set only its own, and the monitor is
// older than this. Only here does it run on the first thread, whose parent-death signal it keeps, and
// with no handler that could swallow a signal.
func init() {
	if len(os.Args) < 2 || os.Args[1] != "agent" {
		return
	}
	if os.Getenv(restarted) != "" {
		_ = os.Unsetenv(restarted)
		return
	}
	// This path keeps the name of a link. It is not the running file if the loader was started by hand.
	path, _ := exec.LookPath(os.Args[0])
	named, _ := os.Stat(path)
	running, _ := os.Stat("/proc/self/exe")
	if os.SameFile(named, running) && unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0) == nil {
		_ = unix.Exec(path, os.Args, append([]string{restarted + "=1"}, os.Environ()...)) // a refusal costs only CPU
	}
}

// wakeSeldom is for an agent that has no pipeline in its own process, and so spends much of its CPU on
// waking threads. With fewer processors than GPUs, these would wait for the sleepy monitor to take turns.
//
//go:norace
func wakeSeldom() {
	gpus, _ := os.ReadDir(gpuFolder)
	runtime.GOMAXPROCS(max(1, len(gpus)))
	runtime.MemProfileRate = 0
	natsStatFile = natsStatFile[:0] // only the length changes, so a read meanwhile is sound
}
