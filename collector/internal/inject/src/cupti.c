// Switches the activity records on and off, in whichever CUPTI 12 or 13 the program has.
#include "cupti_api.h"

#include <dlfcn.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The calls that launch, copy, wait, allocate or load. Recording all would cost 13 records a kernel.
static const char wanted_calls[] = "^cu(da)?(Launch|GraphLaunch|GraphInstantiate|Memcpy|Memset|[A-Za-z]+Synchronize|Malloc|Free|MemAlloc|MemFree|"
                                   "EventRecord|StreamWaitEvent|Stream(Begin|End)Capture|"
                                   "(Mem)?Host(Alloc|Register|Unregister)|Mem(Create|Map|SetAccess|Release|Unmap)|(Module|Library)Load)";
static const uint32_t kinds[] = {KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_MEMCPY2, KIND_MEMSET, KIND_OVERHEAD};

struct cupti cupti;
struct api apis[2] = {
    {.domain = DOMAIN_RUNTIME, .kind = KIND_RUNTIME, .switch_name = "cuptiActivityEnableRuntimeApi"},
    {.domain = DOMAIN_DRIVER, .kind = KIND_DRIVER, .switch_name = "cuptiActivityEnableDriverApi"},
};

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
        for (uint32_t id = 1; id < MAX_CALL_IDS; id++) {
            if (cupti.call_name(api->domain, id, &name) != 0 || !name) continue;
            api->last_id = id;
            if (regexec(&wanted, name, 0, NULL, 0) == 0) api->calls[id] = name;
        }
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
    for (struct api *api = apis; api < apis + 2; api++) api->enable_one = dlsym(library, api->switch_name);

    Dl_info where;
    char setting[4200];
    snprintf(setting, sizeof setting, "cupti=%s", dladdr((void *)cupti.flush, &where) ? where.dli_fname : "");
    outbox_put(FRAME_SETTING, NULL, 0, setting);
    handover_prepare(library, before_other_profiler);
    return NULL;
}

// Recording only the wanted calls is cheapest, but CUPTI's switch for a single call has two traps. It is heeded only if
// it was on when the first context was made. And if it goes off while a thread is inside that call, all the thread's
// later calls get one correlation id. So the switches stay on in pauses, and those calls are dropped afterwards.
static void set_wanted_calls(bool on) {
    for (struct api *api = apis; api < apis + 2; api++)
        for (uint32_t id = 1; api->enable_one && id <= api->last_id; id++)
            if (api->calls[id]) api->enable_one(id, on);
}

const char *cupti_start(void) {
    int result = cupti.register_buffers(lend_buffer, take_buffer);
    if (result != 0 || (result = cupti.enable(KIND_DEVICE)) != 0) return refusal(result);
    find_calls();
    set_wanted_calls(true);
    return NULL;
}

static int set_kind(uint32_t kind, bool on) { return on ? cupti.enable(kind) : cupti.disable(kind); }

// Launches are recorded for longer than kernels, so that every kernel has its launch.
static void set_kinds(bool on) {
    static bool are_on;
    if (on == are_on) return;
    are_on = on;
    for (struct api *api = apis; on && api < apis + 2; api++)
        if (!api->enable_one) cupti.enable(api->kind);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        int result = set_kind(kinds[i], on);
        if (on && result != 0 && kinds[i] == KIND_CONCURRENT_KERNEL) outbox_put(FRAME_NOTICE, NULL, 0, refusal(result));
    }
    for (struct api *api = apis; !on && api < apis + 2; api++)
        if (!api->enable_one) cupti.disable(api->kind);
}

// Kernels stay on between windows that repeat. Switching them off during a launch has ended their records for good, and
// first switching them on during a program's start-up has crashed it.
void cupti_record(bool on, bool repeats) {
    if (on) send_clock(), windows_mark(true), callbacks_start();
    set_kinds(on || repeats);
    if (!on) callbacks_stop(), windows_mark(false);
}

bool cupti_flush(void) {
    cupti.flush(0);
    send_clock(); // the collector holds some calls back until time has passed
    return buffers_lent > 0;
}

void cupti_detach(bool for_other_profiler) {
    set_kinds(false);
    // Switching all calls on and then off clears the single switches and keeps the correlation ids right, but leaves
    // every call slower.
    if (!for_other_profiler) set_wanted_calls(false);
    for (struct api *api = apis; for_other_profiler && api < apis + 2; api++) cupti.enable(api->kind), cupti.disable(api->kind);
    cupti.disable(KIND_DEVICE);
    cupti.flush(FLUSH_FORCED);
    if (buffers_lent > 0) outbox_put(FRAME_NOTICE, NULL, 0, "another profiler took CUPTI over unnoticed, so both recordings lack records; use one at a time");
}
