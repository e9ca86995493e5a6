package main

/*
#include <signal.h>

static sigset_t ignored;

// This runs before Go's runtime puts its own handlers in place.
__attribute__((constructor)) static void note_ignored(void) {
    struct sigaction action;
    sigemptyset(&ignored);
    for (int s = 1; s < NSIG; s++)
        if (sigaction(s, 0, &action) == 0 && action.sa_handler == SIG_IGN) sigaddset(&ignored, s);
}

static int was_ignored(int s) { return sigismember(&ignored, s); }
*/
import "C"

import (
	"os"
	"syscall"
)

// ignoredAtStart says whether a program must inherit a signal as ignored, as under nohup, a script's & or its empty trap.
func ignoredAtStart(s os.Signal) bool {
	number, ok := s.(syscall.Signal)
	return ok && C.was_ignored(C.int(number)) == 1
}
