"""Compiles kernels ahead, each in a forked process that leaves its result in Triton's cache on disk.

Threads would contend for the GIL with the thread that is timing. A new interpreter would take a second to start, and
could not import a kernel that a notebook or a function defines. A forked child only compiles, and never uses the GPU.
"""

import collections
import contextlib
import gc
import os
import signal
import warnings
from collections.abc import Callable
from typing import NoReturn

import triton

# A search never has more configurations pending than a fifth of its trials, and each compiler needs memory.
MAX_WORKERS = 16
TIMEOUT_S = 300


class _InterceptedError(Exception):
    def __init__(self, compile_kernel: Callable[[], object]) -> None:
        self.compile_kernel = compile_kernel


class _Interceptor:
    """An executor for Triton's AsyncCompileMode. It ends the call instead of running the job, so that Triton caches nothing."""

    def submit(self, compile_kernel: Callable[[], object]) -> NoReturn:
        raise _InterceptedError(compile_kernel)


class Compilers:
    """Runs at most `workers` compilers at a time. Jobs are named by numbers."""

    def __init__(self) -> None:
        self.workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
        self._waiting: collections.deque[tuple[int, Callable[[], object]]] = collections.deque()
        self._running: dict[int, int] = {}
        self._finished: list[int] = []
        self._crashes: dict[int, str] = {}

    def start(self, job: int, warm_up: Callable[[], object]) -> None:
        """Compiles in the background what warm_up would compile. An error is left for the launch to raise."""
        with contextlib.suppress(Exception):
            try:
                with triton.AsyncCompileMode(_Interceptor()):
                    warm_up()
            except _InterceptedError as intercepted:
                self._waiting.append((job, intercepted.compile_kernel))
                return
        self._finished.append(job)

    def finished(self) -> list[int]:
        """Starts waiting jobs, and returns those that have ended since the last call."""
        for job in list(self._running):
            self._reap(job, os.WNOHANG)
        while self._waiting and len(self._running) < self.workers:
            self._fork(*self._waiting.popleft())
        finished, self._finished = self._finished, []
        return finished

    def crash(self, job: int) -> str | None:
        """Waits for a job if it is running. If its compiler crashed, says how; this process must then not compile it."""
        if job in self._running:
            self._reap(job, 0)
        return self._crashes.get(job)

    def _fork(self, job: int, compile_kernel: Callable[[], object]) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of any fork in a program with threads
                pid = os.fork()
        except OSError:  # such as too little memory; the launch then compiles
            self._finished.append(job)
            return
        if pid:
            self._running[job] = pid
            return
        try:
            gc.disable()  # a collection could free the parent's GPU objects
            os.nice(5)
            signal.set_wakeup_fd(-1)
            for number in signal.SIGALRM, signal.SIGTERM:
                signal.signal(number, signal.SIG_DFL)
            signal.alarm(TIMEOUT_S)
            compile_kernel()
        finally:
            os._exit(0)

    def _reap(self, job: int, flags: int) -> None:
        pid, status = self._running[job], 0
        with contextlib.suppress(ChildProcessError):  # the program ignores SIGCHLD, or waits for all its children
            pid, status = os.waitpid(pid, flags)
        if pid:
            del self._running[job]
            self._finished.append(job)
            if code := os.waitstatus_to_exitcode(status):
                self._crashes[job] = (
                    f"compiling took over {TIMEOUT_S} s" if code == -signal.SIGALRM else f"the compiler crashed with status {code}"
                )

    def close(self) -> None:
        for job, pid in list(self._running.items()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            self._reap(job, 0)
