// Tells the records of a window from those of a pause, in which CUPTI goes on recording.
//
// A call counts by its time, and a GPU op by its launch, which is known from the correlation id.
#include "cupti_api.h"

enum { KEPT_WINDOWS = 64 };
// An op is taken to run within this time of its launch.
#define MAX_QUEUED_NS (60 * SECOND)

static struct window {
    _Atomic uint64_t start_ns, end_ns; // on CUPTI's clock
    // The correlation ids of its first call and of the first call after it, or 0 while those are unknown.
    _Atomic uint32_t first, next;
} windows[KEPT_WINDOWS];
static atomic_long count;

void windows_mark(bool start) {
    uint64_t ns = 0;
    cupti.timestamp(&ns);
    struct window *window = &windows[(count - !start) % KEPT_WINDOWS];
    if (start) {
        window->start_ns = ns;
        window->first = window->next = 0;
    }
    window->end_ns = start ? UINT64_MAX : ns;
    count += start;
}

static void keep_earliest(_Atomic uint32_t *earliest, uint32_t id) {
    if (*earliest == 0 || *earliest - id < 1 << 28) *earliest = id; // ids wrap around
}

bool windows_hold_call(const uint8_t *call) {
    const uint64_t *times = (const uint64_t *)(call + CALL_START_AT); // its end follows
    uint32_t id = *(const uint32_t *)(call + CALL_CORRELATION_AT);
    for (long n = count, i = n - 1; i >= 0 && i >= n - KEPT_WINDOWS; i--) {
        struct window *window = &windows[i % KEPT_WINDOWS];
        if (times[1] < window->start_ns) continue;
        bool inside = times[0] <= window->end_ns;
        if (inside ? times[0] >= window->start_ns && times[0] - window->start_ns < MAX_QUEUED_NS : times[0] - window->end_ns < MAX_QUEUED_NS)
            keep_earliest(inside ? &window->first : &window->next, id);
        return inside;
    }
    return false;
}

bool windows_hold_op(const uint8_t *op, size_t correlation_at) {
    uint64_t start_ns = *(const uint64_t *)(op + OP_START_AT);
    uint32_t id = *(const uint32_t *)(op + correlation_at);
    for (long n = count, i = n - 1; i >= 0 && i >= n - KEPT_WINDOWS; i--) {
        const struct window *window = &windows[i % KEPT_WINDOWS];
        if (start_ns > window->end_ns && start_ns - window->end_ns > MAX_QUEUED_NS) break;
        // CUPTI has no ops from before the first window, and a much later op is past any that were queued.
        bool from_first = i == 0 || (start_ns >= window->start_ns && start_ns - window->start_ns > MAX_QUEUED_NS) ||
                          (window->first != 0 && (int32_t)(id - window->first) >= 0);
        if (from_first) return window->next == 0 || (int32_t)(id - window->next) < 0;
    }
    return false;
}

bool windows_hold_overhead(const uint8_t *overhead) {
    uint64_t start_ns = *(const uint64_t *)(overhead + OVERHEAD_START_AT);
    for (long n = count, i = n - 1; i >= 0 && i >= n - KEPT_WINDOWS; i--)
        if (start_ns >= windows[i % KEPT_WINDOWS].start_ns) return start_ns <= windows[i % KEPT_WINDOWS].end_ns;
    return false;
}
