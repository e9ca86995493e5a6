// Works inside the program's CUDA calls: records each with the stream and event that it names, and takes the stack of a
// blocking one.
//
// CUPTI's callbacks also see a CUDA runtime that is linked statically. Its own records of calls cost as much, and cannot
// be switched off safely: a thread that is inside a call at that moment keeps one correlation id from then on.
#include "cupti_api.h"

#include <pthread.h>
#include <string.h>

// An asynchronous call that takes this long has blocked, as a copy of pageable memory does.
#define BLOCKED_NS (MILLISECOND / 100)
#define NO_STREAM UINT32_MAX

enum stack { NO_STACK, BLOCKS, MAY_BLOCK };
enum wait { NO_WAIT, RECORDS_EVENT, STREAM_WAITS_FOR_EVENT, WAITS_FOR_EVENT, WAITS_FOR_STREAM };
static struct handling { uint8_t stack, wait; bool synchronizes, launches, uses_graph, per_thread_stream; } handling[2][MAX_CALL_IDS];

// The body of FRAME_CALL.
struct call {
    int64_t start_ns, end_ns;
    uint32_t thread, correlation, stream, wait;
    uint64_t event; // its address, or 0
};

atomic_bool saw_graph;
static void *subscriber;
// A call that is under way when a subscription ends is never seen to return.
static atomic_uint subscriptions;
// How many threads are in a call that synchronizes. Those can wait for long, so they pass no gate.
static atomic_int synchronizing;

// A call of the runtime makes calls of the driver. Only the outer call counts.
struct outer_call {
    uint32_t subscription, domain, id; // subscription is 0 between calls
    bool recorded;
    struct call call;
    struct caller caller;
};

static enum stack stack_of(const char *call) {
    if (strstr(call, "Synchronize")) return BLOCKS;
    if (!strstr(call, "Memcpy") && !strstr(call, "alloc") && !strstr(call, "Alloc") && !strstr(call, "Free") && !strstr(call, "egister")) return NO_STACK;
    return strstr(call, "Async") ? MAY_BLOCK : BLOCKS;
}

static enum wait wait_of(const char *call) {
    if (strstr(call, "EventRecord")) return RECORDS_EVENT;
    if (strstr(call, "StreamWaitEvent")) return STREAM_WAITS_FOR_EVENT;
    if (strstr(call, "EventSynchronize")) return WAITS_FOR_EVENT;
    return strstr(call, "StreamSynchronize") ? WAITS_FOR_STREAM : NO_WAIT;
}

// Reads the stream and event from the arguments. CUPTI's own records of waits triple what tracing costs the host.
static void describe_wait(struct call *call, struct handling how, const uint8_t *data) {
    if (**(int *const *)(data + CALLBACK_RESULT_AT) != 0) return;
    void *const *parameters = *(void *const *const *)(data + CALLBACK_PARAMETERS_AT), *context = *(void *const *)(data + CALLBACK_CONTEXT_AT);
    uint32_t stream = NO_STREAM;
    if (how.wait != WAITS_FOR_EVENT && (!context || cupti.stream_id(context, parameters[how.wait == RECORDS_EVENT], how.per_thread_stream, &stream) != 0)) return;
    call->wait = how.wait, call->stream = stream;
    if (how.wait != WAITS_FOR_STREAM) call->event = (uintptr_t)parameters[how.wait == STREAM_WAITS_FOR_EVENT];
}

static void enter(struct outer_call *outer, struct handling how, const uint8_t *data) {
    if (how.synchronizes) synchronizing++;
    else gate_enter();
    if (!(outer->recorded = recording)) return;
    outer->call = (struct call){now_ns(), .thread = (uintptr_t)pthread_self(), *(const uint32_t *)(data + CALLBACK_CORRELATION_AT), NO_STREAM};
    if (how.stack == BLOCKS) caller_unwind(&outer->caller); // before the call, while the GPU is still busy
}

static void send(struct outer_call *outer, struct handling how, const uint8_t *data) {
    struct call *call = &outer->call;
    struct caller *caller = &outer->caller;
    call->end_ns = now_ns();
    if (how.wait != NO_WAIT) describe_wait(call, how, data);
    outbox_put_named(FRAME_CALL, call, sizeof *call, apis[outer->domain == DOMAIN_DRIVER].calls[outer->id]);
    if (how.stack == NO_STACK || (how.stack == MAY_BLOCK && call->end_ns - call->start_ns < BLOCKED_NS)) return;
    if (how.stack == MAY_BLOCK) caller_unwind(caller);
    caller->at_ns = call->end_ns, caller->period_ns = call->end_ns - call->start_ns, caller->thread = call->thread, caller->correlation = call->correlation;
    caller_send(caller);
}

static void leave(struct outer_call *outer, struct handling how) {
    if (how.synchronizes) synchronizing--;
    else gate_leave();
    outer->subscription = 0;
}

static void on_call(void *unused, uint32_t domain, uint32_t id, const uint8_t *data) {
    (void)unused;
    static _Thread_local struct outer_call of_thread;
    struct outer_call *outer = &of_thread;
    if (id >= MAX_CALL_IDS) return;
    struct handling how = handling[domain == DOMAIN_DRIVER][id];
    if (how.uses_graph) saw_graph = true;
    uint32_t subscription = subscriptions;
    bool in_call = outer->subscription == subscription, is_outer = in_call && outer->domain == domain && outer->id == id;
    if (*(const uint32_t *)data == SITE_ENTER) {
        if (is_outer) leave(outer, how); // the thread has jumped out of that call
        else if (in_call) return;
        outer->subscription = subscription, outer->domain = domain, outer->id = id;
        enter(outer, how, data);
    } else if (is_outer) {
        if (outer->recorded) send(outer, how, data);
        leave(outer, how);
        // Other calls may be inside one that has no callback, as when the runtime creates a context. The gate stays
        // open meanwhile: a thread that it held would be inside a callback of the CUPTI that is being freed.
        if (release_wanted && how.launches && gate_is_empty() && synchronizing <= 0) release_cupti();
    }
}

bool callbacks_start(void) {
    bool takes_stacks = caller_prepare();
    subscriptions++;
    synchronizing = 0;
    gate_reset();
    if (cupti.subscribe(&subscriber, on_call, NULL) != 0) return false;
    for (int a = 0; a < 2; a++)
        for (uint32_t id = 1; id < MAX_CALL_IDS; id++) {
            const char *call = apis[a].calls[id];
            if (!call) continue;
            handling[a][id] = (struct handling){takes_stacks ? stack_of(call) : NO_STACK, wait_of(call), strstr(call, "Synchronize"),
                                                strstr(call, "Launch"), strstr(call, "Graph") || strstr(call, "Capture"), strstr(call, "_ptsz")};
            cupti.enable_callback(1, subscriber, apis[a].domain, id);
        }
    return true;
}

void callbacks_stop(void) { cupti.unsubscribe(subscriber); }
