package priority

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func countIdleThreads(t *testing.T) (idle, others int) {
	threads, err := procfs.AllThreads(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	for _, thread := range threads {
		if attr, err := unix.SchedGetAttr(thread.PID, 0); err == nil && attr.Policy == unix.SCHED_IDLE {
			idle++
		} else if err == nil {
			others++
		}
	}
	return idle, others
}

func TestProcessIsIdleOnlyWhileCoresAreSpare(t *testing.T) {
	if !canLeaveIdle() {
		t.Skip("needs CAP_SYS_NICE")
	}
	ticks, asked, spare := make(chan time.Time), make(chan struct{}), make(chan bool)
	restore := follow(ticks, func() bool { asked <- struct{}{}; return <-spare })
	ticks <- time.Time{}
	<-asked
	for _, isSpare := range []bool{true, false, true} {
		spare <- isSpare
		ticks <- time.Time{} // taken only once the policy is set
		<-asked
		if idle, others := countIdleThreads(t); (idle > 0) != isSpare || isSpare && others >= idle {
			t.Errorf("with spare cores %t, %d threads are idle and %d are not", isSpare, idle, others)
		}
	}
	spare <- true
	restore()
	if idle, _ := countIdleThreads(t); idle > 0 {
		t.Errorf("%d threads are still idle", idle)
	}
}

func TestBusyCoreIsNotSpare(t *testing.T) {
	runtime.LockOSThread() // the thread ends with the test, and its affinity with it
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	for core := 0; one.Count() == 0; core++ {
		if allowed.IsSet(core) {
			one.Set(core)
		}
	}
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		t.Fatal(err)
	}
	var meter idleMeter
	first := meter.spareCores()
	for began := time.Now(); time.Since(began) < checkInterval; {
		unix.Gettid()
	}
	if busy := meter.spareCores(); first != 0 || busy > 0.5 || meter.idleSeconds <= 0 {
		t.Errorf("%v cores are spare at first and %v while busy, after %v idle seconds", first, busy, meter.idleSeconds)
	}
}
