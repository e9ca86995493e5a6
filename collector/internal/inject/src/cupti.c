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
};

// The calls that launch, copy, wait, allocate or load. Recording all would cost 13 records a kernel.
static const char wanted_calls[] = "^cu(da)?(Launch|GraphLaunch|GraphInstantiate|Memcpy|Memset|[A-Za-z]+Synchronize|Malloc|Free|MemAlloc|MemFree|"
                                   "(Mem)?Host(Alloc|Register|Unregister)|Mem(Create|Map|SetAccess|Release|Unmap)|(Module|Library)Load)";
static const uint32_t kinds[] = {KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_MEMCPY2, KIND_MEMSET, KIND_OVERHEAD};

static struct {
    int (*next_record)(uint8_t *buffer, size_t valid, uint8_t **record);
    int (*dropped)(void *context, uint32_t stream, size_t *dropped);
    int (*flush)(uint32_t flags);
    int (*disable)(uint32_t kind);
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

// CUPTI serves one profiler. These are the calls with which another one begins; none has over three arguments.
static void (*give_way)(void);
#define TAKEOVER(name)                                          \
    static int (*name)(uintptr_t, uintptr_t, uintptr_t);        \
    static int name##_hook(uintptr_t a, uintptr_t b, uintptr_t c) { \
        give_way();                                             \
        return name(a, b, c);                                   \
    }
TAKEOVER(cuptiActivityRegisterCallbacks)
TAKEOVER(cuptiActivityRegisterTimestampCallback)
TAKEOVER(cuptiActivitySetAttribute)
TAKEOVER(cuptiActivityEnable)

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

static void forward(const uint8_t *record) {
    uint32_t kind = ((const uint32_t *)record)[0], id = ((const uint32_t *)record)[1];
    const char *name = NULL;
    size_t bytes;
    switch (kind) {
    case KIND_CONCURRENT_KERNEL: bytes = KERNEL_BYTES, name = *(const char **)(record + KERNEL_BYTES), saw_kernel = true; break;
    case KIND_DEVICE: bytes = DEVICE_BYTES, name = *(const char **)(record + DEVICE_NAME_AT); break;
    case KIND_MEMCPY: case KIND_MEMCPY2: case KIND_MEMSET: bytes = COPY_BYTES; break;
    case KIND_OVERHEAD: bytes = SPAN_BYTES; break;
    case KIND_RUNTIME: case KIND_DRIVER:
        if (id >= MAX_CALL_IDS || !(name = apis[kind == KIND_DRIVER].calls[id])) return;
        bytes = SPAN_BYTES;
        break;
    default: return;
    }
    outbox_put_record(record, bytes, name ? name : "");
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)size;
    for (uint8_t *record = NULL; valid > 0 && cupti.next_record(buffer, valid, &record) == 0;) forward(record);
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
#define FIND(name) (name = dlsym(library, #name))
    if (!((cupti.next_record = dlsym(library, "cuptiActivityGetNextRecord")) && (cupti.dropped = dlsym(library, "cuptiActivityGetNumDroppedRecords")) &&
          (cupti.flush = dlsym(library, "cuptiActivityFlushAll")) && (cupti.disable = dlsym(library, "cuptiActivityDisable")) &&
          (cupti.call_name = dlsym(library, "cuptiGetCallbackName")) && (cupti.result_name = dlsym(library, "cuptiGetResultString")) &&
          FIND(cuptiActivityRegisterCallbacks) && FIND(cuptiActivityRegisterTimestampCallback) && FIND(cuptiActivitySetAttribute) &&
          FIND(cuptiActivityEnable) && find_calls(library)))
        return "its CUPTI lacks functions that CUPTI 12 has";
    Dl_info where;
    char setting[4200];
    snprintf(setting, sizeof setting, "cupti=%s", dladdr((void *)cupti.flush, &where) ? where.dli_fname : "");
    outbox_put(FRAME_SETTING, NULL, 0, setting);

    int result = cuptiActivityRegisterCallbacks((uintptr_t)lend_buffer, (uintptr_t)take_buffer, 0);
    if (result != 0 || (result = cuptiActivityEnable(KIND_DEVICE, 0, 0)) != 0) return refusal(result);
    give_way = before_other_profiler;
#define HOOK(name) redirect(#name, (void *)name, (void *)name##_hook)
    HOOK(cuptiActivityRegisterCallbacks), HOOK(cuptiActivityRegisterTimestampCallback), HOOK(cuptiActivitySetAttribute), HOOK(cuptiActivityEnable);
    return NULL;
}

static int set_kind(uint32_t kind, bool on) { return on ? cuptiActivityEnable(kind, 0, 0) : cupti.disable(kind); }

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

// Launches are recorded for longer than kernels, so that every kernel has its launch.
void cupti_record(bool on, bool starting) {
    if (on) set_calls(true, starting);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        int result = set_kind(kinds[i], on);
        if (on && result != 0 && kinds[i] == KIND_CONCURRENT_KERNEL) outbox_put(FRAME_NOTICE, NULL, 0, refusal(result));
    }
    if (!on) set_calls(false, starting);
}

bool cupti_flush(void) {
    cupti.flush(0);
    return lent > 0;
}

void cupti_detach(void) {
    cupti.disable(KIND_DEVICE);
    cupti.flush(FLUSH_FORCED);
    if (lent > 0) outbox_put(FRAME_NOTICE, NULL, 0, "another profiler took CUPTI over unnoticed, so both recordings lack records; use one at a time");
}
