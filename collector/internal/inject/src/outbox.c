// The ring of frames that wait for the collector.
#include "tracer.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    RING_BYTES = 16 << 20, // about 100,000 kernels and their launches
    RESERVE_BYTES = 1 << 20,
    MAX_TEXT_BYTES = 64 << 10,
    NAME_SLOTS = 1 << 14,
};

static int collector = -1;
atomic_uint_fast64_t outbox_progress;

// Guards the rest. It is never held across a system call, so a thread that waits for it had better spin than sleep.
static pthread_mutex_t filling = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static char ring[RING_BYTES];
static uint64_t head, tail, dropped;
static uint64_t name_hashes[NAME_SLOTS];

bool outbox_open(const char *socket_path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, socket_path, sizeof address.sun_path - 1);
    collector = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(collector, (struct sockaddr *)&address, sizeof address) == 0) return true;
    int cause = errno;
    outbox_abandon();
    errno = cause;
    return false;
}

void outbox_abandon(void) {
    if (collector >= 0) close(collector);
    collector = -1;
}

static void append(const void *bytes, size_t n) {
    if (n == 0) return;
    size_t at = head % RING_BYTES, first = n < RING_BYTES - at ? n : RING_BYTES - at;
    memcpy(ring + at, bytes, first);
    memcpy(ring, (const char *)bytes + first, n - first);
    head += n;
}

static bool put(enum frame_type type, uint16_t name, const void *body, size_t body_bytes, const char *text) {
    struct frame frame = {text ? strnlen(text, MAX_TEXT_BYTES) : 0, type, body_bytes / 8, name};
    size_t room = type >= FRAME_SETTING ? RING_BYTES : RING_BYTES - RESERVE_BYTES;
    if (head - tail + sizeof frame + body_bytes + frame.text_bytes > room) return false;
    append(&frame, sizeof frame);
    append(body, body_bytes);
    append(text, frame.text_bytes);
    return true;
}

bool outbox_put(enum frame_type type, const void *body, size_t body_bytes, const char *text) {
    pthread_mutex_lock(&filling);
    bool fits = put(type, 0, body, body_bytes, text);
    pthread_mutex_unlock(&filling);
    return fits;
}

static uint64_t hash_of(const char *text) {
    uint64_t hash = 1;
    for (size_t left = strlen(text), n; left > 0; text += n, left -= n) {
        uint64_t word = 0;
        memcpy(&word, text, n = left < 8 ? left : 8);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash;
}

// Names go by content, as a module that is unloaded leaves its addresses to the next.
void outbox_put_named(enum frame_type type, const void *body, size_t bytes, const char *name) {
    uint64_t hash = hash_of(name);
    uint16_t slot = (hash >> 32) % NAME_SLOTS;
    if (type == FRAME_RECORD) outbox_progress++; // the program's calls go on even if the tracer is stuck
    pthread_mutex_lock(&filling);
    if (name_hashes[slot] != hash && put(FRAME_NAME, slot, NULL, 0, name)) name_hashes[slot] = hash;
    if (name_hashes[slot] != hash || !put(type, slot, body, bytes, NULL)) dropped++;
    pthread_mutex_unlock(&filling);
}

void outbox_count_dropped(uint64_t records) {
    pthread_mutex_lock(&filling);
    dropped += records;
    pthread_mutex_unlock(&filling);
}

// Takes sent bytes off the ring, and gives the next run of waiting ones.
static size_t advance(size_t sent, const char **next) {
    pthread_mutex_lock(&filling);
    if ((tail += sent) == head) head = tail = 0; // so only the pages that a backlog needs are ever touched
    if (dropped > 0 && head - tail < RING_BYTES / 2 && put(FRAME_DROPPED, 0, &dropped, sizeof dropped, NULL)) dropped = 0;
    size_t at = tail % RING_BYTES, n = head - tail < RING_BYTES - at ? head - tail : RING_BYTES - at;
    pthread_mutex_unlock(&filling);
    *next = ring + at;
    return n;
}

// Sends until the ring is empty or the socket full, and returns the poll events to wait for.
static short send_ready(void) {
    const char *next;
    size_t waiting;
    ssize_t sent = 0;
    while ((waiting = advance(sent, &next)) > 0 && (sent = send(collector, next, waiting, MSG_NOSIGNAL)) > 0) outbox_progress++;
    return waiting > 0 ? POLLOUT : 0;
}

// Returns 1 when the events have come, 0 after the wait, and -1 if the collector has hung up.
static int await(short events, int64_t wait_ns) {
    struct pollfd state = {.fd = collector, .events = events};
    int ready = poll(&state, 1, (wait_ns + MILLISECOND - 1) / MILLISECOND);
    return state.revents & (POLLHUP | POLLERR | POLLNVAL) ? -1 : ready != 0;
}

// This is a futex and not an eventfd, because the program could close a descriptor and reuse its number for a file.
static atomic_int woken;

void outbox_wake(void) {
    int programs_errno = errno;
    woken = 1;
    syscall(SYS_futex, &woken, FUTEX_WAKE_PRIVATE, 1);
    errno = programs_errno;
}

bool outbox_pump(int64_t wait_ns) {
    short events = send_ready();
    if (!events) syscall(SYS_futex, &woken, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){wait_ns / SECOND, wait_ns % SECOND});
    woken = 0;
    return await(events, events ? wait_ns : 0) >= 0;
}

static bool drain(void) {
    short events;
    while ((events = send_ready()) && await(events, PATIENCE_NS) > 0) continue;
    return !events;
}

void outbox_close(void) {
    if (drain() && outbox_put(FRAME_END, NULL, 0, NULL)) drain();
    shutdown(collector, SHUT_RDWR); // the descriptor stays, lest a fork close its next owner's
}
