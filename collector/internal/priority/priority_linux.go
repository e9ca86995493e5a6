package priority

import (
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// checkInterval is short enough that the traced program's queue of records outlasts it.
	checkInterval = 250 * time.Millisecond
	// minSpareCores leaves a core for this process, and one for the error of the kernel's count.
	minSpareCores = 2
)

// IdleWhileCoresAreSpare gives this process the policy SCHED_IDLE whenever some of its cores are idle, until restore is
// called. It does nothing if the process could not leave that policy again.
func IdleWhileCoresAreSpare() (restore func()) {
	if !canLeaveIdle() {
		return func() {}
	}
	var meter idleMeter
	return follow(time.Tick(checkInterval), func() bool { return meter.spareCores() >= minSpareCores })
}

// canLeaveIdle reports whether this process has the usual policy, and CAP_SYS_NICE or an RLIMIT_NICE that lets it return there.
func canLeaveIdle() bool {
	answer := make(chan bool)
	var try func()
	try = func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread would outlive its goroutine, so hold it until another thread has tried.
			defer runtime.UnlockOSThread()
			var other sync.WaitGroup
			other.Go(try)
			other.Wait()
			return
		}
		// The thread stays locked, so it ends with the goroutine, also if it is stuck at idle.
		found, err := unix.SchedGetAttr(0, 0)
		answer <- err == nil && found.Policy == unix.SCHED_NORMAL && setPolicy(0, unix.SCHED_IDLE) && setPolicy(0, unix.SCHED_NORMAL)
	}
	go try()
	return <-answer
}

// follow sets the policy after each tick, by what spare says.
func follow(ticks <-chan time.Time, spare func() bool) (restore func()) {
	var done sync.WaitGroup
	stop := make(chan struct{})
	done.Go(func() {
		runtime.LockOSThread() // this thread keeps its priority
		defer runtime.UnlockOSThread()
		defer setOtherThreads(unix.SCHED_NORMAL)
		for {
			select {
			case <-stop:
				return
			case <-ticks:
			}
			if spare() {
				setOtherThreads(unix.SCHED_IDLE)
			} else {
				setOtherThreads(unix.SCHED_NORMAL)
			}
		}
	})
	return func() { close(stop); done.Wait() }
}

// setOtherThreads repeats until no thread needs the change, because a new thread inherits the policy of its creator.
func setOtherThreads(policy uint32) {
	for changed := true; changed; {
		changed = false
		threads, _ := procfs.AllThreads(os.Getpid()) // without /proc, no policy is ever changed
		for _, thread := range threads {
			changed = thread.PID != unix.Gettid() && setPolicy(thread.PID, policy) || changed
		}
	}
}

// setPolicy reports whether it changed a thread's policy. It keeps the thread's nice value.
func setPolicy(thread int, policy uint32) bool {
	found, err := unix.SchedGetAttr(thread, 0)
	return err == nil && found.Policy != policy && unix.SchedSetAttr(thread, &unix.SchedAttr{Policy: policy, Nice: found.Nice}, 0) == nil
}

// idleMeter measures the idle time of the cores that this process may use.
type idleMeter struct {
	at          time.Time
	idleSeconds float64
}

// spareCores returns the mean number of idle cores since the previous call, or 0 if that is unknown.
func (m *idleMeter) spareCores() float64 {
	var allowed unix.CPUSet
	fs, err := procfs.NewDefaultFS()
	if err != nil || unix.SchedGetaffinity(0, &allowed) != nil {
		return 0
	}
	stat, err := fs.Stat()
	if err != nil {
		return 0
	}
	before := *m
	*m = idleMeter{at: time.Now()}
	for number, core := range stat.CPU {
		if allowed.IsSet(int(number)) {
			m.idleSeconds += core.Idle + core.Iowait
		}
	}
	if before.at.IsZero() {
		return 0
	}
	return (m.idleSeconds - before.idleSeconds) / m.at.Sub(before.at).Seconds()
}
