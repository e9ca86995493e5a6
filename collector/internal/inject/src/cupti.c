// Activity records, from whichever CUPTI 12 or 13 the program has.
#include "tracer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "records.h"

enum {
    // A buffer comes back only when all its kernels have run, so a small one keeps the stream live.
    BUFFER_BYTES = 256 << 10,
    MAX_BUFFERS = 512,
    MAX_CALL_IDS = 2048,
    SYNC_SLOTS = 4096,
};

// The calls that launch, copy, wait, allocate or load. Recording all would cost 13 records a kernel.
static const char wanted_calls[] = "^cu(da)?(Launch|GraphLaunch|GraphInstantiate|Memcpy|Memset|[A-Za-z]+Synchronize|Malloc|Free|MemAlloc|MemFree|"
                                   "EventRecord|StreamWaitEvent|"
                                   "(Mem)?Host(Alloc|Register|Unregister)|Mem(Create|Map|SetAccess|Release|Unmap)|(Module|Library)Load)";
static const uint32_t kinds[] = {KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_MEMCPY2, KIND_MEMSET, KIND_OVERHEAD};
static const uint32_t wait_kinds[] = {KIND_SYNCHRONIZATION, KIND_CUDA_EVENT};

static struct {
    int (*next_record)(uint8_t *buffer, size_t valid, uint8_t **record);
    int (*dropped)(void *context, uint32_t stream, size_t *dropped);
    int (*flush)(uint32_t flags);
    int (*register_buffers)(void *request, void *complete);
    int (*enable)(uint32_t kind), (*disable)(uint32_t kind);
    int (*timestamp)(uint64_t *ns);
    int (*record_unfinished_queries)(uint8_t on); // from 12.8 on
    int (*call_name)(uint32_t domain, uint32_t id, const char **name);
    int (*result_name)(int result, const char **name);
} cupti;

static struct api {
    uint32_t domain, kind;
    const char *switch_name;
    int (*enable_one)(uint32_t id, uint8_t on); // older versions lack it
    const char *calls[MAX_CALL_IDS];            // the wanted ones, by id
    uint32_t last_id;
} apis[] = {
    {.domain = DOMAIN_RUNTIME, .kind = KIND_RUNTIME, .switch_name = "cuptiActivityEnableRuntimeApi"},
    {.domain = DOMAIN_DRIVER, .kind = KIND_DRIVER, .switch_name = "cuptiActivityEnableDriverApi"},
};
static atomic_bool saw_kernel;
static bool records_waits;

static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;
static struct { uint8_t *bytes; bool lent; } buffers[MAX_BUFFERS];
static atomic_int lent;

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = NULL, *size = 0, *max_records = 0;
    pthread_mutex_lock(&lending);
    int i = 0;
    while (i < MAX_BUFFERS && buffers[i].lent) i++;
    if (i < MAX_BUFFERS && (buffers[i].bytes || (buffers[i].bytes = malloc(BUFFER_BYTES)))) {
        *buffer = buffers[i].bytes, *size = BUFFER_BYTES, buffers[i].lent = true;
        lent++;
    }
    pthread_mutex_unlock(&lending);
}

// Sends one moment on CUPTI's clock and on ours, so that the collector can convert the records' times.
static void send_clock(void) {
    int64_t reading[2] = {0}, least_ns = INT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) { // the thread may be preempted in one
        uint64_t theirs_ns;
        int64_t before_ns = now_ns(), failed = cupti.timestamp(&theirs_ns), took_ns = now_ns() - before_ns;
        if (failed || took_ns < 0 || took_ns >= least_ns) continue;
        bool same_clock = theirs_ns - before_ns <= (uint64_t)took_ns;
        reading[0] = theirs_ns, reading[1] = same_clock ? reading[0] : before_ns + took_ns / 2, least_ns = took_ns;
    }
    if (reading[0]) outbox_put(FRAME_CLOCK, reading, sizeof reading, NULL);
}

static pthread_mutex_t forwarding = PTHREAD_MUTEX_INITIALIZER; // guards syncs

// Polling an event or a stream makes sync records too. So a sync record is sent only together with a recorded call,
// which may come before or after it.
static struct { uint32_t call, sync, record[SYNC_BYTES / 4]; } syncs[SYNC_SLOTS];

static void pair_sync(uint32_t correlation, const uint8_t *record_or_null) {
    __auto_type slot = &syncs[correlation % SYNC_SLOTS];
    if (record_or_null) slot->sync = correlation, memcpy(slot->record, record_or_null, SYNC_BYTES);
    else slot->call = correlation;
    if (slot->call == slot->sync) outbox_put_record(slot->record, SYNC_BYTES, ""), slot->sync = 0;
}

static void forward(const uint8_t *record) {
    uint32_t kind = ((const uint32_t *)record)[0], id = ((const uint32_t *)record)[1];
    const char *name = NULL;
    size_t bytes;
    switch (kind) {
    case KIND_CONCURRENT_KERNEL: bytes = KERNEL_BYTES, name = *(const char **)(record + KERNEL_BYTES), saw_kernel = true; break;
    case KIND_DEVICE: bytes = DEVICE_BYTES, name = *(const char **)(record + DEVICE_NAME_AT); break;
    case KIND_MEMCPY: case KIND_MEMCPY2: case KIND_MEMSET: bytes = COPY_BYTES; break;
    case KIND_OVERHEAD: bytes = SPAN_BYTES; break;
    case KIND_CUDA_EVENT: bytes = EVENT_BYTES; break;
    case KIND_SYNCHRONIZATION: pair_sync(*(const uint32_t *)(record + SYNC_CORRELATION_AT), record); return;
    case KIND_RUNTIME: case KIND_DRIVER:
        if (id >= MAX_CALL_IDS || !(name = apis[kind == KIND_DRIVER].calls[id])) return;
        pair_sync(*(const uint32_t *)(record + CALL_CORRELATION_AT), NULL);
        bytes = SPAN_BYTES;
        break;
    default: return;
    }
    outbox_put_record(record, bytes, name ? name : "");
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)size;
    send_clock();
    pthread_mutex_lock(&forwarding);
    for (uint8_t *record = NULL; valid > 0 && cupti.next_record(buffer, valid, &record) == 0;) forward(record);
    pthread_mutex_unlock(&forwarding);
    size_t dropped = 0;
    if (cupti.dropped(context, stream, &dropped) == 0) outbox_count_dropped(dropped);
    pthread_mutex_lock(&lending);
    for (int i = 0; buffer && i < MAX_BUFFERS; i++)
        if (buffers[i].bytes == buffer) buffers[i].lent = false, lent--;
    pthread_mutex_unlock(&lending);
}

// A second CUPTI beside the program's own would not work, so that one comes first.
static void *open_library(const char *candidates) {
    void *library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) library = dlopen("libcupti.so.12", RTLD_LAZY | RTLD_NOLOAD);
    char *paths = strdup(candidates), *rest = paths;
    while (!library && rest) {
        const char *path = strsep(&rest, ":");
        if (*path) library = dlopen(path, RTLD_LAZY);
    }
    free(paths);
    return library;
}

static bool find_calls(void *library) {
    regex_t wanted;
    if (regcomp(&wanted, wanted_calls, REG_EXTENDED | REG_NOSUB) != 0) return false;
    for (struct api *api = apis; api < apis + 2; api++) {
        api->enable_one = dlsym(library, api->switch_name);
        const char *name;
        for (uint32_t id = 1; id < MAX_CALL_IDS; id++) {
            if (cupti.call_name(api->domain, id, &name) != 0 || !name) continue;
            api->last_id = id;
            if (regexec(&wanted, name, 0, NULL, 0) == 0) api->calls[id] = name;
        }
    }
    regfree(&wanted);
    return true;
}

static const char *refusal(int result) {
    static char text[200];
    const char *name = "an unknown error";
    cupti.result_name(result, &name);
    snprintf(text, sizeof text, "CUPTI answers %s; `gpudyno doctor` checks it against the driver", name);
    return text;
}

const char *cupti_attach(const char *candidates, void (*before_other_profiler)(void)) {
    void *library = open_library(candidates);
    if (!library) return "no libcupti.so.12 or .13 was found; `gpudyno doctor` says how to get one";
    if (!((cupti.next_record = dlsym(library, "cuptiActivityGetNextRecord")) && (cupti.dropped = dlsym(library, "cuptiActivityGetNumDroppedRecords")) &&
          (cupti.flush = dlsym(library, "cuptiActivityFlushAll")) && (cupti.disable = dlsym(library, "cuptiActivityDisable")) &&
          (cupti.call_name = dlsym(library, "cuptiGetCallbackName")) && (cupti.result_name = dlsym(library, "cuptiGetResultString")) &&
          (cupti.register_buffers = dlsym(library, "cuptiActivityRegisterCallbacks")) && (cupti.enable = dlsym(library, "cuptiActivityEnable")) &&
          (cupti.timestamp = dlsym(library, "cuptiGetTimestamp")) && find_calls(library)))
        return "its CUPTI lacks functions that CUPTI 12 has";
    Dl_info where;
    char setting[4200];
    snprintf(setting, sizeof setting, "cupti=%s", dladdr((void *)cupti.flush, &where) ? where.dli_fname : "");
    outbox_put(FRAME_SETTING, NULL, 0, setting);

    int result = cupti.register_buffers(lend_buffer, take_buffer);
    if (result != 0 || (result = cupti.enable(KIND_DEVICE)) != 0) return refusal(result);
    // CUPTI 12.8 and 12.9 time every recorded event on the GPU, which can make streams wait for each other. Version 13
    // does so only on request.
    cupti.record_unfinished_queries = dlsym(library, "cuptiActivityEnableAllSyncRecords");
    records_waits = !cupti.record_unfinished_queries || dlsym(library, "cuptiActivityEnableCudaEventDeviceTimestamps");
    handover_prepare(library, before_other_profiler);
    return NULL;
}

static int set_kind(uint32_t kind, bool on) { return on ? cupti.enable(kind) : cupti.disable(kind); }

// CUPTI heeds the switch for a single call only if it was on when the first context was made. Otherwise all
// calls must go on, and the unwanted ones off again, which costs a launch about 1 us more.
static void set_calls(bool on, bool starting) {
    static bool all_first;
    if (on && !starting && !saw_kernel) all_first = true;
    for (struct api *api = apis; api < apis + 2; api++) {
        if (all_first || !api->enable_one) set_kind(api->kind, on);
        for (uint32_t id = 1; api->enable_one && id <= api->last_id; id++)
            if (all_first ? on && !api->calls[id] : api->calls[id] != NULL) api->enable_one(id, on && !all_first);
    }
}

static void set_waits(bool on) {
    if (cupti.record_unfinished_queries) cupti.record_unfinished_queries(!on);
    for (size_t i = 0; i < sizeof wait_kinds / sizeof *wait_kinds; i++) set_kind(wait_kinds[i], on);
}

// Launches are recorded for longer than kernels, so that every kernel has its launch.
void cupti_record(bool on, bool starting) {
    if (on) send_clock(), set_calls(true, starting);
    if (records_waits) set_waits(on);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        int result = set_kind(kinds[i], on);
        if (on && result != 0 && kinds[i] == KIND_CONCURRENT_KERNEL) outbox_put(FRAME_NOTICE, NULL, 0, refusal(result));
    }
    if (!on) set_calls(false, starting);
}

bool cupti_flush(void) {
    cupti.flush(0);
    send_clock(); // the collector holds some calls back until time has passed
    return lent > 0;
}

void cupti_detach(void) {
    cupti.disable(KIND_DEVICE);
    cupti.flush(FLUSH_FORCED);
    if (lent > 0) outbox_put(FRAME_NOTICE, NULL, 0, "another profiler took CUPTI over unnoticed, so both recordings lack records; use one at a time");
}
