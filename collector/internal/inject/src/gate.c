// Keeps the program's threads out of CUDA while recording is switched. If CUPTI is switched during a launch, it can lose
// all later kernels. Every wait here is limited, so a call that never returns cannot stop the others for good.
#include "cupti_api.h"

#include <errno.h>

#define MAX_CLOSING_NS (100 * MILLISECOND)
#define MAX_HELD_NS (2 * MAX_CLOSING_NS)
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

void gate_leave(void) { inside--; }

bool gate_is_empty(void) { return inside <= 0; }

void gate_close(void) {
    closed = true;
    for (int64_t until_ns = now_ns() + MAX_CLOSING_NS; !gate_is_empty() && now_ns() < until_ns;) sleep_ns(POLL_NS);
}

void gate_open(void) { closed = false; }

void gate_reset(void) { inside = 0; }
