// NVTX ranges. The tracer takes them itself: CUPTI would keep every distinct name for ever.
#include "tracer.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum edge_type { PUSH, POP, START, END };
struct edge {
    int64_t at_ns;
    uint64_t key;    // a pushed range's depth, or a started one's id
    uint32_t thread; // as CUPTI numbers it
    uint32_t type;
};

struct attributes {
    uint16_t version, size;
    uint32_t category, color_type, color, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};
enum { ASCII = 1, WIDE = 2, REGISTERED = 3 };
enum { NAME_BYTES = 1024 };
// What a push or pop returns where no tool listens.
enum { NO_DEPTH = -2 };

static _Thread_local uint64_t depth;
static atomic_uint_fast64_t last_id;

static uint64_t mark(enum edge_type type, uint64_t key, int32_t message_type, const void *message) {
    if (!recording) return key;
    char narrow[NAME_BYTES] = "";
    if (message_type == WIDE && message) snprintf(narrow, sizeof narrow, "%ls", (const wchar_t *)message);
    struct edge edge = {now_ns(), key, (uint32_t)(uintptr_t)pthread_self(), type};
    if (!outbox_put(FRAME_RANGE, &edge, sizeof edge, message_type == ASCII || message_type == REGISTERED ? message : narrow)) outbox_count_dropped(1);
    return key;
}

static uint64_t mark_with(enum edge_type type, uint64_t key, const struct attributes *a) {
    return a && a->size >= sizeof *a ? mark(type, key, a->message_type, a->message) : mark(type, key, 0, NULL);
}

static uint64_t start_ex(const struct attributes *a) { return mark_with(START, ++last_id, a); }
static uint64_t start_a(const char *name) { return mark(START, ++last_id, ASCII, name); }
static uint64_t start_w(const wchar_t *name) { return mark(START, ++last_id, WIDE, name); }
static void end(uint64_t id) { mark(END, id, 0, NULL); }
static int push_ex(const struct attributes *a) { return mark_with(PUSH, depth++, a), NO_DEPTH; }
static int push_a(const char *name) { return mark(PUSH, depth++, ASCII, name), NO_DEPTH; }
static int push_w(const wchar_t *name) { return mark(PUSH, depth++, WIDE, name), NO_DEPTH; }
static int pop(void) { return depth > 0 ? mark(POP, --depth, 0, NULL) : 0, NO_DEPTH; }

// All domains share one stack a thread.
static uint64_t domain_start(void *domain, const struct attributes *a) { return (void)domain, start_ex(a); }
static void domain_end(void *domain, uint64_t id) { (void)domain, end(id); }
static int domain_push(void *domain, const struct attributes *a) { return (void)domain, push_ex(a); }
// NVTX has no call that frees a registered string.
static char *register_a(void *domain, const char *name) { return (void)domain, name ? strdup(name) : NULL; }

struct callbacks {
    size_t size;
    int (*table_of)(int module, void ****table, unsigned *size);
};

// Fills the entries of a module's table, from the first given on.
static void fill(const struct callbacks *nvtx, int module, unsigned first, void *const *functions, unsigned n) {
    void ***table;
    unsigned size;
    if (!nvtx->table_of(module, &table, &size)) return;
    for (unsigned i = 0; i < n && first + i < size; i++)
        if (functions[i] && table[first + i]) *table[first + i] = functions[i];
}

// Each library that has NVTX built in calls this at its first use.
EXPORT int InitializeInjectionNvtx2(const struct callbacks *(*export_table)(uint32_t id)) {
    enum { CALLBACKS = 1, CORE = 1, DOMAINS = 5 };
    const struct callbacks *nvtx = export_table(CALLBACKS);
    if (!nvtx) return 0;
    fill(nvtx, CORE, 4, (void *[]){start_ex, start_a, start_w, end, push_ex, push_a, push_w, pop}, 8);
    fill(nvtx, DOMAINS, 2, (void *[]){domain_start, domain_end, domain_push, pop, NULL, NULL, NULL, NULL, register_a}, 9);
    return 1;
}
