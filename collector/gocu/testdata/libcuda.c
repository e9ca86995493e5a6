// A stand-in for the CUDA driver, with one GPU whose memory is the host's. A stream is the time at which
// its work ends. As in the real one, a call needs a current context, and a fault spoils that for good.
//
// Its kernels, besides the harness's:
//   scale(y, x, a, n)  takes 20 µs and 0.1 µs for each thread that a block has more or less than 256;
//                      with 64 threads it writes nothing, and with 13 it faults
//   hold(word)         keeps its stream busy until the word is not 0
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700, TIMEOUT = 702 };

typedef struct { int64_t until; volatile uint32_t *hold, *gate, open; } Stream;
typedef struct { Stream *stream, then; } Event;
typedef struct { int fault; Stream stream; } Context;

static __thread Context* current;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void unlock(int* unused) { pthread_mutex_unlock(&lock); }
#define ENTER \
    __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock); \
    if (!current) return INVALID_CONTEXT; \
    if (current->fault) return current->fault

static int64_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000ll + t.tv_nsec;
}

// Behind a gate, work follows on without waiting for the host.
static Stream* next_in(Stream* s) {
    if (!s) s = &current->stream;
    if (!s->gate && s->until < now()) s->until = now();
    return s;
}

static int busy(Stream* s) { return (s->hold && !*s->hold) || s->until > now(); }

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 12090, 0; }
int cuGetErrorString(int status, const char** text) { return *text = "error", 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char* name, int size, int device) { return strcpy(name, "Stand-in"), 0; }
int cuDeviceGetUuid(char* uuid, int device) { return memset(uuid, 0x11, 16), 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = 1 << 30, 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
    static const int values[128] = {[10] = 32, [16] = 132, [38] = 1 << 16, [39] = 2048, [75] = 9};
    return (*value = values[attribute]) || attribute == 76 ? 0 : INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) { return *context = calloc(1, sizeof(Context)), 0; }
int cuCtxSetCurrent(Context* context) { return current = context, 0; }
int cuCtxGetCurrent(Context** context) { return *context = current, 0; }
int cuCtxGetDevice(int* device) { ENTER; return *device = 0; }
int cuCtxSynchronize(void) { ENTER; return 0; }

int cuMemAlloc_v2(void** pointer, size_t bytes) { ENTER; return *pointer = calloc(1, bytes), 0; }
int cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) { return cuMemAlloc_v2(pointer, bytes); }
int cuMemFree_v2(void* pointer) { ENTER; return free(pointer), 0; }
int cuMemsetD8_v2(void* to, unsigned char value, size_t n) { ENTER; return memset(to, value, n), 0; }
int cuMemsetD32_v2(uint32_t* to, uint32_t value, size_t n) { ENTER; while (n--) to[n] = value; return 0; }
int cuMemcpyDtoH_v2(void* to, void* from, size_t bytes) { ENTER; return memcpy(to, from, bytes), 0; }

int cuModuleLoadData(const void** module, const void* image) { ENTER; return *module = "module", 0; }
int cuModuleUnload(void* module) { ENTER; return 0; }
int cuModuleGetFunction(char** function, void* module, const char* name) { ENTER; return *function = strdup(name), 0; }
int cuFuncGetAttribute(int* value, int attribute, char* function) { ENTER; return *value = attribute == 4 ? 12 : 0, 0; }

int cuStreamCreate(Stream** stream, unsigned flags) { ENTER; return *stream = calloc(1, sizeof(Stream)), 0; }
int cuStreamDestroy_v2(Stream* stream) { ENTER; return free(stream), 0; }

int cuEventCreate(Event** event, unsigned flags) { ENTER; return *event = calloc(1, sizeof(Event)), 0; }
int cuEventDestroy_v2(Event* event) { ENTER; return free(event), 0; }
int cuEventRecord(Event* event, Stream* stream) { ENTER; return event->stream = next_in(stream), event->then = *event->stream, 0; }
int cuEventQuery(Event* event) { ENTER; return busy(&event->then) ? NOT_READY : 0; }
int cuEventSynchronize(Event* event) {
    while (cuEventQuery(event) == NOT_READY) {}
    ENTER;
    event->stream->gate = NULL;
    return event->then.gate && *event->then.gate != event->then.open ? TIMEOUT : 0;
}
int cuEventElapsedTime(float* ms, Event* from, Event* to) {
    ENTER;
    return *ms = (to->then.until - from->then.until) / 1e6, busy(&from->then) || busy(&to->then) ? NOT_READY : 0;
}

int cuLaunchKernel(char* name, unsigned gx, unsigned gy, unsigned gz, int threads, unsigned by, unsigned bz, unsigned shared, Stream* stream, void** args, void** extra) {
    ENTER;
    if (!gx || !gy || !gz || threads < 1 || threads > 1024 || !by || !bz) return INVALID_VALUE;
    Stream* s = next_in(stream);
    if (!strcmp(name, "gate")) {
        s->gate = *(uint32_t**)args[0], s->open = *(uint32_t*)args[1];
        return *s->gate == s->open ? INVALID_VALUE : 0;
    }
    if (!strcmp(name, "flush")) return s->until += 5000, 0;
    if (!strcmp(name, "hold")) return s->hold = *(uint32_t**)args[0], 0;
    if (strcmp(name, "scale")) return NOT_FOUND;
    if (threads == 13) current->fault = ILLEGAL_ADDRESS;
    float *y = *(float**)args[0], *x = *(float**)args[1], a = *(float*)args[2];
    for (uint32_t i = 0, n = *(uint32_t*)args[3]; i < n && threads != 64; i++) y[i] = a * x[i];
    return s->until += 20000 + 100 * abs(threads - 256), 0;
}

// These are looked up, and not called.
#define ABSENT(name) int name(void) { abort(); }
ABSENT(cuDeviceGetCount) ABSENT(cuMemcpyHtoD_v2) ABSENT(cuMemcpyDtoDAsync_v2) ABSENT(cuMemsetD8Async) ABSENT(cuFuncSetAttribute)
ABSENT(cuModuleGetGlobal_v2) ABSENT(cuFuncSetCacheConfig) ABSENT(cuOccupancyMaxActiveBlocksPerMultiprocessor) ABSENT(cuStreamSynchronize)
