"""Stands in for a framework: it loads the tracer as the CUDA driver does, and launches kernels on the CUPTI stub."""

import ctypes
import os
import time

holding_gil = ctypes.PyDLL(None)
# The stub keeps a kernel's name, and the tracer reads it at exit, when Python may have unmapped its own memory.
holding_gil.strdup.restype = ctypes.c_void_p
KERNEL = ctypes.c_void_p(holding_gil.strdup(b"kernel"))


def start():
    global stub
    stub = ctypes.CDLL(os.environ["CUPTI_STUB"], ctypes.RTLD_GLOBAL)
    if "CUDA_INJECTION64_PATH" in os.environ:
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
    launch()


def launch():
    return stub.stub_launch(KERNEL)


def work(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        launch()
        time.sleep(0.001)
