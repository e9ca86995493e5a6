"""Spends nine tenths of its time in code that releases the GIL every millisecond, but only for a moment."""

import ctypes
import time

import gpu

getpid = ctypes.CDLL(None).getpid


def load():
    for _ in range(45):
        until = time.perf_counter() + 0.001
        while time.perf_counter() < until:
            pass
        getpid()


gpu.start()
for _ in range(40):
    load()
    time.sleep(0.005)
