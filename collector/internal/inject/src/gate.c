// Keeps the program's threads out of CUDA while recording is switched. A switch during a launch can lose all later
// kernels, and one while a context is created crashes CUPTI 12. Every wait here is short, so a call that never returns
// cannot stop the others.
#include "tracer.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_CLOSING_NS (100 * MILLISECOND)
#define MAX_HELD_NS (2 * MAX_CLOSING_NS)
// An attempt that fails holds up the other threads, so attempts are far apart.
#define RETRY_AFTER_NS (100 * MAX_CLOSING_NS)
// After so many attempts in a row, which take a minute, a thread is taken to have been canceled inside its call.
#define MAX_ATTEMPTS 7
#define POLL_NS (MILLISECOND / 20)

static atomic_int inside;
// While the gate is WANTED, threads pass, and the one that leaves it empty closes it.
enum { OPEN, WANTED, CLOSED };
static atomic_int state;

void gate_enter(void) {
    inside++;
    if (state != CLOSED) return;
    inside--;
    int programs_errno = errno;
    for (int64_t until_ns = now_ns() + MAX_HELD_NS; state == CLOSED && now_ns() < until_ns;) sleep_ns(POLL_NS);
    errno = programs_errno;
    inside++;
}

void gate_leave(void) {
    if (--inside < 0) inside++; // it entered before a reset
    if (state == WANTED && gate_is_empty() && atomic_compare_exchange_strong(&state, &(int){WANTED}, CLOSED)) outbox_wake();
}

bool gate_is_empty(void) { return inside <= 0; }

bool gate_close(bool force) {
    static int64_t failed_ns, failures;
    if (!force && state != CLOSED && !gate_is_empty() && llabs(now_ns() - failed_ns) < RETRY_AFTER_NS) {
        atomic_compare_exchange_strong(&state, &(int){OPEN}, WANTED);
        return false;
    }
    state = CLOSED;
    bool empty;
    for (int64_t until_ns = now_ns() + MAX_CLOSING_NS; !(empty = gate_is_empty()) && now_ns() < until_ns;) sleep_ns(POLL_NS);
    if (empty || force || ++failures >= MAX_ATTEMPTS) {
        if (!empty) gate_reset();
        failures = 0;
        return true;
    }
    state = WANTED;
    failed_ns = now_ns();
    return false;
}

void gate_open(void) { state = OPEN; }

void gate_reset(void) { inside = 0; }
