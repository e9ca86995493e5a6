// When to record, and when to stop for good. The schedule comes in the environment, so that the
// program never waits for a word from the collector.
#include "tracer.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// A process that is killed loses the records of this long, and those of the kernels in its queue.
#define FLUSH_EVERY_NS (250 * MILLISECOND)
#define PUMP_EVERY_NS (50 * MILLISECOND)
// How long after the last window its kernels may take to finish.
#define LINGER_NS (10 * SECOND)

atomic_bool recording, release_wanted;

// Recording lasts length_ns from start_ns on, or for ever if that is 0, and again after each period_ns.
static int64_t start_ns, length_ns, period_ns;
// With --watch, watch.c decides instead, from start_ns on.
static int watching;

// It refuses the thread that holds it, in case CUPTI calls a function that is redirected.
static pthread_mutex_t control = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static atomic_bool attached, connected, exiting;

int64_t now_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_REALTIME, &t);
    return t.tv_sec * SECOND + t.tv_nsec;
}

void sleep_ns(int64_t ns) { nanosleep(&(struct timespec){ns / SECOND, ns % SECOND}, NULL); }

// Says whether to record at a time, and until when that holds.
static bool due(int64_t at_ns, int64_t *until_ns) {
    *until_ns = at_ns < start_ns ? start_ns : INT64_MAX;
    if (watching && at_ns >= start_ns) return watch_due(at_ns, until_ns);
    if (at_ns < start_ns || length_ns == 0) return at_ns >= start_ns;
    int64_t began_ns = period_ns > 0 ? at_ns - (at_ns - start_ns) % period_ns : start_ns;
    bool on = at_ns < began_ns + length_ns;
    if (on || period_ns > 0) *until_ns = began_ns + (on ? length_ns : period_ns);
    return on;
}

// Returns NULL, or why CUPTI does not record.
static const char *set_recording(bool on, bool force) {
    if (recording == on) {
        gate_open(); // a switch that was put off is no longer due
        return NULL;
    }
    int64_t began_ns = now_ns();
    const char *failure = on ? cupti_start(true) : NULL;
    if (failure) return failure;
    cupti_record(on, force);
    watch_count_cost(now_ns() - began_ns);
    return NULL;
}

// Even with nothing to record, CUPTI slows each launch until it is finalized. That is safe only at the exit of a call.
void release_cupti(void) {
    if (pthread_mutex_trylock(&control) != 0) return;
    int programs_errno = errno;
    int64_t began_ns = now_ns();
    if (atomic_exchange(&release_wanted, false) && attached && cupti_can_finalize()) cupti_finalize();
    watch_count_cost(now_ns() - began_ns);
    errno = programs_errno;
    pthread_mutex_unlock(&control);
}

// Ends the recording for good, and collects its last records.
static void stop(bool for_other_profiler) {
    if (!attached) return;
    int64_t deadline_ns = now_ns() + 5 * SECOND;
    if (pthread_mutex_timedlock(&control, &(struct timespec){deadline_ns / SECOND, deadline_ns % SECOND}) != 0) return;
    if (attached) {
        release_wanted = false;
        set_recording(false, for_other_profiler);
        cupti_stop(for_other_profiler);
        if (for_other_profiler) outbox_put(FRAME_NOTICE, NULL, 0, "it started a profiler of its own, which has CUPTI from here on; the trace ends there");
        attached = !for_other_profiler;
    }
    pthread_mutex_unlock(&control);
}

static void give_way(void) { stop(true); }

static void finish(void) {
    python_stop();
    stop(false);
    recording = false; // also if a long call kept CUPTI from being switched
    gate_open();
    outbox_close();
    connected = false;
}

// exit may come from a signal handler, on a thread that holds a lock of ours or of CUPTI's. So it takes none.
void await_finish(void) {
    if (atomic_exchange(&exiting, true)) return;
    outbox_wake();
    uint64_t seen = outbox_progress;
    for (int64_t idle_ns = 0; connected && idle_ns < PATIENCE_NS; idle_ns += MILLISECOND) {
        sleep_ns(MILLISECOND);
        if (outbox_progress != seen) seen = outbox_progress, idle_ns = 0;
    }
    recording = false; // so that the CUDA calls of later exit handlers take no lock either
}

// Python's forked workers end through _exit, which runs no exit handlers.
static pid_t traced_pid;
static void exit_after_finish(int status) {
    if (getpid() == traced_pid) await_finish(); // the child of a vfork shares this memory
    _exit(status);
}

static void catch_exit_of_python(void) {
    void *python = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    traced_pid = getpid();
    if (python) redirect_calls_from(python, "_exit", (void *)exit_after_finish);
}

static void after_fork(void) {
    recording = attached = connected = false;
    gate_open();
    outbox_abandon();
}

static void complain(const char *what) { dprintf(STDERR_FILENO, "warning: gpudyno does not trace process %d: %s\n", getpid(), what); }

// Follows the schedule once, and returns how long to leave it then: nothing, when it is over.
static int64_t tend(void) {
    static int64_t flushed_ns;
    int64_t at_ns = now_ns(), until_ns;
    bool on = due(at_ns, &until_ns), pending = true;
    const char *failure = NULL;
    pthread_mutex_lock(&control);
    if (attached) {
        bool was_recording = recording;
        failure = set_recording(on, false);
        bool pauses = was_recording && !recording && (period_ns > 0 || watching);
        int64_t paused_ns = now_ns();
        if (pauses) outbox_put(FRAME_PAUSE, (int64_t[]){paused_ns, until_ns > paused_ns ? until_ns : paused_ns}, 2 * sizeof paused_ns, NULL);
        if (llabs(at_ns - flushed_ns) >= FLUSH_EVERY_NS) pending = cupti_flush(), flushed_ns = at_ns;
        release_wanted = watching && !on && !recording && (release_wanted || !pending) && cupti_can_finalize();
    }
    pthread_mutex_unlock(&control);
    if (failure) outbox_put(FRAME_NOTICE, NULL, 0, failure);
    if (failure || !attached || (!on && !recording && until_ns == INT64_MAX && (!pending || at_ns > start_ns + length_ns + LINGER_NS))) return 0;
    return until_ns - at_ns < PUMP_EVERY_NS ? until_ns - at_ns : PUMP_EVERY_NS;
}

static void *work(void *unused) {
    for (int64_t wait_ns; !exiting && (wait_ns = tend()) > 0;) {
        if (outbox_pump(wait_ns)) continue;
        if (attached) complain("the collector has gone");
        break;
    }
    finish();
    return unused;
}

bool start_thread(void *(*routine)(void *)) {
    // The program's signals must go to its own threads. But a fault whose signal is blocked kills, whatever its handler.
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV), sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, routine, NULL) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void introduce(void) {
    static const char *const variables[] = {"RANK", "WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "SLURM_PROCID",
                                            "SLURM_STEP_NUM_TASKS", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"};
    char setting[512];
    snprintf(setting, sizeof setting, "pid=%d", getpid());
    outbox_put(FRAME_SETTING, NULL, 0, setting);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        snprintf(setting, sizeof setting, "%s=%s", variables[i], value ? value : "");
        outbox_put(FRAME_SETTING, NULL, 0, setting);
    }
}

// The driver calls this inside the first cuInit of a process. Whatever goes wrong, the program goes on.
EXPORT int InitializeInjection(void) {
    static atomic_flag called = ATOMIC_FLAG_INIT;
    const char *socket = getenv("GPUDYNO_TRACE_SOCKET"), *schedule = getenv("GPUDYNO_TRACE_SCHEDULE"), *candidates = getenv("GPUDYNO_TRACE_CUPTI");
    if (atomic_flag_test_and_set(&called) || !socket || !schedule || !candidates ||
        sscanf(schedule, "%" SCNd64 " %" SCNd64 " %" SCNd64 " %d", &start_ns, &length_ns, &period_ns, &watching) != 4)
        return 1;
    int64_t at_ns = now_ns(), until_ns;
    if (watching) watch_start(at_ns > start_ns ? at_ns : start_ns);
    bool on = due(at_ns, &until_ns);
    if (!on && until_ns == INT64_MAX) return 1;
    if (!(connected = outbox_open(socket))) {
        complain(errno == ECONNREFUSED ? "the collector has gone"
                                       : "its collector has ended, or is out of reach. Put `gpudyno run` inside srun, ssh or a container, and not around it");
        return 1;
    }
    pthread_atfork(NULL, NULL, after_fork);
    introduce();
    pthread_mutex_lock(&control);
    const char *failure = cupti_load(candidates, give_way);
    if (!failure) failure = cupti_start(false);
    if (!failure) failure = set_recording(on, true);
    if (failure) cupti_stop(true);
    attached = !failure;
    pthread_mutex_unlock(&control);
    if (failure) outbox_put(FRAME_NOTICE, NULL, 0, failure);
    // After CUPTI has registered its own, so that this runs first.
    if (failure || atexit(await_finish) != 0 || !start_thread(work)) finish();
    else catch_exit_of_python(), python_start();
    return 1;
}
