package main

import (
	"os"
	"runtime"
	"time"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"
)

const (
	// timerSlack is how late the kernel may end a sleep. Go's monitor thread takes sleeps of 20 µs for
	// as long as any goroutine works, which would be a fifth of an agent's CPU.
	timerSlack = 2 * time.Millisecond
	// restarted is set in the environment of a process that has its slack.
	restarted = "_GPUDYNO_RESTARTED"
)

// natsStatFile is what the NATS server's package reads every second, server or none, until a read
// fails. It has no other switch, and would be another fifth.
//
//go:linkname natsStatFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var natsStatFile string

// wakeSeldom is for an agent that has no pipeline in its own process, and so spends much of its CPU on
// waking threads. It starts the program again, in place, so it must come before anything is read or printed.
//
//go:norace
func wakeSeldom() {
	if program, err := os.Executable(); err == nil && os.Getenv(restarted) == "" {
		// A thread can set only its own slack, and the monitor is older than main. So it has to inherit it.
		runtime.LockOSThread()
		if unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0) == nil {
			_ = unix.Exec(program, os.Args, append([]string{restarted + "=1"}, os.Environ()...)) // a refusal costs only CPU
		}
		runtime.UnlockOSThread()
	}
	runtime.GOMAXPROCS(1)
	runtime.MemProfileRate = 0
	natsStatFile = natsStatFile[:0] // only the length changes, so a read meanwhile is sound
}
