// The library that the CUDA driver loads into a traced program. It passes CUPTI's activity records
// and the program's NVTX ranges to the collector, over a Unix socket.
//
// The program's threads only ever copy into a bounded outbox; what does not fit is dropped and counted.
// Nothing here needs CUDA's headers.
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define MILLISECOND 1000000ll
#define SECOND (1000 * MILLISECOND)

// A frame is this header, a body, and a text. frames.go reads them.
struct frame {
    uint32_t text_bytes;
    uint8_t type, body_words; // words of 8 bytes
    uint16_t name;            // a slot that a FRAME_NAME has filled
};

enum frame_type {
    FRAME_NAME,    // text: the new content of the slot
    FRAME_RECORD,  // body: the start of a CUPTI record
    FRAME_CALL,    // body: a struct call
    FRAME_RANGE,   // body: an edge of an NVTX range; text: its name
    FRAME_STACK,   // body: a slot; text: the Python stack that now fills it
    FRAME_SAMPLE,  // body: where a Python thread was
    FRAME_CALLER,  // body: the start of a struct caller
    FRAME_SETTING, // text: NAME=value. This and the rest may use the outbox's reserve
    FRAME_DROPPED, // body: how many more records were lost
    FRAME_PAUSE,   // body: start and end
    FRAME_CLOCK,   // body: one moment on CUPTI's clock, and in Unix time
    FRAME_CODE,    // body: start, end and load bias of a segment of code; text: its file
    FRAME_RELEASE, // all records have been sent, and CUPTI will number later ones anew
    FRAME_NOTICE,  // text: a warning for the user
    FRAME_END,
};

// How long a program that exits waits for a tracer or a collector that gets nowhere.
#define PATIENCE_NS SECOND

// outbox.c. Any thread may put and count; the tracer's own does the rest.
bool outbox_open(const char *socket_path);
bool outbox_put(enum frame_type type, const void *body, size_t body_bytes, const char *text);
// Counts the frame as dropped if it does not fit.
void outbox_put_named(enum frame_type type, const void *body, size_t bytes, const char *name);
void outbox_count_dropped(uint64_t records);
// Sends what waits, and returns false once the collector is gone.
bool outbox_pump(int64_t wait_ns);
// Ends the wait of an outbox_pump that has nothing left to send. A signal handler may call it.
void outbox_wake(void);
// Sends the rest for as long as the collector keeps taking it.
void outbox_close(void);
// Grows while records come in or go out.
extern atomic_uint_fast64_t outbox_progress;
// For the child of a fork, where locks may be held for ever.
void outbox_abandon(void);

// cupti.c. The caller lets one thread in at a time.
// These two return NULL, or why the program cannot be traced. Loading CUPTI does not yet slow the program's calls.
const char *cupti_load(const char *candidates, void (*before_other_profiler)(void));
const char *cupti_start(bool has_context);
// Sets recording too. Without force, it does nothing while a long call is under way.
void cupti_record(bool on, bool force);
// Collects finished records, and returns whether more are to come.
bool cupti_flush(void);
// Finalizing takes CUPTI out of the program's calls until the next cupti_start. Recording must be off.
bool cupti_can_finalize(void);
void cupti_finalize(void);
// Collects the records that are left.
void cupti_stop(bool unsubscribe);

// gate.c. The program's threads enter and leave. One thread at a time does the rest.
void gate_enter(void);
void gate_leave(void);
bool gate_is_empty(void);
// Holds back the threads that come, and waits for those inside. If they stay and force is not set, it lets threads pass
// again and returns false. The gate then closes as soon as it is empty, so the caller must soon call gate_close or gate_open.
bool gate_close(bool force);
void gate_open(void);
// Forgets the threads inside, whose calls will not be seen to return.
void gate_reset(void);

// caller.c. The stack of a blocking call, innermost address first.
enum { MAX_CALLER_DEPTH = 128 };
struct caller {
    int64_t at_ns, period_ns; // the call's end and duration
    uint32_t thread, correlation;
    uint64_t depth, addresses[MAX_CALLER_DEPTH];
};
// Returns false if this program's stacks are not to be taken so.
bool caller_prepare(void);
void caller_unwind(struct caller *caller);
void caller_send(const struct caller *caller);

// watch.c. Any thread may count; the tracer's own does the rest.
void watch_start(int64_t at_ns);
// Says whether to record at a time, and in a pause until when.
bool watch_due(int64_t at_ns, int64_t *until_ns);
void watch_count_op(const char *kernel_or_null);
void watch_count_cost(int64_t ns);

// handover.c. Arranges for a call before any other profiler begins to use CUPTI.
void handover_prepare(void *cupti, void (*before_other_profiler)(void));

// redirect.c. Makes all present and future users of a library's function call another.
void redirect(const char *name, void *function, void *replacement);
// Does so only for the calls from the program or library that contains the address caller.
void redirect_calls_from(void *caller, const char *name, void *replacement);

// python.c. Samples Python's stacks while recording is on, if the program is in Python.
void python_start(void);
void python_stop(void);

// tracer.c
// Starts a thread that takes no signals.
bool start_thread(void *(*routine)(void *));
extern atomic_bool recording;
// The exit handler. It must run before those of CUPTI.
void await_finish(void);
// While release_wanted is set, a thread of the program should call release_cupti at the exit of a CUDA call.
extern atomic_bool release_wanted;
void release_cupti(void);
void sleep_ns(int64_t ns);
// Unix time. The collector converts the times of CUPTI's records to it.
int64_t now_ns(void);
