"""Tunes with Triton's real compiler, for an H100 that is not there, and prints what happened as JSON.

The driver and PyTorch's CUDA functions are stand-ins. A launch does nothing, and takes a time that follows from num_warps.
"""

import collections
import json
import os
import signal
from types import SimpleNamespace

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import gpudyno

queue, compiled_here, parent = [], [], os.getpid()


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        queue.append(self)

    def query(self):
        return False

    def synchronize(self):
        pass

    def elapsed_time(self, end):
        gate, start, warps, last = queue[-4:]
        assert (gate, start, last) == ("gate", self, end)
        return 1 + abs(warps - 4) / 10


def on_compile(src, cache_hit, metadata, **_):
    if os.getpid() == parent and not cache_hit:
        compiled_here.append([metadata["num_warps"], *src.constants.values()])
    if os.getpid() != parent and metadata["num_warps"] == 8:
        os.kill(os.getpid(), signal.SIGKILL)


triton.knobs.compilation.listener = on_compile
triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        launcher_cls=lambda _, metadata: lambda *_: queue.append(metadata.num_warps),
        utils=SimpleNamespace(load_binary=lambda *_: (1, 1, 0, 0, 1024), get_device_properties=lambda _: {"max_shared_mem": 1 << 16}),
    )
)
properties, empty = SimpleNamespace(name="No GPU", uuid="0", L2_cache_size=1024), torch.empty
torch.empty = lambda *args, device=None, **kwargs: empty(*args, **kwargs)  # noqa: ARG005
vars(torch.cuda).update(
    get_device_properties=lambda _: properties,
    current_device=lambda: 0,
    is_current_stream_capturing=lambda: False,
    synchronize=lambda: None,
    _sleep=lambda _: queue.append("gate"),
    Event=Event,
)


@gpudyno.autotune(space={"BLOCK": [64, 100], "num_warps": [1, 2, 4, 8]}, key=["n"])
@triton.heuristics({"HALF": lambda args: args["BLOCK"] // 2})
@triton.jit
def compiled(x, n, BLOCK: tl.constexpr, HALF: tl.constexpr):
    i = tl.program_id(0) * HALF + tl.arange(0, BLOCK)
    tl.store(x + i, 1.0, i < n)


if __name__ == "__main__":
    compiled[(1,)](torch.ones(64), 64)
    rows = gpudyno.sql("SELECT status, method, error FROM trials WHERE kernel = 'compiled' AND proposed_by <> 'final'")
    trials = collections.Counter(f"{row['method']} {row['status']} {(row['error'] or '').split(':')[0]}".strip() for row in rows)
    print(json.dumps({"best": compiled.best_config.num_warps, "compiled_here": compiled_here, "trials": trials}))
