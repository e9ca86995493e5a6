// CUPTI serves one profiler at a time. This file notices when the program starts one of its own.
#include "tracer.h"

#include <dlfcn.h>

// The calls with which a profiler begins. Older versions of CUPTI lack the _v2 calls.
#define FIRST_CALLS(X)                                                                                                  \
    X(cuptiSubscribe) X(cuptiSubscribe_v2) X(cuptiSetThreadIdType) X(cuptiActivityRegisterTimestampCallback)            \
    X(cuptiActivityRegisterCallbacks) X(cuptiActivityRegisterCallbacks_v2) X(cuptiActivityEnable) X(cuptiActivityEnable_v2) \
    X(cuptiActivitySetAttribute) X(cuptiActivitySetAttribute_v2)

static void (*give_way)(void);

// None has more than four arguments, and each argument fits a register.
#define DEFINE_HOOK(name)                                                        \
    static int (*name)(uintptr_t, uintptr_t, uintptr_t, uintptr_t);              \
    static int name##_hook(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) { \
        give_way();                                                              \
        return name(a, b, c, d);                                                 \
    }
FIRST_CALLS(DEFINE_HOOK)

void handover_prepare(void *cupti, void (*before_other_profiler)(void)) {
    give_way = before_other_profiler;
#define INSTALL_HOOK(name) \
    if ((name = dlsym(cupti, #name))) redirect(#name, (void *)name, (void *)name##_hook);
    FIRST_CALLS(INSTALL_HOOK)
}
