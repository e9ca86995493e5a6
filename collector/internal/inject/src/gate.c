// Keeps the program's threads out of CUDA while recording is switched. If CUPTI is switched during a launch, it can lose
// all later kernels. Every wait here is limited, so a call that never returns cannot stop the others for good.
#include "tracer.h"

#include <errno.h>

// A launch can take this long if it loads its kernel.
#define MAX_CLOSING_NS (2 * SECOND)
#define MAX_CLOSING_AT_EXIT_NS (100 * MILLISECOND)
#define MAX_HELD_NS (200 * MILLISECOND)
#define POLL_NS (MILLISECOND / 20)

static atomic_int inside;
static atomic_bool closed;

void gate_enter(void) {
    inside++;
    if (!closed) return;
    inside--;
    int programs_errno = errno;
    for (int64_t until_ns = now_ns() + MAX_HELD_NS; closed && now_ns() < until_ns;) sleep_ns(POLL_NS);
    errno = programs_errno;
    inside++;
}

void gate_leave(void) {
    if (--inside < 0) inside++; // it entered before a reset
}

bool gate_is_empty(void) { return inside <= 0; }

void gate_close(void) {
    closed = true;
    for (int64_t since_ns = now_ns(); !gate_is_empty(); sleep_ns(POLL_NS))
        if (now_ns() - since_ns > (exiting ? MAX_CLOSING_AT_EXIT_NS : MAX_CLOSING_NS)) gate_reset(); // such as a thread that was canceled
}

void gate_open(void) { closed = false; }

void gate_reset(void) { inside = 0; }
