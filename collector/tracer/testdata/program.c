// A CUDA program without CUDA. It loads the tracer as the driver and NVTX do, and then does as its arguments say:
//
//   NUMBER       launch so many kernels     copy         copy from pageable memory
//   push:NAME    open an NVTX range         pop          close it
//   on, off      launch until that is recorded, or no longer is
//   profile      start a profiler of its own, and print how many records that gets of 3 launches
//   lookup       the same, finding CUPTI's functions by dlsym
//   profile_v2   the same, with the calls that name a subscriber
//   events       record an event on two streams in turn, and wait for it each time
//   await        wait for that event once more
//   poll         query an event a million times
//   window:N     run steps of N launches and a sync until a window of recording has come and gone
//   released     launch until CUPTI has been finalized, and print "kept" if a window begins first
//   graph        launch a CUDA graph        slow         make each launch take 10 ms
//   context      create a context, which takes 3 s        slower       make each launch take 150 ms
//   subscribed   as the first argument: another tool has subscribed to CUPTI's callbacks before CUDA starts
//   fork         fork a child that exits    wait         print "waiting", and read a line
//   die          leave without exit handlers
//   interrupt    exit from a signal handler, which comes while the tracer copies a range's name
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int stub_launch(const char *name);
int stub_launch_graph(void);
int stub_started(void);
void stub_create_context(unsigned seconds);
extern int stub_launch_us;
int cuptiActivityRegisterCallbacks(void *request, void *complete);
void stub_sync(uint32_t id, uint32_t stream, uint32_t event);
int cuptiActivityRegisterCallbacks_v2(void *subscriber, void *request, void *complete);
int cuptiActivityEnable_v2(void *subscriber, uint32_t kind, void *config);
int cuptiSubscribe(void **subscriber, void *callback, void *argument);
int cuptiActivityEnable(uint32_t kind);
int cuptiActivityFlushAll(uint32_t flags);

static const char kernel[] = "_Z5scaleIfEvPT_";

static void *nvtx[16], **nvtx_table[16];
static int table_of(int module, void ****table, unsigned *size) {
    for (int i = 0; i < 16; i++) nvtx_table[i] = &nvtx[i];
    return *table = nvtx_table, *size = 16, module == 1;
}
static struct { size_t size; void *table_of; } callbacks = {sizeof callbacks, table_of};
static void *export_table(uint32_t id) { return id == 1 ? &callbacks : NULL; }

static void inject(const char *variable, const char *entry, void *argument) {
    if (getenv(variable)) ((int (*)(void *))dlsym(dlopen(getenv(variable), RTLD_NOW), entry))(argument);
}

static uint8_t own[4096];
static void request(uint8_t **buffer, size_t *size, size_t *most) { *buffer = own, *size = sizeof own; }
static void complete(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    buffer == own ? printf("profiled %zu\n", used / 256) : printf("foreign buffer\n");
}

static int enable_v2(uint32_t kind) { return cuptiActivityEnable_v2(NULL, kind, NULL); }

static void profile(int (*enable)(uint32_t), int (*subscribe)(void *, void *)) {
    void *subscriber;
    if (enable != enable_v2 && cuptiSubscribe(&subscriber, complete, NULL) != 0) puts("there is another subscriber");
    enable(10);
    subscribe(request, complete);
    for (int i = 0; i < 3; i++) stub_launch(kernel);
    cuptiActivityFlushAll(1);
}

static int subscribe_v2(void *request, void *complete) { return cuptiActivityRegisterCallbacks_v2(NULL, request, complete); }

enum { RECORD_ID = 3, WAIT_ID, EVENT_SYNC_ID, STREAM_SYNC_ID, QUERY_ID = 9 };
static void events(void) {
    stub_sync(RECORD_ID, 7, 1), stub_sync(RECORD_ID, 9, 2), stub_sync(WAIT_ID, 8, 1);
    stub_sync(RECORD_ID, 8, 1), stub_sync(EVENT_SYNC_ID, -1, 1), stub_sync(STREAM_SYNC_ID, 7, -1);
}

// A step has one kernel of its own, and takes 1 ms for each 100 launches.
static void run_window(long launches) {
    for (int seen = 0, on = 0; on || !seen; seen |= on) {
        on = stub_launch("optimizer");
        for (long i = 1; i < launches; i++) stub_launch(kernel), i % 100 == 1 && usleep(1000);
        stub_sync(STREAM_SYNC_ID, 7, -1);
    }
}

static void await_release(void) {
    while (stub_started())
        if (usleep(1000), stub_launch(kernel)) return (void)puts("kept");
}

static void leave(int signal) { puts("left"), exit(0); }

int main(int n, char **words) {
    void *subscriber;
    if (n > 1 && strcmp(words[1], "subscribed") == 0) cuptiSubscribe(&subscriber, complete, NULL);
    inject("NVTX_INJECTION64_PATH", "InitializeInjectionNvtx2", export_table);
    inject("CUDA_INJECTION64_PATH", "InitializeInjection", NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(120);
    for (char **word = words + 1; word < words + n; word++) {
#define IS(text) (strcmp(*word, text) == 0)
        for (long i = atol(*word); i > 0; i--) stub_launch(kernel);
        if (IS("copy")) stub_launch(NULL);
        if (strncmp(*word, "push:", 5) == 0) ((int (*)(char *))nvtx[9])(*word + 5);
        if (IS("pop")) ((int (*)(void))nvtx[11])();
        while ((IS("on") || IS("off")) && stub_launch(kernel) != IS("on")) usleep(1000);
        if (IS("profile")) profile(cuptiActivityEnable, cuptiActivityRegisterCallbacks);
        if (IS("lookup")) profile(dlsym(RTLD_DEFAULT, "cuptiActivityEnable"), dlsym(RTLD_DEFAULT, "cuptiActivityRegisterCallbacks"));
        if (IS("profile_v2")) profile(enable_v2, subscribe_v2);
        if (IS("events")) events();
        if (IS("await")) stub_sync(EVENT_SYNC_ID, -1, 1);
        for (int i = 0; IS("poll") && i < 1000000; i++) stub_sync(QUERY_ID, -1, 1);
        if (strncmp(*word, "window:", 7) == 0) run_window(atol(*word + 7));
        if (IS("released")) await_release();
        if (IS("context")) stub_create_context(3);
        if (IS("graph")) stub_launch_graph();
        if (IS("slow")) stub_launch_us = 10000;
        if (IS("slower")) stub_launch_us = 150000;
        if (IS("fork")) fork() == 0 ? exit(0) : (void)wait(NULL);
        if (IS("wait")) puts("waiting"), getchar();
        if (IS("interrupt")) signal(SIGSEGV, leave), ((int (*)(char *))nvtx[9])((char *)8);
        if (IS("die")) _exit(0);
    }
    puts("done");
    return 0;
}
