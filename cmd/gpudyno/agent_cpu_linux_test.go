package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server/pse"
	"golang.org/x/sys/unix"
)

// An upgrade of NATS could rename the variable that is reached by its name, and the linker would not object.
func TestWakingSeldom(t *testing.T) {
	if os.Getenv("WAKE_SELDOM") != "" {
		wakeSeldom()
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		reads := pse.ProcUsage(new(float64), new(int64), new(int64)) == nil
		fmt.Println(os.Getpid(), os.Getenv(restarted), slack, runtime.GOMAXPROCS(0), reads)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "WAKE_SELDOM=1", "GORACE=atexit_sleep_ms=0")
	output, err := child.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if want := fmt.Sprintln(child.Process.Pid, 1, timerSlack.Nanoseconds(), 1, false); !strings.HasPrefix(string(output), want) {
		t.Errorf("PID, restarted, slack, processors and whether NATS reads: got %swant %s", output, want)
	}
}
