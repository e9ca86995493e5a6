// What has to happen inside the program's own CUDA calls: taking the stack of a blocking call, and cuptiFinalize.
//
// CUPTI's callbacks also see a CUDA runtime that is linked statically. CUPTI has room for one subscriber, so the tracer
// subscribes only while it needs them, and never when it hands CUPTI over.
#include "cupti_api.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

// An asynchronous call that takes this long has blocked, as a copy of pageable memory does.
#define BLOCKED_NS (MILLISECOND / 100)
// For this long cuptiFinalize waits for a call that synchronizes, after which the GPU has the least to do.
#define PREFER_SYNC_NS SECOND

enum role { OTHER, SYNCHRONIZES, BLOCKS, MAY_BLOCK };
static uint8_t roles[2][MAX_CALL_IDS];

static enum role role_of(const char *call) {
    if (strstr(call, "Synchronize")) return SYNCHRONIZES;
    if (!strstr(call, "Memcpy") && !strstr(call, "alloc") && !strstr(call, "Alloc") && !strstr(call, "Free") && !strstr(call, "egister")) return OTHER;
    return strstr(call, "Async") ? MAY_BLOCK : BLOCKS;
}

static void *subscriber;

// Returns false if another profiler is the subscriber.
static bool subscribe(void (*callback)(void *, uint32_t, uint32_t, const uint8_t *), bool to_all) {
    if (cupti.subscribe(&subscriber, callback, NULL) != 0) return subscriber = NULL, false;
    for (int a = 0; a < 2; a++)
        for (uint32_t id = 1; id <= apis[a].last_id; id++)
            if (apis[a].calls[id] && ((roles[a][id] = role_of(apis[a].calls[id])) != OTHER || to_all)) cupti.enable_callback(1, subscriber, apis[a].domain, id);
    return true;
}

static void unsubscribe(void) {
    if (subscriber) cupti.unsubscribe(subscriber);
    subscriber = NULL;
}

static enum role role_in_callback(uint32_t domain, uint32_t id) { return id < MAX_CALL_IDS ? roles[domain == DOMAIN_DRIVER][id] : OTHER; }

// A call of the runtime makes calls of the driver, with the same correlation id. Only the outer call counts.
static void take_stack(void *unused, uint32_t domain, uint32_t id, const uint8_t *data) {
    (void)unused;
    static _Thread_local struct { uint32_t domain, id; int64_t entered_ns; struct caller caller; } call;
    if (!recording) return;
    uint32_t correlation = *(const uint32_t *)(data + CALLBACK_CORRELATION_AT);
    bool blocks = role_in_callback(domain, id) != MAY_BLOCK, known = call.caller.correlation == correlation && call.entered_ns != 0;
    if (*(const uint32_t *)data == SITE_ENTER) {
        if (known) return;
        call.domain = domain, call.id = id, call.caller.correlation = correlation, call.entered_ns = now_ns();
        if (blocks) caller_unwind(&call.caller); // before the call, while the GPU is still busy
    } else if (known && call.domain == domain && call.id == id) {
        call.caller.at_ns = now_ns(), call.caller.period_ns = call.caller.at_ns - call.entered_ns, call.entered_ns = 0;
        if (!blocks && call.caller.period_ns < BLOCKED_NS) return;
        if (!blocks) caller_unwind(&call.caller);
        call.caller.thread = (uintptr_t)pthread_self();
        caller_send(&call.caller);
    }
}

void callbacks_take_stacks(bool on) {
    if (!on) unsubscribe();
    else if (caller_prepare()) subscribe(take_stack, false);
}

enum { NOT_WANTED, WANTED, UNDER_WAY, DONE };
static atomic_int finalize_state;
static _Atomic int64_t wanted_since_ns;

// cuptiFinalize is safe only at the exit of a CUDA call, and must not be inside another.
static void finalize(void *unused, uint32_t domain, uint32_t id, const uint8_t *data) {
    (void)unused;
    static _Thread_local struct { uint32_t domain, id, correlation; } outer;
    uint32_t correlation = *(const uint32_t *)(data + CALLBACK_CORRELATION_AT);
    if (*(const uint32_t *)data == SITE_ENTER) {
        if (outer.correlation != correlation) outer.domain = domain, outer.id = id, outer.correlation = correlation;
        return;
    }
    if (outer.correlation != correlation || outer.domain != domain || outer.id != id) return;
    int64_t at_ns = now_ns();
    if (role_in_callback(domain, id) != SYNCHRONIZES && at_ns - wanted_since_ns < PREFER_SYNC_NS) return;
    if (!atomic_compare_exchange_strong(&finalize_state, &(int){WANTED}, UNDER_WAY)) return;
    cupti.finalize();
    watch_count_cost(now_ns() - at_ns);
    finalize_state = DONE;
}

void callbacks_finalize_soon(void) {
    wanted_since_ns = now_ns();
    if (subscribe(finalize, true)) finalize_state = WANTED;
}

bool callbacks_cancel_finalize(void) {
    atomic_compare_exchange_strong(&finalize_state, &(int){WANTED}, NOT_WANTED);
    while (finalize_state == UNDER_WAY) nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
    if (atomic_exchange(&finalize_state, NOT_WANTED) == DONE) return subscriber = NULL, false;
    unsubscribe();
    return true;
}
