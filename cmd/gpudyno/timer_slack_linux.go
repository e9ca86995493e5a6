package main

/*
#include <string.h>
#include <sys/prctl.h>

enum { agent_slack_ns = 10 * 1000 * 1000, import_slack_ns = 1000 * 1000 };

#ifdef __GLIBC__ // other C libraries do not pass the arguments to constructors
__attribute__((constructor)) static void set_timer_slack(int argc, char **argv) {
    if (argc < 2) return;
    if (strcmp(argv[1], "agent") == 0) prctl(PR_SET_TIMERSLACK, (unsigned long)agent_slack_ns, 0UL, 0UL, 0UL);
    if (strcmp(argv[1], "analyze") == 0 || strcmp(argv[1], "import") == 0) prctl(PR_SET_TIMERSLACK, (unsigned long)import_slack_ns, 0UL, 0UL, 0UL);
}
#endif
*/
import "C"

import "time"

// The timer slack is how late the kernel may end a sleep. While any goroutine works, the Go runtime's monitor thread
// (sysmon) sleeps for only 20 µs at a time. The slack stretches those sleeps, which halves the context switches.
//
// The C constructor above sets the slack before the Go runtime starts, so that every thread inherits it. Go code runs
// too late: the monitor thread already exists, and changing another thread's slack needs CAP_SYS_NICE. The constructor
// checks the command's name, because a program under `gpudyno run` would inherit the slack too. It is not in
// package agent, because there it would run in every program that imports that package.
const (
	// agentTimerSlack saves `gpudyno agent` about 0.01% of a core.
	agentTimerSlack = time.Duration(C.agent_slack_ns)
	// importTimerSlack saves `gpudyno import` and `analyze` about 2% of their CPU time.
	importTimerSlack = time.Duration(C.import_slack_ns)
)
