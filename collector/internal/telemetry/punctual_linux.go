package telemetry

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// punctually takes the thread's timer slack away for a while, so that a sleep in the driver ends on time.
func punctually(calls func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0) // where that is refused, the agent has no slack either
	calls()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
}
