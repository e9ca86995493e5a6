// Switches the activity records on and off, in whichever CUPTI 12 or 13 the program has.
#include "cupti_api.h"

#include <dlfcn.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The calls that launch, copy, wait, allocate, load or make a context. Recording all would cost 13 records a kernel.
static const char wanted_calls[] = "^cu(da)?(Launch|GraphLaunch|GraphInstantiate|Memcpy|Memset|[A-Za-z]+Synchronize|Malloc|Free|MemAlloc|MemFree|"
                                   "EventRecord|StreamWaitEvent|Stream(Begin|End)Capture|Ctx(Create|Destroy)|DevicePrimaryCtx(Retain|Reset)|"
                                   "(Mem)?Host(Alloc|Register|Unregister)|Mem(Create|Map|SetAccess|Release|Unmap)|(Module|Library)Load)";
// The gate does not know of calls that began before the subscription. All but the blocking ones end within this time.
#define UNSEEN_CALLS_NS (5 * MILLISECOND)
static const uint32_t kinds[] = {KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_MEMCPY2, KIND_MEMSET, KIND_OVERHEAD};

struct cupti cupti;
struct api apis[2] = {{.domain = DOMAIN_RUNTIME, .kind = KIND_RUNTIME}, {.domain = DOMAIN_DRIVER, .kind = KIND_DRIVER}};
// started holds from cupti_start until CUPTI is finalized.
static bool started, subscribed;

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

static void find_calls(void) {
    regex_t wanted;
    if (regcomp(&wanted, wanted_calls, REG_EXTENDED | REG_NOSUB) != 0) return;
    for (struct api *api = apis; api < apis + 2; api++) {
        const char *name;
        for (uint32_t id = 1; id < MAX_CALL_IDS; id++)
            if (cupti.call_name(api->domain, id, &name) == 0 && name && regexec(&wanted, name, 0, NULL, 0) == 0) api->calls[id] = name;
    }
    regfree(&wanted);
}

static const char *refusal(int result) {
    static char text[200];
    const char *name = "an unknown error";
    cupti.result_name(result, &name);
    snprintf(text, sizeof text, "CUPTI answers %s; `gpudyno doctor` checks it against the driver", name);
    return text;
}

const char *cupti_load(const char *candidates, void (*before_other_profiler)(void)) {
    void *library = open_library(candidates);
    if (!library) return "no libcupti.so.12 or .13 was found; `gpudyno doctor` says how to get one";
#define FIND(field, name, parameters) \
    if (!(cupti.field = dlsym(library, #name))) return "its CUPTI lacks " #name ", which CUPTI 12 has";
    CUPTI_FUNCTIONS(FIND)
    find_calls();

    Dl_info where;
    char setting[4200];
    snprintf(setting, sizeof setting, "cupti=%s", dladdr((void *)cupti.flush, &where) ? where.dli_fname : "");
    outbox_put(FRAME_SETTING, NULL, 0, setting);
    handover_prepare(library, before_other_profiler);
    return NULL;
}

static int set_kind(uint32_t kind, bool on) { return on ? cupti.enable(kind) : cupti.disable(kind); }

static void set_kinds(bool on) {
    static bool are_on;
    if (on == are_on) return;
    are_on = on;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        int result = set_kind(kinds[i], on);
        if (on && result != 0 && kinds[i] == KIND_CONCURRENT_KERNEL) outbox_put(FRAME_NOTICE, NULL, 0, refusal(result));
    }
    // Beside another subscriber, CUPTI's own records are the only way to see the calls.
    for (struct api *api = apis; !subscribed && api < apis + 2; api++) set_kind(api->kind, on);
}

const char *cupti_start(bool has_context) {
    if (started) return NULL;
    int result = cupti.register_buffers(lend_buffer, take_buffer);
    if (result != 0) return refusal(result);
    subscribed = callbacks_start();
    if (has_context) atexit(await_finish), sleep_ns(UNSEEN_CALLS_NS); // CUPTI may have registered its own again
    gate_close(true);
    result = cupti.enable(KIND_DEVICE);
    gate_open();
    started = true;
    // Switching kernels on for the first time while a program starts up has crashed it.
    if (!has_context && result == 0) cupti.enable(KIND_CONCURRENT_KERNEL), cupti.disable(KIND_CONCURRENT_KERNEL);
    return result == 0 ? NULL : refusal(result);
}

// No launch is under way at the switch, so a kernel is recorded exactly if its launch is.
void cupti_record(bool on, bool force) {
    send_clock();
    if (!gate_close(force)) return;
    set_kinds(on);
    recording = on;
    gate_open();
}

bool cupti_flush(void) {
    if (!started) return false;
    cupti.flush(0);
    send_clock();
    return buffers_lent > 0;
}

// A graph that has run under CUPTI keeps writing to CUPTI's memory, and faults once that is freed.
bool cupti_can_finalize(void) {
    uint32_t version;
    return started && subscribed && !saw_graph && buffers_lent == 0 && cupti.version(&version) == 0 && version >= FIRST_VERSION_TO_FINALIZE;
}

void cupti_finalize(void) {
    cupti.finalize();
    started = subscribed = false;
    reclaim_buffers();
    outbox_put(FRAME_RELEASE, NULL, 0, NULL);
}

// Unsubscribing while CUDA creates a context leaves a later profiler without kernels, so it is done only when one starts.
void cupti_stop(bool unsubscribe) {
    if (!started) return;
    if (unsubscribe) {
        set_kinds(false);
        if (subscribed) callbacks_stop();
        cupti.disable(KIND_DEVICE);
    }
    if (buffers_lent > 0) cupti.flush(FLUSH_FORCED);
    if (buffers_lent > 0) outbox_put(FRAME_NOTICE, NULL, 0, "another profiler took CUPTI over unnoticed, so both recordings lack records; use one at a time");
}
