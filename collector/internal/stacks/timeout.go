package stacks

import "time"

// fileTimeout is how long the recording waits for a file. The program's records pile up meanwhile.
const fileTimeout = time.Second

// fileGuard keeps a file system that hangs, such as an NFS mount whose server is down, from stopping the recording.
// Its zero value is ready for use.
type fileGuard struct {
	// stuck is closed once the read that timed out has returned. It is nil if there was none.
	stuck chan struct{}
}

// readGuarded returns the result of read, or fallback if that takes longer than fileTimeout. A system call cannot be cancelled,
// so read is then left running, and must not change anything shared. No other read is tried until it has returned.
func readGuarded[T any](guard *fileGuard, fallback T, read func() T) T {
	if guard.stuck != nil {
		select {
		case <-guard.stuck:
			guard.stuck = nil
		default:
			return fallback
		}
	}
	var result T
	done := make(chan struct{})
	go func() { result = read(); close(done) }()
	select {
	case <-done:
		return result
	case <-time.After(fileTimeout):
		guard.stuck = done
		return fallback
	}
}
