// Lends CUPTI the buffers for its activity records, and passes the records on when they come back.
#include "cupti_api.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    // A buffer comes back only when all its kernels have run, so a small one keeps the stream live.
    BUFFER_BYTES = 256 << 10,
    MAX_BUFFERS = 512,
};

static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;
static struct { uint8_t *bytes; bool lent; } buffers[MAX_BUFFERS];
atomic_int buffers_lent;

void lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = NULL, *size = 0, *max_records = 0;
    pthread_mutex_lock(&lending);
    int i = 0;
    while (i < MAX_BUFFERS && buffers[i].lent) i++;
    if (i < MAX_BUFFERS && (buffers[i].bytes || (buffers[i].bytes = malloc(BUFFER_BYTES)))) {
        *buffer = buffers[i].bytes, *size = BUFFER_BYTES, buffers[i].lent = true;
        buffers_lent++;
    }
    pthread_mutex_unlock(&lending);
}

void reclaim_buffers(void) {
    pthread_mutex_lock(&lending);
    for (int i = 0; i < MAX_BUFFERS; i++) buffers[i].lent = false;
    buffers_lent = 0;
    pthread_mutex_unlock(&lending);
}

// Sends one moment on CUPTI's clock and on ours, so that the collector can convert the records' times.
void send_clock(void) {
    int64_t reading[2] = {0}, least_ns = INT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) { // the thread may be preempted in one
        uint64_t theirs_ns;
        int64_t before_ns = now_ns(), failed = cupti.timestamp(&theirs_ns), took_ns = now_ns() - before_ns;
        if (failed || took_ns < 0 || took_ns >= least_ns) continue;
        bool same_clock = theirs_ns - before_ns <= (uint64_t)took_ns;
        reading[0] = theirs_ns, reading[1] = same_clock ? reading[0] : before_ns + took_ns / 2, least_ns = took_ns;
    }
    if (reading[0]) outbox_put(FRAME_CLOCK, reading, sizeof reading, NULL);
}

static void forward(const uint8_t *record) {
    uint32_t kind = ((const uint32_t *)record)[0], id = ((const uint32_t *)record)[1];
    const char *name = NULL;
    size_t bytes;
    switch (kind) {
    case KIND_CONCURRENT_KERNEL:
        bytes = KERNEL_BYTES, name = *(const char **)(record + KERNEL_BYTES);
        watch_count_op(name);
        break;
    case KIND_DEVICE: bytes = DEVICE_BYTES, name = *(const char **)(record + DEVICE_NAME_AT); break;
    case KIND_MEMCPY: case KIND_MEMCPY2: case KIND_MEMSET: bytes = COPY_BYTES, watch_count_op(NULL); break;
    case KIND_OVERHEAD: bytes = SPAN_BYTES; break;
    case KIND_RUNTIME: case KIND_DRIVER:
        if (id >= MAX_CALL_IDS || !(name = apis[kind == KIND_DRIVER].calls[id])) return;
        bytes = SPAN_BYTES;
        break;
    default: return;
    }
    outbox_put_named(FRAME_RECORD, record, bytes, name ? name : "");
}

void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)size;
    send_clock();
    for (uint8_t *record = NULL; valid > 0 && cupti.next_record(buffer, valid, &record) == 0;) forward(record);
    size_t dropped = 0;
    if (cupti.dropped(context, stream, &dropped) == 0) outbox_count_dropped(dropped);
    pthread_mutex_lock(&lending);
    for (int i = 0; buffer && i < MAX_BUFFERS; i++)
        if (buffers[i].bytes == buffer) buffers[i].lent = false, buffers_lent--;
    pthread_mutex_unlock(&lending);
}
