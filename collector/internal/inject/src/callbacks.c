// Works inside the program's CUDA calls: takes the stack of a blocking call, and notes which stream or event a call names.
//
// CUPTI's callbacks also see a CUDA runtime that is linked statically. CUPTI has room for one subscriber, so the tracer
// subscribes only while it needs them, and never when it hands CUPTI over.
#include "cupti_api.h"

#include <pthread.h>
#include <string.h>

// An asynchronous call that takes this long has blocked, as a copy of pageable memory does.
#define BLOCKED_NS (MILLISECOND / 100)

enum role { OTHER, BLOCKS, MAY_BLOCK };
enum wait { NO_WAIT, RECORDS_EVENT, STREAM_WAITS_FOR_EVENT, WAITS_FOR_EVENT, WAITS_FOR_STREAM };
static struct { uint8_t role, wait, per_thread_stream; } handling[2][MAX_CALL_IDS];

static enum role role_of(const char *call) {
    if (strstr(call, "Synchronize")) return BLOCKS;
    if (!strstr(call, "Memcpy") && !strstr(call, "alloc") && !strstr(call, "Alloc") && !strstr(call, "Free") && !strstr(call, "egister")) return OTHER;
    return strstr(call, "Async") ? MAY_BLOCK : BLOCKS;
}

static enum wait wait_of(const char *call) {
    if (strstr(call, "EventRecord")) return RECORDS_EVENT;
    if (strstr(call, "StreamWaitEvent")) return STREAM_WAITS_FOR_EVENT;
    if (strstr(call, "EventSynchronize")) return WAITS_FOR_EVENT;
    return strstr(call, "StreamSynchronize") ? WAITS_FOR_STREAM : NO_WAIT;
}

// Sends a record in the layout of CUPTI's own. Switching those on would make CUPTI intercept every call, which triples
// what tracing costs the host.
static void send_wait(enum wait wait, bool per_thread_stream, const uint8_t *data) {
    if (*(const uint32_t *)data == SITE_ENTER || **(int *const *)(data + CALLBACK_RESULT_AT) != 0) return;
    void *const *parameters = *(void *const *const *)(data + CALLBACK_PARAMETERS_AT), *context = *(void *const *)(data + CALLBACK_CONTEXT_AT);
    uint32_t correlation = *(const uint32_t *)(data + CALLBACK_CORRELATION_AT), stream = UINT32_MAX, event = UINT32_MAX;
    if (wait != WAITS_FOR_EVENT && (!context || cupti.stream_id(context, parameters[wait == RECORDS_EVENT], per_thread_stream, &stream) != 0)) return;
    if (wait != WAITS_FOR_STREAM) event = (uintptr_t)parameters[wait == STREAM_WAITS_FOR_EVENT] >> 4; // its address names it in every context
    if (wait == RECORDS_EVENT) outbox_put_record((uint32_t[EVENT_BYTES / 4]){KIND_CUDA_EVENT, correlation, 0, stream, event}, EVENT_BYTES, "");
    else outbox_put_record((uint32_t[SYNC_BYTES / 4]){KIND_SYNCHRONIZATION, [6] = correlation, 0, stream, event}, SYNC_BYTES, "");
}

// A call of the runtime makes calls of the driver, with the same correlation id. Only the outer call counts.
static void take_stack(bool blocks, uint32_t domain, uint32_t id, const uint8_t *data) {
    static _Thread_local struct { uint32_t domain, id; int64_t entered_ns; struct caller caller; } call;
    uint32_t correlation = *(const uint32_t *)(data + CALLBACK_CORRELATION_AT);
    bool known = call.caller.correlation == correlation && call.entered_ns != 0;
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

static void on_call(void *unused, uint32_t domain, uint32_t id, const uint8_t *data) {
    (void)unused;
    if (!recording || id >= MAX_CALL_IDS) return;
    __auto_type how = handling[domain == DOMAIN_DRIVER][id];
    if (how.role != OTHER) take_stack(how.role == BLOCKS, domain, id, data);
    if (how.wait != NO_WAIT) send_wait(how.wait, how.per_thread_stream, data);
}

static void *subscriber;

// Does nothing if another profiler is the subscriber.
void callbacks_start(void) {
    bool takes_stacks = caller_prepare();
    if (cupti.subscribe(&subscriber, on_call, NULL) != 0) subscriber = NULL;
    for (int a = 0; subscriber && a < 2; a++)
        for (uint32_t id = 1; id <= apis[a].last_id; id++) {
            const char *call = apis[a].calls[id];
            if (!call) continue;
            __auto_type how = &handling[a][id];
            how->role = takes_stacks ? role_of(call) : OTHER, how->wait = wait_of(call), how->per_thread_stream = strstr(call, "_ptsz") != NULL;
            if (how->role != OTHER || how->wait != NO_WAIT) cupti.enable_callback(1, subscriber, apis[a].domain, id);
        }
}

void callbacks_stop(void) {
    if (subscriber) cupti.unsubscribe(subscriber);
    subscriber = NULL;
}
