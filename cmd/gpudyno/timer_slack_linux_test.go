package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"golang.org/x/sys/unix"
)

// In a child process of TestTimerSlackDependsOnTheCommand, this prints the timer slack and exits.
func init() {
	if os.Getenv("PRINT_TIMER_SLACK") == "" {
		return
	}
	slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	fmt.Print(slack)
	syscall.Exit(0)
}

func TestTimerSlackDependsOnTheCommand(t *testing.T) {
	program, err := os.Executable()
	hubtest.Must(t, err)
	inherited, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	for _, c := range []struct {
		args  []string
		slack int
	}{
		{[]string{"agent"}, int(agentTimerSlack)},
		{[]string{"analyze"}, int(importTimerSlack)},
		{[]string{"run", "agent"}, inherited}, // a traced program would inherit it
		{nil, inherited},
	} {
		child := exec.CommandContext(t.Context(), program, c.args...)
		child.Env = append(os.Environ(), "PRINT_TIMER_SLACK=1")
		output, err := child.CombinedOutput()
		if err != nil || string(output) != fmt.Sprint(c.slack) {
			t.Errorf("%v: got the slack %s and the error %v, want %d", c.args, output, err, c.slack)
		}
	}
}
