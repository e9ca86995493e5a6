"""Each function does something that sampling could disturb, and prints the same with and without it."""

import atexit
import cProfile
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import tracemalloc
import weakref

import gpu


def spin(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


def threads():
    def forever():
        while True:
            short = threading.Thread(target=gpu.work, args=(0.002,), daemon=True)
            try:
                short.start()
            except RuntimeError:  # the interpreter is shutting down
                return
            short.join()

    for _ in range(4):
        threading.Thread(target=forever, daemon=True).start()
    spin(0.3)


def signals():
    caught = set()
    signal.signal(signal.SIGALRM, lambda *_: caught.add(threading.current_thread().name))
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    gpu.work(0.2)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    os.kill(os.getpid(), signal.SIGTERM)
    print(caught, signal.sigwait([signal.SIGTERM]))


def fork():
    for _ in range(15):
        spin(0.004)
        if os.fork() == 0:
            spin(0.006)
            gc.collect()
            sys.exit(3)
        print(os.wait()[1], flush=True)


def exit_at_once():
    os._exit(4)


def execute():
    os.execv(sys.executable, [sys.executable, "-c", "print('replaced')"])


def raise_at_exit():
    atexit.register(gpu.work, 0.05)
    raise KeyError("the end")


def clear_hooks():
    atexit._clear()
    gc.callbacks.clear()
    gpu.work(0.05)


def profilers():
    called = set()

    def note(frame, event, argument):
        called.add((frame.f_code.co_name, getattr(argument, "__name__", "") if event == "c_call" else ""))
        return note

    for install in (sys.settrace, sys.setprofile, getattr(threading, "setprofile_all_threads", sys.setprofile)):
        install(note)
        spin(0.05)
        gc.collect()
        install(None)
    with cProfile.Profile() as profile:
        spin(0.05)
    print(sorted(called), sorted(getattr(entry.code, "co_name", entry.code) for entry in profile.getstats()))


def trace_memory():
    tracemalloc.start()
    gpu.work(0.1)


def lifetimes():
    class Tensor:
        pass

    def step():
        tensor = Tensor()
        time.sleep(0.012)
        return weakref.ref(tensor)

    gc.disable()
    print([step()() for _ in range(10)], gc.isenabled())


def finalizers():
    finalized_on = set()

    class Cycle:
        def __init__(self):
            self.itself = self

        def __del__(self):
            finalized_on.add(threading.get_ident() == threading.main_thread().ident)

    def descend(depth):
        Cycle()
        return descend(depth - 1) if depth else time.sleep(0.006)

    gc.set_threshold(1)
    for _ in range(20):
        descend(20)
    print(finalized_on, gc.isenabled())


def subinterpreter():
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    other = interpreters.create()
    interpreters.run_string(other, "for _ in range(500): exec('(lambda: [str(i) for i in range(1000)])()')")
    interpreters.destroy(other)


def odd_names():
    code = compile("import time; time.sleep(0.05)", "/no\udcff/such\x1e\x1f" + "x" * 5000, "exec")
    exec(code.replace(co_name="\ud800"))


def recompile():
    for i in range(10):  # the code objects take each other's addresses
        exec(compile("time.sleep(0.05)", f"/generated/{i}.py", "exec"))


def worker():
    gpu.start()
    gpu.work(0.2)


def workers():
    for method in ("fork", "spawn"):
        process = multiprocessing.get_context(method).Process(target=worker)
        process.start()
        process.join()
        print(process.exitcode)


if __name__ == "__main__":
    if sys.argv[1] != "workers":
        gpu.start()
        gpu.work(0.1)
    globals()[sys.argv[1]]()
