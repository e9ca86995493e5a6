// Samples the stacks of a Python program, from a thread that takes the GIL for some tens of microseconds each time.
//
// The thread runs no bytecode. So it never gives up the GIL halfway, and no tracer, profiler or import hook sees it.
#include "python.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// A prime rate does not fall into step with a program's own timers.
#define INTERVAL_NS (SECOND / 199)
// A sample costs the program the time for which the GIL is held, and about WAKE_NS until its thread runs again.
// With many threads or deep stacks, the interval grows to INTERVAL_PER_COST times that.
#define WAKE_NS 30000
#define INTERVAL_PER_COST 80
// After waiting this long for the GIL, the sampler asks for it in the next SAMPLES_ASKED_FOR samples.
#define STARVED_NS (10 * MILLISECOND)
#define SAMPLES_ASKED_FOR 2000
#define LONG_COLLECTION_NS MILLISECOND
// The longest that the program waits for the sampler, once at its start and once at its end.
#define HANDSHAKE_NS (100 * MILLISECOND)

struct python_api py;
static int minor_version;
static object *current_frames, *gc_is_enabled, *gc_disable, *gc_enable;

// busy is set while the sampler may touch the interpreter. It is set before stopped is read.
static atomic_bool busy, stopped, registered;
// The time up to which samples account for the program.
static _Atomic int64_t sampled_ns;

static void await_flag(atomic_bool *flag, bool value) {
    for (int64_t since_ns = now_ns(); *flag != value && llabs(now_ns() - since_ns) < HANDSHAKE_NS;) sleep_ns(MILLISECOND / 20);
}

static void decline(const char *reason) {
    char notice[200];
    stopped = true;
    snprintf(notice, sizeof notice, "Python's stacks are not sampled, as %s", reason);
    outbox_put(FRAME_NOTICE, NULL, 0, notice);
}

void python_stop(void) { stopped = true; }

// waiting is set while the sampler waits for the GIL, and asked while a call of hand_over is pending.
static atomic_bool waiting, asked;
// It keeps a fork from copying Python's lock on its pending calls while the sampler holds that.
static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;

static void before_fork(void) { pthread_mutex_lock(&asking); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&asking); }

static void after_fork(void) {
    stopped = true;
    busy = waiting = false;
    pthread_mutex_unlock(&asking);
}

// Python calls this on the main thread, between two bytecodes.
static int hand_over(void *unused) {
    (void)unused;
    asked = false;
    if (!waiting) return 0;
    thread_state *state = py.PyEval_SaveThread();
    for (int64_t since_ns = now_ns(); waiting && llabs(now_ns() - since_ns) < MILLISECOND;) sched_yield();
    py.PyEval_RestoreThread(state);
    return 0;
}

// Python takes the GIL from a thread only after another has waited 5 ms at a stretch. A thread that releases it for a
// moment more often than that, as a loader does, restarts that wait each time, and can starve the sampler for good.
// Asking costs the main thread a longer wait, so the sampler asks only where it has been starved.
static void take_gil(thread_state *state) {
    static int samples_to_ask;
    int64_t since_ns = now_ns();
    waiting = true;
    if (samples_to_ask > 0 && !asked) {
        samples_to_ask--, asked = true;
        pthread_mutex_lock(&asking);
        if (py.Py_AddPendingCall(hand_over, NULL) != 0) asked = false;
        pthread_mutex_unlock(&asking);
    }
    py.PyEval_RestoreThread(state);
    waiting = false;
    if (now_ns() - since_ns > STARVED_NS) samples_to_ask = SAMPLES_ASKED_FOR;
}

// Python calls this through atexit. The sampler must be gone before the interpreter is taken apart.
static object *on_exit_of_python(object *self, object *arguments) {
    (void)self, (void)arguments;
    stopped = true;
    if (busy) {
        thread_state *state = py.PyEval_SaveThread();
        await_flag(&busy, false);
        py.PyEval_RestoreThread(state);
    }
    python_stack_release();
    return py.Py_BuildValue("");
}

// Python calls this through gc.callbacks, on the thread that collects. The sampler cannot get the GIL meanwhile.
static object *on_collection(object *self, object *arguments) {
    (void)self;
    static int64_t started_ns;
    object *first = py.PyTuple_GetItem(arguments, 0), *frame;
    const char *phase = first ? py.PyUnicode_AsUTF8AndSize(first, NULL) : NULL;
    int64_t at_ns = recording && !stopped ? now_ns() : 0;
    if (phase && strcmp(phase, "start") == 0) {
        started_ns = at_ns;
    } else if (started_ns > 0 && at_ns - started_ns >= LONG_COLLECTION_NS && (frame = py.PyThreadState_GetFrame(py.PyThreadState_Get()))) {
        uint32_t thread = (uintptr_t)pthread_self();
        python_stack_put(frame, (struct sample){.at_ns = started_ns, .period_ns = started_ns - sampled_ns, .thread = thread});
        python_stack_put(frame, (struct sample){.at_ns = at_ns, .period_ns = at_ns - started_ns, .thread = thread, .collecting = true});
        py.Py_DecRef(frame);
    }
    py.PyErr_Clear();
    return py.Py_BuildValue("");
}

// Returns a module that is built into Python. An import would run bytecode, and the program's import hooks.
// Unless register_it is set, sys.modules keeps its size, because the program may be iterating over it.
static object *builtin_module(const char *name, bool register_it) {
    object *modules = py.PyImport_GetModuleDict(), *module = py.PyDict_GetItemString(modules, name);
    if (module) return module;
    object *imp = py.PyDict_GetItemString(modules, "_imp"), *spec = py.PyModule_New("spec");
    bool made = imp && spec && py.PyModule_AddStringConstant(spec, "name", name) == 0 && (module = py.PyObject_CallMethod(imp, "create_builtin", "O", spec)) &&
                py.PyObject_CallMethod(imp, "exec_builtin", "O", module);
    py.Py_DecRef(spec);
    if (made && register_it) made = py.PyDict_SetItemString(modules, name, module) == 0;
    else if (made && py.PyDict_GetItemString(modules, name)) py.PyDict_DelItemString(modules, name); // Python 3.9 adds gc by itself
    return made ? module : NULL;
}

static void put_setting(const char *name, const char *value) {
    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "%s=%s", name, value ? value : "");
    outbox_put(FRAME_SETTING, NULL, 0, setting);
}

static const char *text_of(object *string) {
    const char *text = string ? py.PyUnicode_AsUTF8AndSize(string, NULL) : NULL;
    py.PyErr_Clear();
    return text;
}

// Tells the collector what it needs to tell the user's files from others.
static void introduce(void) {
    object *argv = py.PySys_GetObject("argv");
    put_setting("python_program", text_of(argv ? py.PyList_GetItem(argv, 0) : NULL));
    put_setting("python_prefix", text_of(py.PySys_GetObject("prefix")));
}

// The references that this takes are kept for good.
static bool prepare(void) {
    static struct method exit_method = {"gpudyno_stop_sampling", on_exit_of_python, METH_VARARGS, NULL},
                         collection_method = {"gpudyno_time_collection", on_collection, METH_VARARGS, NULL};
    object *gc, *exit_module, *callbacks, *function;
    introduce();
    py.Py_AtExit(python_stop); // in case the program clears atexit's list
    py.Py_IncRef(current_frames = py.PySys_GetObject("_current_frames"));
    // Only the built-in function is sure to return frames. In Python 3.9, a second atexit module would replace the first.
    return current_frames && py.PyCFunction_GetFunction(current_frames) && python_stack_prepare(minor_version) &&
           (exit_module = builtin_module("atexit", minor_version < 10)) &&
           (function = py.PyCFunction_NewEx(&exit_method, NULL, NULL)) && py.PyObject_CallMethod(exit_module, "register", "O", function) &&
           (gc = builtin_module("gc", false)) && (gc_is_enabled = py.PyObject_GetAttrString(gc, "isenabled")) &&
           (gc_disable = py.PyObject_GetAttrString(gc, "disable")) && (gc_enable = py.PyObject_GetAttrString(gc, "enable")) &&
           (callbacks = py.PyObject_GetAttrString(gc, "callbacks")) && (function = py.PyCFunction_NewEx(&collection_method, NULL, NULL)) &&
           py.PyList_Append(callbacks, function) == 0;
}

static bool call(object *function) {
    object *result = py.PyObject_CallObject(function, NULL);
    bool truth = result && py.PyObject_IsTrue(result) > 0;
    py.Py_DecRef(result);
    return truth;
}

// Samples every thread that has Python frames, and returns false if Python refuses.
static bool sample_threads(int64_t at_ns) {
    // Other interpreters may have GILs of their own, so their frames are not safe to read. The newest comes first.
    if (py.PyInterpreterState_Head() != py.PyInterpreterState_Main()) return true;
    // Before Python 3.12 an allocation can start a collection, which would run the program's finalizers on this thread.
    bool pause_gc = minor_version < 12 && call(gc_is_enabled);
    if (pause_gc) call(gc_disable);
    object *frames = py.PyObject_CallObject(current_frames, NULL), *id, *frame;
    // The oldest thread comes last, and that is the main one unless it has no frames.
    for (ssize_t position = 0, left = frames ? py.PyDict_Size(frames) : 0; left-- > 0 && py.PyDict_Next(frames, &position, &id, &frame);)
        python_stack_put(frame, (struct sample){.at_ns = at_ns, .period_ns = at_ns - sampled_ns, .thread = py.PyLong_AsUnsignedLongMask(id), .main_thread = left == 0});
    py.Py_DecRef(frames);
    py.PyErr_Clear();
    if (pause_gc) call(gc_enable);
    return frames != NULL;
}

// Takes the GIL for one sample, and returns how long it held it.
static int64_t take_sample(thread_state *state) {
    static bool prepared;
    take_gil(state);
    int64_t at_ns = now_ns(); // only now, as the wait for the GIL can be long
    if (!stopped && !prepared && !(prepared = prepare())) decline("its modules sys, gc and atexit are not as usual");
    if (!stopped && recording && !sample_threads(at_ns)) decline("sys._current_frames failed, which an audit hook can cause");
    py.PyErr_Clear();
    sampled_ns = at_ns;
    int64_t held_ns = now_ns() - at_ns;
    py.PyEval_SaveThread();
    return held_ns;
}

static void *work(void *unused) {
    thread_state *state = py.PyThreadState_New(py.PyInterpreterState_Main());
    registered = true;
    // The first round only prepares, unless the program is being recorded.
    for (int64_t cost_ns = WAKE_NS, due_ns = sampled_ns = now_ns(), round = 0; state && !stopped; round++) {
        busy = true;
        if (!stopped && (recording || round == 0)) {
            // The estimate rises slowly, so that a sample during which the thread lost its core does not count.
            int64_t taken_ns = take_sample(state) + WAKE_NS, most_ns = cost_ns + cost_ns / 4;
            cost_ns = taken_ns < most_ns ? taken_ns : most_ns;
        } else {
            sampled_ns = now_ns();
        }
        busy = false;
        int64_t interval_ns = cost_ns * INTERVAL_PER_COST > INTERVAL_NS ? cost_ns * INTERVAL_PER_COST : INTERVAL_NS, at_ns = now_ns();
        // A late sample is not made up for. The clock may also have been set back.
        if ((due_ns += interval_ns) < at_ns + interval_ns / 8 || due_ns > at_ns + interval_ns) due_ns = at_ns + interval_ns / 8;
        sleep_ns(due_ns - at_ns);
    }
    return unused;
}

static bool find_api(void) {
#define FIND(result, name, parameters) if (!(py.name = dlsym(RTLD_DEFAULT, #name))) return false;
    PYTHON_API(FIND)
    return true;
}

void python_start(void) {
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    if (!get_version || getenv("GPUDYNO_TRACE_NO_STACKS")) return;
    const char *version = get_version();
    if (sscanf(version, "3.%d", &minor_version) != 1 || minor_version < 9) return decline("that needs Python 3.9 or later");
    if (strstr(version, "free-threading")) return decline("the threads of a free-threaded build do not stop for it");
    if (!find_api()) return decline("this Python lacks functions of the C API");
    if (!py.Py_IsInitialized()) return;
    char text[PATH_MAX];
    put_setting("python_directory", getcwd(text, sizeof text));
    snprintf(text, sizeof text, "%d", minor_version);
    put_setting("python_minor_version", text);

    pthread_atfork(before_fork, after_fork_in_parent, after_fork);
    if (!start_thread(work)) return decline("no thread could be started");
    // The caller keeps the interpreter alive until the sampler is known to it. From then on, Python treats the sampler
    // like a daemon thread. Waiting for the GIL here could deadlock with a thread that holds it and waits for CUDA.
    await_flag(&registered, true);
}
