// A stand-in for libcupti, whose stub_launch records what a launch would. Like the real one it has one
// pair of callbacks, and hands a buffer to whichever is registered by then. With OLD it is version 12.0.
// With OWN_CLOCK its clock has another origin than Unix time, and runs 1% fast.
#include <stdbool.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { RECORD = 256, MEMCPY = 1, RUNTIME = 5, DEVICE = 8, KERNEL = 10 };
enum { RECORD_ID = 3, WAIT_ID, EVENT_SYNC_ID, STREAM_SYNC_ID, LAUNCH_ID, COPY_ID, QUERY_ID, GRAPH_ID, CONTEXT_ID };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*request)(uint8_t **, size_t *, size_t *), (*complete)(void *, uint32_t, uint8_t *, size_t, size_t);
static uint8_t *buffer, kinds[64];
static size_t size, used, dropped;
static uint32_t correlation;

#define SET(type, record, at, value) (*(type *)((record) + (at)) = (value))

int cuptiGetTimestamp(int64_t *ns) {
    struct timespec t;
#ifdef OWN_CLOCK
    clock_gettime(CLOCK_MONOTONIC, &t);
    *ns = (t.tv_sec * 1000000000 + t.tv_nsec) * 101 / 100;
#else
    clock_gettime(CLOCK_REALTIME, &t);
    *ns = t.tv_sec * 1000000000 + t.tv_nsec;
#endif
    return 0;
}

static void deliver(void) {
    if (buffer) complete(NULL, 0, buffer, size, used);
    buffer = NULL;
}

static uint8_t *add(uint32_t kind) {
    static uint8_t nowhere[RECORD];
    size_t most;
    if (used + RECORD > size) deliver();
    if (!buffer) request(&buffer, &size, &most), used = 0;
    if (!buffer) return dropped++, nowhere;
    uint8_t *record = memset(buffer + used, 0, RECORD);
    used += RECORD;
    SET(uint32_t, record, 0, kind);
    return record;
}

static void call(uint32_t id, int64_t ns) {
    if (!kinds[RUNTIME]) return;
    uint8_t *r = add(RUNTIME);
    SET(uint32_t, r, 4, id), SET(int64_t, r, 8, ns), SET(int64_t, r, 16, ns + 1);
    SET(uint32_t, r, 28, (uintptr_t)pthread_self()), SET(uint32_t, r, 32, correlation);
}

static void (*subscriber)(void *, uint32_t, uint32_t, void *);
static uint8_t callbacks[16];

// Calls the subscriber at a call's entry (0) or exit (1).
static _Thread_local uintptr_t parameters[2];
static void notify(uint32_t site, uint32_t id, uint32_t number) {
    static int success;
    uintptr_t data[9] = {site, [2] = (uintptr_t)parameters, (uintptr_t)&success, [5] = 1, [8] = number};
    __auto_type callback = subscriber;
    if (callback && callbacks[id]) callback(NULL, 2, id, data);
}

int cuptiSubscribe(void **handle, void *callback, void *argument) { return subscriber ? 39 : (*handle = subscriber = callback, 0); }
int cuptiGetStreamIdEx(void *context, uintptr_t stream, uint8_t per_thread, uint32_t *id) { return *id = stream, 0; }
int cuptiUnsubscribe(void *handle) { return subscriber = NULL, memset(callbacks, 0, sizeof callbacks), 0; }
int cuptiEnableCallback(uint32_t on, void *handle, uint32_t domain, uint32_t id) { return callbacks[id] = on, 0; }

// Says whether CUPTI is in the program's calls, which costs them time even if nothing is recorded.
int stub_started(void) { return __atomic_load_n(&request, __ATOMIC_SEQ_CST) != NULL; }

int cuptiFinalize(void) {
    if (buffer) puts("finalized with records in a buffer");
    request = NULL, complete = NULL, correlation = 0;
    return cuptiUnsubscribe(NULL);
}

int stub_launch_us; // how long a launch takes

static int launch(uint32_t id, const char *name) {
    uint32_t number = correlation += 2;
    notify(0, id, number);
    if (stub_launch_us) usleep(stub_launch_us);
    int64_t ns;
    cuptiGetTimestamp(&ns);
    pthread_mutex_lock(&lock);
    call(QUERY_ID, ns);
    int recorded = kinds[name ? KERNEL : MEMCPY];
    if (recorded && name) {
        uint8_t *r = add(KERNEL);
        SET(uint16_t, r, 6, 32), SET(int64_t, r, 16, ns), SET(int64_t, r, 24, ns + 10), SET(uint32_t, r, 48, 7);
        memcpy(r + 52, (int32_t[]){264, 1, 1, 256, 1, 1, 100, 28}, 32);
        SET(uint32_t, r, 92, number), SET(const char *, r, 104, name);
    } else if (recorded) {
        uint8_t *r = add(MEMCPY);
        memcpy(r + 4, (uint8_t[]){1, 1, 3}, 3);
        SET(int64_t, r, 8, 1000000), SET(int64_t, r, 16, ns), SET(int64_t, r, 24, ns + 10), SET(uint32_t, r, 44, number);
    }
    call(id, ns);
    pthread_mutex_unlock(&lock);
    notify(1, id, number);
    return recorded;
}

// Launches a kernel, or without a name copies 1 MB from pageable memory. It returns whether that was recorded.
int stub_launch(const char *name) { return launch(name ? LAUNCH_ID : COPY_ID, name); }
int stub_launch_graph(void) { return launch(GRAPH_ID, "node"); }

// Like CUPTI 12, the stub crashes if a kind of record is switched off while a context is created.
static _Atomic bool creating;
void stub_create_context(unsigned seconds) {
    notify(0, CONTEXT_ID, ++correlation);
    creating = true, sleep(seconds), creating = false;
    notify(1, CONTEXT_ID, correlation);
}

// Makes a call that records (RECORD_ID), polls (QUERY_ID) or waits for an event or a stream. -1 stands for none.
void stub_sync(uint32_t id, uint32_t stream, uint32_t event) {
    int64_t ns;
    cuptiGetTimestamp(&ns);
    bool event_first = id == RECORD_ID || id == EVENT_SYNC_ID;
    parameters[event_first] = stream, parameters[!event_first] = event << 4;
    notify(0, id, ++correlation);
    pthread_mutex_lock(&lock);
    call(id, ns);
    pthread_mutex_unlock(&lock);
    notify(1, id, correlation);
}

int cuptiActivityRegisterCallbacks_v2(void *subscriber, void *on_request, void *on_complete) { return request = on_request, complete = on_complete, 0; }
int cuptiActivityRegisterCallbacks(void *on_request, void *on_complete) { return request = on_request, complete = on_complete, 0; }
int cuptiActivityRegisterTimestampCallback(void *clock) { return 0; }
int cuptiActivitySetAttribute(int attribute, size_t *size, void *value) { return 0; }
int cuptiGetResultString(int result, const char **name) { return *name = "CUPTI_ERROR", 0; }
#ifdef OLD
int cuptiGetVersion(uint32_t *version) { return *version = 18, 0; }
#else
int cuptiGetVersion(uint32_t *version) { return *version = 130000, 0; }
#endif

static int set(uint8_t *flag, int on) { return pthread_mutex_lock(&lock), *flag = on, pthread_mutex_unlock(&lock); }
int cuptiActivityDisable(uint32_t kind) { return creating ? __builtin_trap(), 0 : set(&kinds[kind], 0); }
int cuptiActivityEnable_v2(void *subscriber, uint32_t kind, void *config) { return set(&kinds[kind], 1); }
int cuptiActivityEnable(uint32_t kind) {
    if (kind != DEVICE) return set(&kinds[kind], 1);
    uint8_t *r = add(DEVICE);
    SET(int32_t, r, 32, 32), SET(int32_t, r, 44, 132), SET(int32_t, r, 52, 64), SET(uint8_t, r, 120, 0xab), SET(const char *, r, 136, "Stub");
    return 0;
}

int cuptiActivityFlushAll(uint32_t flags) { return pthread_mutex_lock(&lock), deliver(), pthread_mutex_unlock(&lock); }

int cuptiActivityGetNextRecord(uint8_t *bytes, size_t valid, uint8_t **record) {
    *record = *record ? *record + RECORD : bytes;
    return *record >= bytes + valid;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *n) { return *n = dropped, dropped = 0, 0; }

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
    static const char *const names[] = {
        [RECORD_ID] = "cudaEventRecord_v3020", "cudaStreamWaitEvent_v3020", "cudaEventSynchronize_v3020", "cudaStreamSynchronize_v3020",
        "cudaLaunchKernel_v7000", "cudaMemcpyAsync_v3020", "cudaEventQuery_v3020", "cudaGraphLaunch_v10000", "cuCtxCreate_v4"};
    *name = id <= CONTEXT_ID ? names[id] : NULL;
    return domain != 2 || id > CONTEXT_ID;
}
