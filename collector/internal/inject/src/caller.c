// The return addresses on a thread's stack, in a compiled program. The collector looks up their functions and lines.
#include "tracer.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

// The unwinder of libgcc, which reads the tables that C++ exceptions use.
static int (*unwind)(int (*visit)(void *context, void *argument), void *argument);
static uintptr_t (*address_of)(void *context), (*register_of)(void *context, int number);

bool caller_prepare(void) {
    if (unwind) return true;
    if (getenv("GPUDYNO_TRACE_NO_STACKS") || dlsym(RTLD_DEFAULT, "Py_GetVersion")) return false; // Python has its sampler
    void *libgcc = dlopen("libgcc_s.so.1", RTLD_NOW);
    return libgcc && (address_of = dlsym(libgcc, "_Unwind_GetIP")) && (register_of = dlsym(libgcc, "_Unwind_GetGR")) &&
           (unwind = dlsym(libgcc, "_Unwind_Backtrace"));
}

struct walk {
    struct caller *caller;
    // The frame pointer in the last frame, or 0 if the stack ends there.
    uintptr_t frame_pointer;
};

static int visit(void *context, void *argument) {
    enum { GO_ON = 0, STOP = 5, RBP = 6 };
    struct walk *walk = argument;
    uintptr_t address = address_of(context);
    walk->frame_pointer = 0;
    if (address == 0 || walk->caller->depth == MAX_CALLER_DEPTH) return STOP;
    walk->caller->addresses[walk->caller->depth++] = address;
#ifdef __x86_64__
    walk->frame_pointer = register_of(context, RBP);
#endif
    return GO_ON;
}

// Go has no unwind tables, so the unwinder stops where Go called C. From there, frame pointers lead through the
// goroutine's stack, which does not move during the call. They are read by a system call, which cannot crash.
static void follow_frame_pointers(struct caller *caller, uintptr_t frame) {
    uintptr_t words[128], start = 0;
    ssize_t bytes = 0;
    while (frame != 0 && frame % sizeof *words == 0 && caller->depth < MAX_CALLER_DEPTH) {
        if (frame < start || frame - start + 2 * sizeof *words > (size_t)bytes) {
            bytes = process_vm_readv(getpid(), &(struct iovec){words, sizeof words}, 1, &(struct iovec){(void *)(start = frame), sizeof words}, 1, 0);
            if (bytes < (ssize_t)(2 * sizeof *words)) return;
        }
        const uintptr_t *saved = words + (frame - start) / sizeof *words;
        frame = saved[0], caller->addresses[caller->depth++] = saved[1];
    }
}

void caller_unwind(struct caller *caller) {
    int programs_errno = errno;
    struct walk walk = {caller, 0};
    caller->depth = 0;
    unwind(visit, &walk);
    follow_frame_pointers(caller, walk.frame_pointer);
    errno = programs_errno;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *count) {
    (void)size;
    *(uint64_t *)count = object->dlpi_adds;
    return 1;
}

static int send_code_segments(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    char *path = realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", NULL);
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; path && segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uint64_t start = object->dlpi_addr + segment->p_vaddr, body[] = {start, start + segment->p_memsz, object->dlpi_addr};
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) outbox_put(FRAME_CODE, body, sizeof body, path);
    }
    free(path);
    return 0;
}

void caller_send(const struct caller *caller) {
    static _Atomic uint64_t sent_loads;
    int programs_errno = errno;
    uint64_t loads;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != sent_loads) dl_iterate_phdr(send_code_segments, NULL), sent_loads = loads;
    if (!outbox_put(FRAME_CALLER, caller, offsetof(struct caller, addresses) + caller->depth * sizeof *caller->addresses, NULL)) outbox_count_dropped(1);
    errno = programs_errno;
}
