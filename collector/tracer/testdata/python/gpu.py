"""Stands in for a framework: it loads the tracer as the CUDA driver does, and launches kernels on the CUPTI stub."""

import ctypes
import os
import time

KERNEL = b"kernel"
holding_gil = ctypes.PyDLL(None)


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
