// Takes the stack of a blocking call, from inside that call.
//
// CUPTI's callbacks also see a CUDA runtime that is linked statically. CUPTI has room for one subscriber, so the tracer
// subscribes only while it needs them, and never when it hands CUPTI over.
#include "cupti_api.h"

#include <pthread.h>
#include <string.h>

// An asynchronous call that takes this long has blocked, as a copy of pageable memory does.
#define BLOCKED_NS (MILLISECOND / 100)

enum role { OTHER, BLOCKS, MAY_BLOCK };
static uint8_t roles[2][MAX_CALL_IDS];

static enum role role_of(const char *call) {
    if (strstr(call, "Synchronize")) return BLOCKS;
    if (!strstr(call, "Memcpy") && !strstr(call, "alloc") && !strstr(call, "Alloc") && !strstr(call, "Free") && !strstr(call, "egister")) return OTHER;
    return strstr(call, "Async") ? MAY_BLOCK : BLOCKS;
}

static void *subscriber;

// Does nothing if another profiler is the subscriber.
static void subscribe(void (*callback)(void *, uint32_t, uint32_t, const uint8_t *)) {
    if (cupti.subscribe(&subscriber, callback, NULL) != 0) subscriber = NULL;
    for (int a = 0; subscriber && a < 2; a++)
        for (uint32_t id = 1; id <= apis[a].last_id; id++)
            if (apis[a].calls[id] && (roles[a][id] = role_of(apis[a].calls[id])) != OTHER) cupti.enable_callback(1, subscriber, apis[a].domain, id);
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
    else if (caller_prepare()) subscribe(take_stack);
}
