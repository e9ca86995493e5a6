// The schedule of --watch: windows of a few steps, far enough apart that they cost the job little.
//
// A window starts at a multiple of the period in Unix time, and each period is a power of two. So the ranks of a job
// record together without talking to each other, and a rank with a longer period only skips some windows.
#include "tracer.h"

#include <pthread.h>
#include <string.h>

#define MIN_WINDOW_NS (250 * MILLISECOND)
#define MAX_WINDOW_NS (60 * SECOND)
// Short windows may never meet the rarest kernel of a long step, such as an optimizer's after many batches. So one
// window is made long, once the program is old enough to afford it.
#define LONG_WINDOW_NS (10 * SECOND)
#define LONG_WINDOW_AGE_NS (900 * SECOND)
#define MIN_PERIOD_NS (4 * SECOND)
// The period grows with the program's age up to this, so that a job of days leaves little data.
#define LONG_PERIOD_NS (512 * SECOND)
#define MIN_PAUSE_NS (2 * SECOND)
// What recording is taken to cost: each op's share of the host's time, and a fiftieth of the window for Python's stacks.
#define OP_COST_NS 6000
#define WINDOW_PER_COST 50
// A period is at least this many times the cost of a window.
#define PERIOD_PER_COST 250

enum { MIN_OPS = 10000, MAX_OPS = 1000000, STEPS = 5, KERNEL_SLOTS = 1 << 13, MAX_PROBES = 16 };

static int64_t born_ns, due_ns, began_ns;
static bool in_window, had_long_window;
static _Atomic int64_t cost_ns;

static pthread_mutex_t counting = PTHREAD_MUTEX_INITIALIZER; // guards the rest
// A step is taken to have as many ops as the longest wait for any one kernel, in this window or in the one before.
static int64_t ops, step_ops, earlier_step_ops;
static struct { const char *name; int64_t seen_at; } kernels[KERNEL_SLOTS];

void watch_count_op(const char *kernel) {
    if (!born_ns) return;
    pthread_mutex_lock(&counting);
    ops++;
    // CUPTI gives all launches of a kernel the same string, so its address identifies the kernel.
    for (uint64_t hash = (uintptr_t)kernel * 0x9e3779b97f4a7c15 >> 32, probe = 0; kernel && probe < MAX_PROBES; probe++) {
        __auto_type slot = &kernels[(hash + probe) % KERNEL_SLOTS];
        if (slot->name && slot->name != kernel) continue;
        if (ops - slot->seen_at > step_ops) step_ops = ops - slot->seen_at;
        slot->name = kernel, slot->seen_at = ops;
        break;
    }
    pthread_mutex_unlock(&counting);
}

void watch_count_cost(int64_t ns) { cost_ns += ns; }

static int64_t next_multiple(int64_t period_ns, int64_t from_ns) { return (from_ns + period_ns - 1) / period_ns * period_ns; }

// The first window covers the start of CUDA, so that even a short program shows its GPU.
void watch_start(int64_t at_ns) { born_ns = due_ns = at_ns; }

static bool window_is_full(int64_t at_ns) {
    // Long steps get a longer window only as the program grows old enough to afford it.
    int64_t affordable_ops = (at_ns - born_ns) / (2 * PERIOD_PER_COST * OP_COST_NS);
    bool too_short = !had_long_window && began_ns - born_ns >= LONG_WINDOW_AGE_NS && at_ns - began_ns < LONG_WINDOW_NS;
    bool has_steps = !too_short && ops >= STEPS * step_ops && ops >= STEPS * earlier_step_ops;
    if (at_ns - began_ns >= MAX_WINDOW_NS) return true;
    if (began_ns - born_ns < MIN_PAUSE_NS) return step_ops > 0; // it has seen a kernel, and more of start-up is not worth recording
    return at_ns - began_ns >= MIN_WINDOW_NS && ops >= MIN_OPS && (has_steps || ops >= affordable_ops || ops >= MAX_OPS);
}

static void plan_next_window(int64_t at_ns) {
    int64_t age_ns = at_ns - born_ns, period_ns = MIN_PERIOD_NS;
    int64_t spent_ns = atomic_exchange(&cost_ns, 0) + ops * OP_COST_NS + (at_ns - began_ns) / WINDOW_PER_COST;
    // A young program gets its next window sooner than the cost allows, because its first may have seen only start-up.
    while ((period_ns < spent_ns * PERIOD_PER_COST && period_ns < 2 * age_ns) || (period_ns < age_ns / 8 && period_ns < LONG_PERIOD_NS)) period_ns *= 2;
    due_ns = next_multiple(period_ns, due_ns + period_ns / 2 > at_ns + MIN_PAUSE_NS ? due_ns + period_ns / 2 : at_ns + MIN_PAUSE_NS);
}

bool watch_due(int64_t at_ns, int64_t *until_ns) {
    pthread_mutex_lock(&counting);
    if (!in_window && at_ns >= due_ns) {
        in_window = true, began_ns = 0, earlier_step_ops = step_ops, ops = step_ops = 0;
        memset(kernels, 0, sizeof kernels);
    } else if (in_window && began_ns == 0) {
        began_ns = at_ns; // only now, as starting CUPTI takes time
    } else if (in_window && window_is_full(at_ns)) {
        in_window = false, had_long_window = began_ns - born_ns >= LONG_WINDOW_AGE_NS;
        plan_next_window(at_ns);
    }
    pthread_mutex_unlock(&counting);
    *until_ns = in_window ? INT64_MAX : due_ns;
    return in_window;
}
